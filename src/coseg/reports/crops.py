"""Pictures in the common window of an alignment."""

import numpy as np

from coseg.core.arrays import Array
from coseg.core.poses import from_pixels, look
from coseg.papers.moore2008.stacks import CROP_SIDE
from coseg.reading.images import encode
from coseg.reading.originals import read_original
from coseg.reading.sources import Source


def pose_of(transform: Array) -> Array:
    return transform @ np.linalg.inv(from_pixels(CROP_SIDE))


def cropped(pixels: Array, transform: Array) -> Array:
    return look(pixels, pose_of(transform), CROP_SIDE)


def crop_file(source: Source, transform: Array) -> bytes:
    """A PNG in sRGB, or with the picture's own values and profile if it has more than 8 bits."""
    original = read_original(source, keep_location=False)
    if original.colours.dtype != np.uint8:
        crop = cropped(original.colours, transform)
        return original.encode(crop[..., 0] if (crop == crop[..., :1]).all() else crop, ".png")
    is_plain = not original.profile and original.alpha is None
    return encode(
        cropped(original.colours if is_plain else source.read_pixels().rgb, transform), ".png"
    )
