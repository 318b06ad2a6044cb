"""The EXIF tags that files made from a picture may carry."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

_Tag, _Ifd = ExifTags.Base, ExifTags.IFD
# Allow-lists: maker notes, comments, private tags and thumbnails can all hold a location.
_MAIN_TAGS = (
    _Tag.Make,
    _Tag.Model,
    _Tag.DateTime,
    _Tag.Artist,
    _Tag.Copyright,
    _Tag.XResolution,
    _Tag.YResolution,
    _Tag.ResolutionUnit,
)
_DETAIL_TAGS = (
    _Tag.ExposureTime,
    _Tag.FNumber,
    _Tag.ExposureProgram,
    _Tag.ISOSpeedRatings,
    _Tag.ExifVersion,
    _Tag.DateTimeOriginal,
    _Tag.DateTimeDigitized,
    *range(_Tag.ShutterSpeedValue, _Tag.FocalLength + 1),  # Exposure, metering and flash.
    _Tag.SubsecTime,
    _Tag.SubsecTimeOriginal,
    _Tag.SubsecTimeDigitized,
    _Tag.ColorSpace,
    _Tag.FocalPlaneXResolution,
    _Tag.FocalPlaneYResolution,
    _Tag.FocalPlaneResolutionUnit,
    *range(_Tag.CustomRendered, _Tag.Sharpness + 1),  # White balance, zoom and processing.
    *range(_Tag.BodySerialNumber, _Tag.LensSerialNumber + 1),
    _Tag.Gamma,
)
_TIME_ZONE_TAGS = (_Tag.OffsetTime, _Tag.OffsetTimeOriginal, _Tag.OffsetTimeDigitized)
_GPS_TAGS = tuple(ExifTags.GPS)
_TAG_BYTES = 700  # With every tag this long, the block still fits into JPEG's 64 kB segment.
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    OSError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


def read_exif(image: Image.Image) -> Image.Exif:
    """The image's tags. Like a viewer, this ignores a malformed block."""
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # The block may follow the pixels, whose own errors must not be hidden.
    with suppress(*_MALFORMED):
        return image.getexif()
    return Image.Exif()


def camera_data(image: Image.Image, *, keep_location: bool) -> Image.Exif:
    """New EXIF with the camera's settings, and without an orientation."""
    old, new = read_exif(image), Image.Exif()
    new.update(_writable(old, _MAIN_TAGS, None))
    groups: dict[int, tuple[int, ...]] = {_Ifd.Exif: _DETAIL_TAGS}
    if keep_location:
        groups = {_Ifd.Exif: _DETAIL_TAGS + _TIME_ZONE_TAGS, _Ifd.GPSInfo: _GPS_TAGS}
    for group, allowed in groups.items():
        with suppress(*_MALFORMED):
            if tags := _writable(old.get_ifd(group), allowed, group):
                new[group] = tags
    return new


def exif_bytes(exif: Image.Exif) -> bytes:
    """The block without JPEG's prefix, or nothing if there are no tags."""
    return exif.tobytes().removeprefix(b"Exif\0\0") if len(exif) else b""


def _writable(
    tags: Mapping[int, Any], allowed: tuple[int, ...], group: int | None
) -> dict[int, Any]:
    """Pillow reads values of the wrong type, but cannot write them. So each tag is tried alone."""
    kept = {}
    for tag in set(tags).intersection(allowed):
        with suppress(*_MALFORMED):
            trial = Image.Exif()
            trial.update({tag: tags[tag]} if group is None else {group: {tag: tags[tag]}})
            if len(trial.tobytes()) <= _TAG_BYTES:
                kept[tag] = tags[tag]
    return kept
