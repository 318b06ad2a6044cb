"""Pictures and masks that a caller passes as arrays or PIL images."""

import numpy as np
from PIL import Image

from coseg.core.errors import UsageError
from coseg.reading import images


def snapshot(image: object, name: str) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not is_image or not pixels.size or pixels.dtype.kind not in "buif":
        raise UsageError(
            f"{name} is {pixels.dtype} of shape {pixels.shape}. Expected a path, a PIL image, or "
            "numbers of shape (height, width), (height, width, 3) or (height, width, 4)."
        )
    if pixels.dtype.kind in "if" and pixels.min() >= 0 and pixels.max() <= 255:
        is_fraction = pixels.dtype.kind == "f" and pixels.max() <= 1
        pixels = np.rint(pixels * (255 if is_fraction else 1)).astype(np.uint8)
    elif pixels.dtype not in (np.uint8, bool):
        pixels = images.to_8_bits(pixels)
    return Image.fromarray(pixels)
