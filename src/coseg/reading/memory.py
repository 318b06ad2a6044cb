"""Pictures and masks that a caller passes as arrays or PIL images."""

import copy

import numpy as np
from PIL import ExifTags, Image

from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.reading import images
from coseg.reading.depth import PixelError, opaque_value, rescaled, value_range
from coseg.reading.exif import camera_data


def snapshot(image: object, name: str, *, is_mask: bool = False) -> Image.Image:
    """A loaded copy that shares nothing with the caller's, who may reuse or close theirs.

    A picture's values are scaled for display. With `is_mask` they are kept, as they may be labels.
    """
    try:
        if isinstance(image, Image.Image):
            return _copy(image, name)
        pixels = _as_array(image, name)
        return _mask(pixels) if is_mask else _picture(pixels)
    except PixelError as error:
        raise UsageError(f"{name} cannot be used. {error}") from error


def _copy(image: Image.Image, name: str) -> Image.Image:
    if not image.width * image.height:
        raise UsageError(f"{name} has no pixels.")
    try:
        # Loading a TIFF discards its orientation, and may close the file that holds its tags.
        stored = images.stored_orientation(image) if image.format == "TIFF" else None
        exif = camera_data(image, keep_location=True) if stored else None
        loaded = images.decoded(image, keep_depth=True)
        result = loaded.copy()
    except PixelError:
        raise
    except (*images.DECODING_ERRORS, AssertionError, AttributeError) as error:
        file = getattr(image, "fp", None)
        if "closed" in str(error) or isinstance(error, AssertionError | AttributeError) or not file:
            raise UsageError(
                f"{name} is a PIL image that is closed or damaged. Pass its path, or a `.copy()` "
                "made while it was open."
            ) from error
        raise UsageError(f"{name} is truncated or damaged: {error}") from error
    result.format, result.info = image.format, {k: copy.copy(v) for k, v in loaded.info.items()}
    # Only `info` survives the trip to another process.
    result.info[images.IS_JPEG] = images.is_jpeg(image)
    if stored:
        result.info[images.DECODER_TURN] = stored.tag
    if exif is None:
        exif = camera_data(image, keep_location=True)
    orientation = images.Orientation.of(loaded)
    if len(exif) or orientation.tag != 1 or "exif" in result.info:
        exif[ExifTags.Base.Orientation] = orientation.tag
        result.info["exif"] = exif.tobytes()
    return result


def _as_array(image: object, name: str) -> Array:
    expected = (
        "Expected a path, a PIL image, or numbers of shape (height, width), (height, width, 3) or "
        "(height, width, 4)."
    )
    try:
        pixels = np.asarray(image)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"{name} cannot be made an array ({error}). {expected}") from error
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not is_image or not pixels.size or pixels.dtype.kind not in "buif":
        raise UsageError(f"{name} is {pixels.dtype} of shape {pixels.shape}. {expected}")
    # The copy matters: `Image.fromarray` shares the memory of grey and RGBA arrays.
    dtype = np.float32 if pixels.dtype == np.float16 else pixels.dtype.newbyteorder("=")
    return np.array(pixels, dtype, order="C")


def _picture(pixels: Array) -> Image.Image:
    if pixels.dtype == np.uint8 or (pixels.dtype == bool and pixels.ndim == 2):
        return Image.fromarray(pixels)
    colours = pixels[..., :3] if pixels.ndim == 3 else pixels
    black, white = (0, 1) if pixels.dtype == bool else value_range(colours)
    if white > 65535 and pixels.ndim == 2:
        return Image.fromarray(rescaled(pixels, black, white, np.uint16))
    if pixels.dtype == np.uint16 or white > 255:
        return images.from_values(pixels)
    shown = rescaled(colours, black, white)
    if shown.shape != pixels.shape:
        alpha = pixels[..., 3]
        shown = np.dstack([shown, rescaled(alpha, 0, opaque_value(alpha, white))])
    return Image.fromarray(shown)


def _mask(values: Array) -> Image.Image:
    if values.ndim == 3 and values.shape[2] == 3 and (values == values[..., :1]).all():
        values = np.ascontiguousarray(values[..., 0])
    if values.ndim == 2:
        return images.from_values(values)
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() <= 255:
        is_binary_rgba = values.shape[2] == 4 and values.max() == 1
        return Image.fromarray(values.astype(np.uint8) * np.uint8(255 if is_binary_rgba else 1))
    return _picture(values)
