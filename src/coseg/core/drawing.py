"""Masks drawn on their pictures."""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Mask, Rgb
from coseg.core.morphology import dilated
from coseg.core.resize import as_bytes, reduced, resize

_OUTLINE, _DIMMED = (255, 200, 0), 1 / 3


def overlay(image: Rgb, mask: Mask) -> Rgb:
    """The object at full brightness, outlined, on its dimmed background."""
    share = reduced(as_bytes(mask), image.shape)
    light = cv2.convertScaleAbs(share, alpha=1 - _DIMMED, beta=255 * _DIMMED)
    shown = cv2.multiply(image, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), scale=1 / 255)
    inside = share > 127
    shown.reshape(-1, 3)[np.flatnonzero(dilated(inside) & ~inside)] = _OUTLINE
    return shown


def side_by_side(images: Sequence[Rgb], height: int = 160) -> Rgb:
    widths = [np.clip(height * image.shape[1] // image.shape[0], 1, 2 * height) for image in images]
    return np.hstack([resize(image, (height, width)) for image, width in zip(images, widths)])
