"""Loading the data, scoring, timing and printing."""

import compileall
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

import coseg
from coseg.core.metrics import jaccard
from coseg.core.workers import parallel_map
from coseg.reading.masks import read_truth
from coseg.reading.sources import Source


def groups(folder):
    """The images of each group in a data set."""
    return [images(group) for group in sorted(folder.iterdir()) if group.is_dir()]


def images(group):
    return sorted((group / "images").iterdir())


def rgb(path):
    return Source(path.name, path).read().rgb


def beside(path, folder):
    return path.parent.parent / folder / f"{path.stem}.png"


def truth(path):
    mask, counted = read_truth(beside(path, "masks"))
    return mask & counted


def score(mask, path):
    """J in per cent, without the mixed pixels of a trimap."""
    wanted, counted = read_truth(beside(path, "masks"))
    return 100 * jaccard(mask[counted], wanted[counted])


def in_parallel(function, items):
    with parallel_map() as map_:
        return list(map_(function, items))


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def run_command(*arguments, cache_mb=0):
    """Seconds and peak MB of a whole coseg command, start-up included."""
    line = [sys.executable, "-m", "coseg", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(line, env={**os.environ, "COSEG_CACHE_MB": str(cache_mb)}, **quiet)
    watcher = psutil.Process(process.pid)
    start, peak = time.perf_counter(), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, watcher.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, line
    return time.perf_counter() - start, peak // 10**6


def time_command(*arguments):
    """Seconds for a command into a new folder, with no feature cache."""
    with tempfile.TemporaryDirectory() as output:
        return run_command(*arguments, "-o", output)[0]


def warm_up(*options):
    """Do what happens once: compile to bytecode as pip does, prepare the models, and compile."""
    package = Path(coseg.__file__).parent
    compileall.compile_dir(package, quiet=2)
    time_command("segment", package / "sample", *options)


def time_grabcut(paths):
    """The yardstick: five iterations from a rectangle inset by 10%, one image after another."""
    seconds = 0
    for image in map(rgb, paths):
        height, width = image.shape[:2]
        box = (width // 10, height // 10, width * 8 // 10, height * 8 // 10)
        labels = np.zeros((height, width), np.uint8)
        seconds += timed(cv2.grabCut, image, labels, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[1]
    return seconds


def header(*cells):
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )
