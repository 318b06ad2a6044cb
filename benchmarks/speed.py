"""The whole command against cv2.grabCut on the same images."""

from benchmarks.accuracy import measure
from benchmarks.common import groups, header, row, time_command, time_grabcut


def command(data):
    """The first 25 images of every iCoseg group that has so many."""
    time_command("demo")
    header("Group", "cv2.grabCut s", "coseg s", "Times faster")
    totals = [0.0, 0.0]
    for paths in (paths[:25] for paths in groups(data / "icoseg") if len(paths) >= 25):
        times = time_grabcut(paths), time_command("segment", *paths)
        totals = [total + seconds for total, seconds in zip(totals, times)]
        row(paths[0].parent.parent.name[:20], *times, times[0] / times[1])
    row("All", *totals, totals[0] / totals[1])


def qualities(data):
    """J on the first 10 images of each iCoseg group; speed on 100 of PASCAL's people."""
    sets, large = groups(data / "icoseg"), max(groups(data / "pascal"), key=len)[:100]
    header("--quality", "J", "Seconds for 100 images")
    for quality in ("fast", "balanced", "best"):
        found = measure([paths[:10] for paths in sets], quality=quality)[0]
        row(quality, found, time_command("segment", *large, "--quality", quality))
