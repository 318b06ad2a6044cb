"""Cut-outs, made from the original pixels and carrying their profile and camera data."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import ImageColor

from coseg.arrays import Array, Mask
from coseg.cut.matte import closed_form, soft_edge, with_alpha
from coseg.errors import UsageError, missing_extra
from coseg.exports.base import Format, Item
from coseg.exports.options import ExportOptions
from coseg.files.images import Orientation
from coseg.files.originals import read_original
from coseg.files.sources import Source
from coseg.resize import bounding_window

_SUFFIXES = {"png": ".png", "jpeg": ".jpg", "webp": ".webp"}


class Cutout(Format):
    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        if options.matting and not find_spec("pymatting"):
            raise missing_extra("--matting", "matting")
        colour = options.background or ("white" if options.format == "jpeg" else None)
        try:
            self._background = ImageColor.getrgb(colour)[:3] if colour else None
        except ValueError as error:
            raise UsageError(f"{colour!r} is not a colour. Write a name, or '#rrggbb'.") from error

    def names(self, source: Source) -> list[str]:
        return [source.stem + _SUFFIXES[self.options.format]]

    def files(self, item: Item) -> list[bytes]:
        options = self.options
        original = read_original(item.source, keep_location=options.keep_location)
        colours, alpha = (closed_form if options.matting else soft_edge)(
            original.colours, item.mask
        )
        if original.alpha is not None:
            alpha = np.minimum(alpha, original.alpha)
        pixels = self._framed(with_alpha(colours, alpha), item.mask)
        if self._background:
            share = pixels[..., 3:] / np.float32(np.iinfo(pixels.dtype).max)
            backdrop = original.in_own_colours(self._background)
            pixels = np.rint(backdrop + share * (pixels[..., :3] - backdrop)).astype(pixels.dtype)
        return [original.encode(pixels, _SUFFIXES[options.format])]

    def _framed(self, pixels: Array, mask: Mask) -> Array:
        options = self.options
        if (options.crop or options.margin) and mask.any():
            pixels = pixels[bounding_window(mask)]
            pixels = np.pad(pixels, [(options.margin,) * 2] * 2 + [(0, 0)])
        if options.square:
            gaps = [max(pixels.shape[:2]) - length for length in pixels.shape[:2]]
            pixels = np.pad(pixels, [(gap // 2, gap - gap // 2) for gap in gaps] + [(0, 0)])
        return pixels


class Frames(Format):
    """The pictures that the masks fit: a video's frames, or upright copies of photos."""

    def names(self, source: Source) -> list[str]:
        return [upright_name(source)]

    def files(self, item: Item) -> list[bytes]:
        return [upright_copy(item.source)]


def upright_name(source: Source) -> str:
    is_jpeg = PurePosixPath(source.name).suffix.lower() in (".jpg", ".jpeg")
    return source.name if is_jpeg else f"{source.stem}.png"


def upright_copy(source: Source) -> bytes:
    """The image as JPEG or PNG with nothing left to turn, and without its location."""
    suffix = PurePosixPath(upright_name(source)).suffix.lower()
    with source.open() as image:
        is_plain = image.format in ("JPEG", "PNG") and not {"exif", "xmp"} & image.info.keys()
        if is_plain and Orientation.of(image).tag == 1 and isinstance(source.content, Path):
            return source.content.read_bytes()
    original = read_original(source, keep_location=False)
    layers = (
        [original.colours]
        if original.alpha is None or suffix != ".png"
        else [original.colours, original.alpha]
    )
    return original.encode(np.dstack(layers), suffix)
