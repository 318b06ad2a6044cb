"""Small JPEG pictures for pages."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Mask, Rgb
from coseg.core.drawing import overlay
from coseg.core.resize import reduced, scaled_shape
from coseg.core.segmentation import DEFAULT_LABEL, Segmentation
from coseg.reading.images import encode

_PIXELS = 200_000
_GOLDEN = 0.618034


def preview(image: Rgb, mask: Mask | None, pixels: int = _PIXELS) -> bytes:
    small = _thumbnail(image, pixels)
    return encode_preview(small if mask is None else overlay(small, mask))


def instance_preview(image: Rgb, found: Segmentation, pixels: int = _PIXELS) -> bytes:
    """Also shows where instances meet, and outlines each in the colour of its class.

    A picture without any is not dimmed, so that a miss can be seen.
    """
    small = _thumbnail(image, pixels)
    shown = overlay(small, found.mask) if found.present else small
    if len(found.instances) > 1 or any(each.label != DEFAULT_LABEL for each in found.instances):
        ids = cv2.resize(found.ids, small.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        colours = np.zeros((max(each.id for each in found.instances) + 1, 3), np.uint8)
        for each in found.instances:
            colours[each.id] = class_colour(each.label, found.classes)
        highest = np.asarray(cv2.dilate(ids, np.ones((3, 3), np.uint8)), int)
        edge = highest > cv2.erode(ids, np.ones((2, 2), np.uint8))
        shown[edge] = colours[highest[edge]]
    return encode_preview(shown)


def _thumbnail(image: Rgb, pixels: int) -> Rgb:
    return reduced(image, scaled_shape(image.shape, min(pixels, image.size / 3)))


def numbered_colour(number: int) -> tuple[int, ...]:
    """Number 1 is yellow, and neighbouring numbers lie far apart in hue."""
    colour = colorsys.hsv_to_rgb((0.13 + _GOLDEN * (number - 1)) % 1, 0.75, 1)
    return tuple(round(255 * value) for value in colour)


def class_colour(name: str, classes: Sequence[str]) -> tuple[int, ...]:
    """By its place, since colours hashed from names often come out alike."""
    return numbered_colour([*classes, name].index(name) + 1)


def css_colour(colour: Sequence[int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def encode_preview(image: Rgb) -> bytes:
    return encode(image, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 85)
