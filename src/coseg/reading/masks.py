"""Masks and strokes, as people and their tools save them."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coseg.core.arrays import Array, Mask
from coseg.core.errors import ReadError
from coseg.core.guidance import BACKGROUND, OBJECT
from coseg.core.resize import as_bytes
from coseg.reading.depth import PixelError
from coseg.reading.images import (
    Orientation,
    alpha_of,
    decoded,
    deep_pixels,
    encode,
    is_jpeg,
    opened,
)
from coseg.reading.soft_masks import above_half, has_flat_regions, is_soft, is_trimap

_VOID = 255  # The palette index with which VOC and DAVIS mark unlabelled pixels.
_JPEG_NOISE = 32
_LEAST_BLACK = 0.05  # The share of background below which an object on black is just a photo.


def encode_mask(mask: Mask) -> bytes:
    return encode_labels(as_bytes(mask))


def encode_labels(labels: Array) -> bytes:
    """A PNG. Without row filters, flat regions are smaller, and far quicker to read back."""
    return encode(labels, ".png", cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)


def read_mask(path: Path) -> Mask:
    with opened(path) as image:
        return mask_from(image)


def mask_from(image: Image.Image) -> Mask:
    """0/1, 0/255, 1-bit, labels, palette, RGB, JPEG, or the alpha of a cut-out."""
    return labels_from(image) > 0


def labels_from(image: Image.Image) -> Array:
    """Upright integers, 0 on the background.

    A label image keeps its numbers or palette indices, and colour-coded labels are numbered
    0xRRGGBB. A binary mask, a soft mask cut at one half, and a mask in one colour are all 1.
    """
    image = decoded(image, keep_depth=True)
    labels = Orientation.of(image).upright(_stored_labels(image))
    return labels.astype(np.uint8) if labels.dtype == bool else labels


def read_truth(path: Path) -> tuple[Mask, Mask]:
    """A true mask, and the pixels that count."""
    with opened(path) as image:
        labels, counted = truth_from(image)
    return labels > 0, counted


def truth_from(image: Image.Image) -> tuple[Array, Mask]:
    """The labels, and the pixels that count: not a trimap's 128, nor a palette's void."""
    image = decoded(image, keep_depth=True)
    labels, upright = labels_from(image), Orientation.of(image).upright
    if image.mode == "P" and _has_void(image):
        return labels, upright(np.asarray(image) != _VOID)
    values = _values(image)
    if values.ndim == 2 and is_trimap(values):
        return labels, upright(values != 128)
    return labels, np.ones(labels.shape, bool)


def strokes_from(image: Image.Image, name: object) -> Array:
    """Values or palette indices 0, 1 and 2, or else green and red paint on transparency."""
    image.load()
    orientation = Orientation.of(image)
    values = np.asarray(image)
    alpha = alpha_of(image)
    is_whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
    if (
        values.ndim == 3
        and values[..., :3].max() <= BACKGROUND
        and np.all(values[..., :3].T == values[..., 0].T)
    ):
        values = values[..., 0]
    # A paint program's palette can put the transparent colour at any index.
    is_paint = alpha is not None and values.ndim == 2 and values[alpha == 0].any()
    if (
        values.ndim == 2
        and is_whole
        and 0 <= values.min() <= values.max() <= BACKGROUND
        and not is_paint
    ):
        return orientation.upright(values.astype(np.uint8))

    red, green, blue = np.moveaxis(np.asarray(image.convert("RGBA"), np.int16)[..., :3], -1, 0)
    painted = np.maximum(np.maximum(red, green), blue) > 0 if alpha is None else alpha > 0
    on = painted & (green - np.maximum(red, blue) > 40)
    off = painted & (red - np.maximum(green, blue) > 40)
    if alpha is None:  # Without transparency, plain white and black count as unpainted.
        painted &= np.minimum(np.minimum(red, green), blue) < 215
        painted &= np.maximum(np.maximum(red, green), blue) > 40
        is_clear = (on | off).any() and (on | off).sum() >= 0.7 * painted.sum()
    else:
        is_clear = (on | off).sum() >= 0.7 * painted.sum()
    if not is_clear:
        raise ReadError(
            f"{name} is not a strokes image. Use the values 0, 1 (object) and 2 (background), or "
            "green (object) and red (background) paint on transparency. A finished mask goes in "
            "`examples=`."
        )
    return orientation.upright((OBJECT * on + BACKGROUND * off).astype(np.uint8))


def _stored_labels(image: Image.Image) -> Array:
    alpha = alpha_of(image)
    if image.mode == "P" and _has_void(image):
        indices = np.asarray(image)
        return np.where(indices == _VOID, np.uint8(0), indices)
    if alpha is not None and (alpha.min() < alpha.max() or not alpha.any()):
        # Overlays are often painted half transparent, so opacity is judged against its peak.
        return _labels_inside(image, alpha > alpha.max() // 2)
    if image.mode == "P":
        return _palette_labels(image)
    values = _values(image)
    if is_jpeg(image):
        return _jpeg_mask(values)
    return _grey_labels(values) if values.ndim == 2 else _colour_labels(values)


def _values(image: Image.Image) -> Array:
    """The values shown, without alpha: (height, width) if they are grey, or else RGB."""
    if image.mode in ("RGB", "RGBA") and (deep := deep_pixels(image)):
        values = deep.colours
    elif image.mode in ("P", "PA", "CMYK", "YCbCr", "HSV"):
        values = np.asarray(image.convert("RGBA"))
    else:
        values = np.asarray(image.convert("L") if image.mode in ("1", "LA") else image)
    if values.ndim == 2:
        return values
    red, green, blue = (values[..., channel] for channel in range(3))
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else values[..., :3]


def _grey_labels(values: Array) -> Array:
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=1, neginf=0)
        if values.max() >= 2**63 or not np.array_equal(values, np.rint(values)):
            is_binary = ((values == 0) | (values == values.max())).all()
            are_logits = values.min() < -0.5
            return values > 0 if is_binary or are_logits else above_half(values)
        values = np.maximum(values, 0).astype(np.int64)
    if values.dtype.kind == "i":
        values = np.maximum(values, 0)
    peak = values.max()
    if peak in (255, 65535) and np.count_nonzero(values) == np.count_nonzero(values == peak):
        return values > 0
    return above_half(values) if is_trimap(values) or is_soft(values) else values


def _colour_labels(colours: Array) -> Array:
    brightness, codes = _brightness(colours), _codes(colours)
    if _is_one_hue(colours[brightness > 0]):
        if is_soft(brightness):
            return above_half(brightness)
    elif not has_flat_regions(codes):
        return _bright_regions(colours)
    if codes.all() and codes.min() < codes.max():
        # Without black, as in a plotted mask, the background is what fills most of the border.
        border = np.concatenate([codes[0], codes[-1], codes[:, 0], codes[:, -1]])
        found, counts = np.unique(border, return_counts=True)
        codes[codes == found[counts.argmax()]] = 0
    return codes if _has_several(codes) else codes > 0


def _palette_labels(image: Image.Image) -> Array:
    indices = np.asarray(image)
    palette = np.zeros((256, 3), np.uint8)
    listed = np.reshape(image.getpalette() or [0, 0, 0], (-1, 3))
    palette[: len(listed)] = listed
    used = np.flatnonzero(image.histogram())
    brightness = palette.max(1)
    black = used[brightness[used] == 0]
    # A soft mask that was saved with a palette, such as a GIF, has shades of one hue.
    if len(black) <= 1 and _is_one_hue(palette[used]):
        shades = brightness[indices]
        if is_trimap(shades) or is_soft(shades):
            return above_half(shades)
        if len(black) == 1 and len(used) == 2 and palette[used].max(0).min() == 255:
            return shades > 0
    if len(black) and 0 not in black and len(black) < len(used):
        # Black is the background at any index, so it changes places with index 0.
        numbers = np.arange(256, dtype=np.uint8)
        numbers[0], numbers[black] = black[0], 0
        return numbers[indices]
    return indices


def _labels_inside(image: Image.Image, inside: Mask) -> Array:
    """Flat colours on transparency are labels. Anything else, such as a photo, is one object."""
    values = np.asarray(image) if image.mode == "P" else _values(image)
    if values.dtype.kind == "f":
        return inside
    codes = values.astype(np.int64) if values.ndim == 2 else _codes(values)
    codes = np.where(codes > 0, codes, codes.max() + 1) * inside
    is_numbered = image.mode == "P" and not _is_one_white(image, inside)
    return codes if (is_numbered or _has_several(codes)) and has_flat_regions(codes) else inside


def _is_one_white(image: Image.Image, inside: Mask) -> bool:
    return bool((_values(image)[inside] == 255).all())


def _jpeg_mask(values: Array) -> Mask:
    brightness = _brightness(values)
    peak = brightness.max()
    kept, faint = (np.count_nonzero(brightness > share * peak) for share in (0.5, 0.2))
    if 0 < peak < _JPEG_NOISE or (peak < 2 * _JPEG_NOISE and faint > 1.25 * kept):
        raise PixelError(
            f"The mask is a JPEG with no value above {peak}, so its labels cannot be told from "
            "compression noise. Save it as PNG."
        )
    return brightness > peak / 2 if values.ndim == 2 else _bright_regions(values)


def _bright_regions(colours: Array) -> Mask:
    """Cut soft edges at half of the nearby colour, so that a dark one survives beside a bright."""
    brightness = _brightness(colours)
    is_black = brightness <= brightness.max() / 32
    is_even = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
    if is_black.mean() < _LEAST_BLACK and is_even.mean() < 0.5:
        raise PixelError("It is a photo, and no mask: it has neither even colours nor black.")
    nearby = cv2.dilate(brightness, np.ones((15, 15), np.uint8))
    return (brightness > 0.48 * nearby) & (brightness > 0.2 * brightness.max())


def _brightness(values: Array) -> Array:
    return values if values.ndim == 2 else np.maximum.reduce(values.T).T.copy()


def _codes(colours: Array) -> Array:
    bits = 8 * colours.itemsize
    red, green, blue = (colours[..., channel].astype(f"i{bits // 2}") for channel in range(3))
    return red << 2 * bits | green << bits | blue


def _is_one_hue(colours: Array) -> bool:
    """Whether these (count, 3) colours are all darker shades of the brightest."""
    sample = colours[:: 1 + len(colours) // 100_000].astype(np.float32)
    brightness = sample.max(1, keepdims=True)
    hue = sample[brightness.argmax()] / max(brightness.max(), 1)
    return bool(np.abs(sample - brightness * hue).max() <= 2)


def _has_several(codes: Array) -> bool:
    return bool(((codes > 0) & (codes < codes.max())).any())


def _has_void(image: Image.Image) -> bool:
    colours = image.getpalette() or []
    return colours[3 * _VOID :] == [224, 224, 192]
