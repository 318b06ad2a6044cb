"""Masks drawn on their pictures."""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Mask, Rgb
from coseg.core.morphology import dilated
from coseg.core.resize import as_bytes, reduced, resize

_OUTLINE = (255, 200, 0)


def overlay(image: Rgb, mask: Mask) -> Rgb:
    """The object at full brightness, outlined, on its dimmed background."""
    share = reduced(as_bytes(mask), image.shape) / np.float32(255)
    shown = cv2.blendLinear(image, image // 3, share, 1 - share)
    inside = share > 0.5
    shown[dilated(inside) & ~inside] = _OUTLINE
    return shown


def side_by_side(images: Sequence[Rgb], height: int = 160) -> Rgb:
    widths = [np.clip(height * image.shape[1] // image.shape[0], 1, 2 * height) for image in images]
    return np.hstack([resize(image, (height, width)) for image, width in zip(images, widths)])
