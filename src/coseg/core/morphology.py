"""Growing and shrinking masks."""

import cv2
import numpy as np

from coseg.core.arrays import Mask

_LARGEST_DISC = 8  # A disc's time grows with its area, and a distance transform's does not.


def dilated(mask: Mask, steps: int = 1) -> Mask:
    """With all that lies within so many steps across, down or diagonally."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * steps + 1,) * 2, np.uint8)) > 0


def grown(mask: Mask, pixels: float) -> Mask:
    """With all that lies within this distance. A negative one moves the outline inwards."""
    if pixels < 0:
        return ~grown(~mask, -pixels)
    if pixels < 1:
        return mask
    if pixels <= _LARGEST_DISC:
        steps = np.arange(-int(pixels), int(pixels) + 1)
        disc = np.hypot(steps, steps[:, None]) <= pixels
        return cv2.dilate(mask.view(np.uint8), disc.view(np.uint8)) > 0
    outside = (~mask).view(np.uint8)
    return cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= pixels
