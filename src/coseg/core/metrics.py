"""How well a mask matches the truth. Each measure runs from 0 to 1."""

import cv2
import numpy as np

from coseg.core.arrays import Mask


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
    if not (found.any() and wanted.any()):
        return float(found.any() == wanted.any())

    def share_near(outline: Mask, other: Mask) -> float:
        distance = cv2.distanceTransform(
            (~other).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
        )
        return float(np.mean(distance[outline] <= tolerance))

    precision, recall = share_near(found, wanted), share_near(wanted, found)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _outline(mask: Mask) -> Mask:
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    return pixels > cv2.erode(pixels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
