"""Masks and strokes, as people and their tools save them."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coseg.core.arrays import Array, Mask
from coseg.core.errors import ReadError
from coseg.core.guidance import BACKGROUND, OBJECT
from coseg.core.resize import as_bytes
from coseg.reading.images import Orientation, alpha_of, encode, opened

_VOID = 255  # The palette index with which VOC and DAVIS mark unlabelled pixels.
_JPEG_NOISE = 32


def encode_mask(mask: Mask) -> bytes:
    return encode(as_bytes(mask), ".png")


def decode_mask(png: bytes) -> Mask:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0


def read_mask(path: Path) -> Mask:
    with opened(path) as image:
        return mask_from(image)


def mask_from(image: Image.Image) -> Mask:
    """0/1, 0/255, 1-bit, labels, palette, RGB, JPEG, or the alpha of a cut-out."""
    image.load()
    return Orientation.of(image).upright(_stored_mask(image))


def read_truth(path: Path) -> tuple[Mask, Mask]:
    """A true mask, and the pixels that count: not a trimap's 128, nor a palette's void."""
    with opened(path) as image:
        mask = mask_from(image)
        values = Orientation.of(image).upright(_levels(image))
        present = set(np.flatnonzero(np.bincount(values.ravel())))
        if image.mode == "P" and _has_void(image):
            return mask, values != _VOID
        is_trimap = {128, 255} <= present <= {0, 128, 255}
        return mask, values != 128 if is_trimap else np.ones(mask.shape, bool)


def strokes_from(image: Image.Image, name: object) -> Array:
    """Values or palette indices 0, 1 and 2, or else green and red paint on transparency."""
    image.load()
    orientation = Orientation.of(image)
    values = np.asarray(image)
    alpha = alpha_of(image)
    if (
        values.ndim == 3
        and values[..., :3].max() <= BACKGROUND
        and np.all(values[..., :3].T == values[..., 0].T)
    ):
        values = values[..., 0]
    # A paint program's palette can put the transparent colour at any index.
    is_paint = alpha is not None and values.ndim == 2 and values[alpha == 0].any()
    if values.ndim == 2 and values.min() >= 0 and values.max() <= BACKGROUND and not is_paint:
        return orientation.upright(values.astype(np.uint8))

    red, green, blue = np.moveaxis(np.asarray(image.convert("RGBA"), np.int16)[..., :3], -1, 0)
    painted = np.maximum(np.maximum(red, green), blue) > 0 if alpha is None else alpha > 0
    on = painted & (green - np.maximum(red, blue) > 40)
    off = painted & (red - np.maximum(green, blue) > 40)
    if alpha is None:  # Paint on plain white is as clear as paint on nothing.
        painted &= np.minimum(np.minimum(red, green), blue) < 215
        painted &= np.maximum(np.maximum(red, green), blue) > 40
        is_clear = (on | off).any() and (on | off).sum() >= 0.7 * painted.sum()
    else:
        is_clear = (on | off).sum() >= 0.7 * painted.sum()
    if not is_clear:
        raise ReadError(
            f"{name} is not a strokes image. Use the values 0, 1 (object) and 2 (background), or "
            "green (object) and red (background) paint on transparency. A finished mask goes in "
            "--examples."
        )
    return orientation.upright((OBJECT * on + BACKGROUND * off).astype(np.uint8))


def _stored_mask(image: Image.Image) -> Mask:
    alpha = alpha_of(image)
    if alpha is not None and alpha.min() < alpha.max():
        # Overlays are often painted half transparent, so opacity is judged against its peak.
        return alpha > alpha.max() // 2
    if alpha is not None and not alpha.any():
        return alpha > 0
    if image.mode == "P" and _has_void(image):
        indices = np.asarray(image)
        return (indices > 0) & (indices != _VOID)
    values = _levels(image.convert("RGB") if image.mode == "P" and _shows_black(image) else image)
    peak = values.max()
    if image.format in ("JPEG", "MPO") and peak < _JPEG_NOISE:
        return values > peak
    is_soft = values.dtype.kind == "f" or np.count_nonzero(np.bincount(values.ravel())) > 16
    is_labels = not is_soft and image.format not in ("JPEG", "MPO")
    return (
        values > 0
        if is_labels or (image.mode == "P" and not _shows_black(image))
        else values > peak / 2
    )


def _levels(image: Image.Image) -> Array:
    values = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    if values.ndim == 3:
        values = values[..., 0] if image.mode == "LA" else np.maximum.reduce(values.T[:3]).T
    return np.maximum(values, 0).astype(values.dtype if values.dtype != bool else np.uint8)


def _shows_black(image: Image.Image) -> bool:
    """Whether black, which need not be index 0, is among several colours of a palette image."""
    colours = np.reshape(image.getpalette() or [0, 0, 0], (-1, 3))
    used = colours[np.flatnonzero(image.histogram()[: len(colours)])]
    return bool((used.max(1) == 0).any() and used.any())


def _has_void(image: Image.Image) -> bool:
    colours = image.getpalette() or []
    return colours[3 * _VOID :] == [224, 224, 192]
