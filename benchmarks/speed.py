"""The whole command against cv2.grabCut on the same images, and how it scales."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from benchmarks.accuracy import measure
from benchmarks.common import (
    groups,
    header,
    rgb,
    row,
    run_command,
    time_command,
    time_grabcut,
    truth,
)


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


def hundred(data):
    """No iCoseg group is so large, so these are PASCAL's people, which have the same size."""
    return max(groups(data / "pascal"), key=len)[:100]


def qualities(data):
    """J on the first 10 images of each iCoseg group. The yardstick takes the first 2 of each."""
    sets = groups(data / "icoseg")
    firsts = [path for paths in sets for path in paths[:2]]
    yardstick = time_grabcut(firsts) / len(firsts)
    header("--quality", "J", "Seconds for 100 images", "Times faster than cv2.grabCut")
    for quality in ("fast", "balanced", "best"):
        seconds = time_command("segment", *hundred(data), "--quality", quality)
        found = measure([paths[:10] for paths in sets], quality=quality)[0].mean()
        row(quality, found, seconds, 100 * yardstick / seconds)


def second_run(data):
    """100 images with an empty feature cache, then again with a stroke on one object."""
    paths = hundred(data)
    with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ, COSEG_CACHE_DIR=name):
        time_command("demo")
        strokes = np.zeros(truth(paths[1]).shape, np.uint8)
        strokes[len(strokes) // 2] = truth(paths[1])[len(strokes) // 2]
        Image.fromarray(strokes).save(layer := Path(name, f"{paths[1].stem}.png"))
        line = ("segment", *paths, "-o", Path(name, "out"))
        first, second = (
            run_command(*line, *more, cache_mb=2000)[0] for more in ((), ("--strokes", layer))
        )
    header("First run, s", "Second run, s", "Times faster")
    row(first, second, first / second)


def scale(data):
    """Shifted copies of those images, at --quality fast."""
    images = [rgb(path) for path in hundred(data)]
    header("Images", "Milliseconds for each", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for numbers in (range(300), range(300, 3000)):
            for number in numbers:
                shifted = np.roll(images[number % 100], number // 100, axis=1)
                Image.fromarray(shifted).save(f"{folder}/{number}.jpg", quality=90)
            with tempfile.TemporaryDirectory() as output:
                seconds, peak = run_command("segment", folder, "--quality", "fast", "-o", output)
            row(numbers.stop, 1000 * seconds / numbers.stop, peak)
