"""How well a mask matches the truth. Each measure runs from 0 to 1."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape


def jaccard(mask: Mask, truth: Mask) -> float:
    """J: intersection over union. Two empty masks agree fully."""
    union = np.count_nonzero(mask | truth)
    return float(np.count_nonzero(mask & truth) / union) if union else 1.0


def pixel_accuracy(mask: Mask, truth: Mask) -> float:
    return np.count_nonzero(mask == truth) / mask.size if mask.size else 1.0


def boundary_f(mask: Mask, truth: Mask, *, tolerance: float | None = None) -> float:
    """The F-measure of outline pixels that lie within `tolerance` pixels of the other outline.

    The default tolerance is that of DAVIS, 0.8% of the diagonal.
    """
    if tolerance is None:
        tolerance = np.ceil(0.008 * np.hypot(*mask.shape))
    found, wanted = _outline(mask), _outline(truth)
    if not (found.size and wanted.size):
        return float(found.size == wanted.size)
    precision = _share_near(found, wanted, mask.shape, tolerance)
    recall = _share_near(wanted, found, mask.shape, tolerance)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _share_near(pixels: Array, others: Array, shape: Shape, tolerance: float) -> float:
    """Searches the sorted flat indices row by row, so the time follows the outline's length."""
    (height, width), apart = shape, pixels
    others = np.append(others, 3 * height * width)  # Beyond every row that is searched.
    reach = int(min(tolerance, height))
    for down in sorted(range(-reach, reach + 1), key=abs):
        across = int(min(tolerance**2 - down**2, width**2) ** 0.5)
        columns, below = apart % width, apart + down * width
        nearest = others[np.searchsorted(others, below - np.minimum(across, columns))]
        apart = apart[nearest > below + np.minimum(across, width - 1 - columns)]
    return 1 - len(apart) / len(pixels)


def _outline(mask: Mask) -> Array:
    """The flat indices of its pixels."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    inner = cv2.erode(pixels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return np.flatnonzero(pixels > inner)
