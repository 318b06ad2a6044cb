"""The whole command against cv2.grabCut on the same images, and how it scales."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from benchmarks.common import (
    groups,
    header,
    rgb,
    row,
    run_command,
    score,
    time_command,
    time_grabcut,
    truth,
    warm_up,
)
from coseg.reading.masks import read_mask


def command(data):
    """Each row has 100 images, which grabCut and the whole command both cut."""
    warm_up()
    quarters = [paths[:25] for paths in groups(data / "icoseg") if len(paths) >= 25][:4]
    header("Images", "cv2.grabCut s", "Default s", "Times faster", "`fast` s", "Times faster")
    for name, runs in (("PASCAL, one run", [hundred(data)]), ("iCoseg, four runs", quarters)):
        cells = [yardstick := sum(map(time_grabcut, runs))]
        for options in ((), ("--quality", "fast")):
            seconds = sum(time_command("segment", *paths, *options) for paths in runs)
            cells += [seconds, yardstick / seconds]
        row(name, *cells)


def hundred(data):
    """PASCAL's people, the only group that is so large."""
    return max(groups(data / "pascal"), key=len)[:100]


def qualities(data):
    """The time and J of one command on the same 100 images."""
    paths = hundred(data)
    yardstick = time_grabcut(paths)
    header("--quality", "J", "Seconds", "Times faster than cv2.grabCut")
    for quality in ("fast", "balanced", "best"):
        warm_up("--quality", quality)
        with tempfile.TemporaryDirectory() as output:
            seconds, _ = run_command("segment", *paths, "--quality", quality, "-o", output)
            masks = (read_mask(Path(output, "masks", f"{path.stem}.png")) for path in paths)
            row(quality, np.mean(list(map(score, masks, paths))), seconds, yardstick / seconds)


def second_run(data):
    """100 images with an empty feature cache, then again with a stroke on one object."""
    paths = hundred(data)
    with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ, COSEG_CACHE_DIR=name):
        warm_up()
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
    warm_up()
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
