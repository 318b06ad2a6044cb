"""Colour spaces and colour histograms."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Bins, Rgb, Shape
from coseg.core.resize import resize

_LIGHTNESS_CENTRES = np.array([15, 50, 85], np.float32)
_CHROMA_CENTRES = np.linspace(-40, 40, 7, dtype=np.float32)
_SAMPLES_ACROSS_PATCH = 5
BINS = len(_LIGHTNESS_CENTRES) * len(_CHROMA_CENTRES) * (len(_CHROMA_CENTRES) - 1)


def to_lab(image: Rgb) -> Array:
    """CIELAB as float32, with lightness from 0 to 127 and the other two offset by 128."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB).astype(np.float32)
    lab[..., 0] *= 0.5
    return lab


def rgb_bins(image: Rgb, levels: int) -> Bins:
    """Each pixel's cell in a cube of levels ** 3 colours."""
    red, green, blue = np.moveaxis(image.astype(np.int32) * levels >> 8, -1, 0)
    return (red * levels + green) * levels + blue


def chromaticity_bins(image: Rgb, levels: int) -> Bins:
    """Each pixel's cell among levels ** 2 intensity-normalised colours. Black counts as grey."""
    colour = image.astype(np.int32) + 1
    red, green = np.moveaxis(colour[..., :2] * levels // colour.sum(-1, keepdims=True), -1, 0)
    return red * levels + green


def patch_histograms(image: Rgb, grid: Shape) -> Array:
    """A coarse, soft colour histogram for each patch: (rows * columns, BINS), each summing to 1."""
    rows, columns = grid
    across = _SAMPLES_ACROSS_PATCH
    small = resize(image, (rows * across, columns * across)).astype(np.float32) / 255
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2LAB).reshape(rows, across, columns, across, 3)
    lightness, a, b = lab.transpose(4, 0, 2, 1, 3).reshape(3, rows * columns, -1)
    # Vivid colours vary more with the light than dull ones, so their range is compressed.
    compression = 1 / np.sqrt(1 + np.sqrt(a * a + b * b) / 30)
    by_a = _soft_bins(a * compression, _CHROMA_CENTRES[1:], 7)
    by_b = _soft_bins(b * compression, _CHROMA_CENTRES, 7)
    by_chroma = (by_a[:, None] * by_b).reshape(-1, *a.shape).transpose(1, 2, 0)
    by_lightness = _soft_bins(lightness, _LIGHTNESS_CENTRES, 16).transpose(1, 0, 2)
    return (by_lightness @ by_chroma).reshape(rows * columns, -1) / across**2


def _soft_bins(values: Array, centres: Array, spread: float) -> Array:
    """The bins come first, since NumPy is slow along a short last axis."""
    weights = np.square(values - centres[:, None, None])
    weights *= np.float32(-0.5 / spread**2)
    # The cap keeps products of these weights clear of subnormal numbers, which are very slow.
    np.exp(np.maximum(weights, -16, out=weights), out=weights)
    weights /= weights.sum(0)
    return weights
