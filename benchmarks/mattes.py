"""Cut-outs: the error of alpha against true mattes, and the time it takes."""

import time
from pathlib import Path

import cv2
import numpy as np

import coseg
from benchmarks.common import beside, header, images, rgb, row, truth
from coseg.core.arrays import Mask
from coseg.core.resize import bounding_window
from coseg.outlines.matte.edge import closed_form, soft_edge

_MATTES = {"coseg": soft_edge, "pymatting's closed form": closed_form}


def found(path: Path) -> Mask:
    rows, columns = bounding_window(truth(path))
    box = (columns.start, rows.start, columns.stop, rows.stop)
    return coseg.cosegment([path], box={0: box}).masks[0]


def smoothed(path: Path) -> Mask:
    """The true mask without its hair and fine detail."""
    return cv2.GaussianBlur(truth(path).astype(np.float32), (0, 0), 4) > 0.5


def alpha(data: Path) -> None:
    """The summed error of alpha in per cent of the object's area, and CPU time for a picture."""
    paths = images(data / "mattes/all")
    pictures = [rgb(path) for path in paths]
    wanted = [cv2.imread(str(beside(path, "alpha")), cv2.IMREAD_GRAYSCALE) for path in paths]
    header("Mask", "Matte", "Error, %", "ms")
    for label, make in (("From a true box", found), ("True", truth), ("True, smoothed", smoothed)):
        masks = [make(path) for path in paths]
        for name, matte in _MATTES.items():
            for picture, mask in zip(pictures[:2], masks):  # Compiling is not timed.
                matte(picture, mask)
            start = time.process_time()
            alphas = [matte(picture, mask)[1] for picture, mask in zip(pictures, masks)]
            seconds = (time.process_time() - start) / len(paths)
            errors = [cv2.absdiff(a, b).sum() / b.sum() for a, b in zip(alphas, wanted)]
            row(label, name, 100 * np.mean(errors), round(1000 * seconds))
