"""Small JPEG pictures for pages."""

import cv2

from coseg.core.arrays import Mask, Rgb
from coseg.core.drawing import overlay
from coseg.core.resize import shrink
from coseg.reading.images import encode


def preview(image: Rgb, mask: Mask | None, pixels: int = 200_000) -> bytes:
    small = shrink(image, pixels)
    return encode_preview(small if mask is None else overlay(small, mask))


def encode_preview(image: Rgb) -> bytes:
    return encode(image, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 85)
