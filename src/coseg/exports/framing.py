"""Cropping, scaling and padding cut-outs, so that a catalogue comes out uniform."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.core.resize import bounding_window
from coseg.exports.options import ExportOptions

_VISIBLE = 0.1  # Fainter strands of hair do not count towards the object's size.


def framed(pixels: Array, options: ExportOptions) -> Array:
    """RGBA pixels on their final canvas, with the object in the middle."""
    (margin, share), canvas = options.margin_parts(), options.canvas()
    faint = int(_VISIBLE * np.iinfo(pixels.dtype).max)
    if (options.crop or margin or share or canvas) and (visible := pixels[..., 3] > faint).any():
        pixels = pixels[bounding_window(visible)]
    elif canvas:
        return np.zeros((*canvas, 4), pixels.dtype)
    else:
        margin, share = 0, 0
    sides = np.array(pixels.shape[:2])
    if canvas:
        room = np.array(canvas) * (1 - 2 * share) - 2 * margin
        fitted = np.maximum(np.rint(sides * (room / sides).min()), 1).astype(int)
        return _centred(_scaled(pixels, tuple(fitted)), canvas)
    sides += 2 * (margin + round(sides.max() * share / (1 - 2 * share)))
    return _centred(pixels, (sides.max(),) * 2 if options.square else tuple(sides))


def _centred(pixels: Array, shape: Shape) -> Array:
    if not (gaps := np.subtract(shape, pixels.shape[:2])).any():
        return pixels
    return np.pad(pixels, [*((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])


def _scaled(pixels: Array, shape: Shape) -> Array:
    """Colours are weighted by alpha, or the blank ones around the object would darken its edge."""
    full = np.iinfo(pixels.dtype).max
    weighted = pixels.astype(np.float32)
    weighted[..., :3] *= weighted[..., 3:] / full
    method = cv2.INTER_AREA if shape[0] < len(pixels) else cv2.INTER_CUBIC
    scaled = cv2.resize(weighted, (int(shape[1]), int(shape[0])), interpolation=method)
    alpha = scaled[..., 3:]
    scaled[..., :3] *= np.where(alpha > 0.5, full / np.maximum(alpha, 0.5), 0)
    return np.rint(scaled).clip(0, full).astype(pixels.dtype)
