"""Masks as SVG paths, which the page draws sharply at any size."""

import cv2
import numpy as np

from coseg.core.arrays import Mask
from coseg.core.resize import Box


def path_of(mask: Mask, box: Box) -> str:
    """Along the edges of the mask's pixels, which cover a box. Fill it by the even-odd rule."""
    # At twice the size, the boundary pixels' centres round to the original's corners.
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    scale = np.subtract(box[2:], box[:2]) / mask.shape[::-1]
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        corners = np.rint((contour[:, 0] + 1) // 2 * scale + box[:2]).astype(int)
        steps = np.diff(corners, axis=0, prepend=0)
        steps = np.vstack([steps[:1], steps[1:][steps[1:].any(1)]])
        x, y, *rest = steps.ravel().tolist()
        rings.append(f"M{x} {y}l0 0 {' '.join(map(str, rest))}z")
    return "".join(rings)
