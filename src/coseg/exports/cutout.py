"""Cut-outs, made from the original pixels and carrying their profile and camera data."""

from collections.abc import Sequence
from importlib.util import find_spec

import cv2
import numpy as np
from PIL import ImageColor

from coseg.core.arrays import Array
from coseg.core.errors import UsageError, missing_extra
from coseg.core.segmentation import Segmentation
from coseg.exports.base import Format, ReadOriginal
from coseg.exports.framing import framed
from coseg.exports.options import ExportOptions
from coseg.outlines.matte.edge import closed_form, soft_edge, with_alpha
from coseg.reading.originals import upright_copy, upright_name
from coseg.reading.sources import Source

_SUFFIXES = {"png": ".png", "jpeg": ".jpg", "webp": ".webp"}


class Cutout(Format):
    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        if options.matting and not find_spec("pymatting"):
            raise missing_extra("`matting=True`", "matting")
        colour = None if options.background == "transparent" else options.background
        colour = colour or ("white" if options.format == "jpeg" else None)
        try:
            self._background = ImageColor.getrgb(colour)[:3] if colour else None
        except ValueError as error:
            raise UsageError(f"{colour!r} is not a colour. Write a name, or '#rrggbb'.") from error

    def names(self, source: Source) -> list[str]:
        return [source.stem + _SUFFIXES[self.options.format]]

    def files(self, source: Source, found: Segmentation, read: ReadOriginal) -> list[bytes]:
        options, mask = self.options, found.mask
        original = read(options.keep_location)
        original = original.stretched() if self._background else original
        colours, alpha = (closed_form if options.matting else soft_edge)(original.colours, mask)
        if original.alpha is not None:
            alpha = np.minimum(alpha, original.alpha)
        pixels = framed(with_alpha(colours, alpha), options)
        if self._background:
            pixels = _flattened(pixels, original.in_own_colours(self._background))
        return [original.encode(pixels, _SUFFIXES[options.format])]


def _flattened(pixels: Array, backdrop: Array) -> Array:
    """RGBA on a plain colour. Only the few pixels of the soft edge need mixing."""
    alpha, full = cv2.extractChannel(pixels, 3), np.iinfo(pixels.dtype).max
    row = np.tile(np.rint(backdrop).astype(pixels.dtype), (pixels.shape[1], 1))
    flat = np.repeat(row[None], len(pixels), axis=0)
    cv2.copyTo(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), (shown := alpha > 0).view(np.uint8), flat)
    edge = np.unravel_index(np.flatnonzero(shown & (alpha < full)), alpha.shape)
    share = alpha[edge][:, None] / np.float32(full)
    flat[edge] = np.rint(backdrop + share * (flat[edge] - backdrop))
    return flat


class Frames(Format):
    """The pictures that the masks fit: a video's frames, or upright copies of photos."""

    def names(self, source: Source) -> list[str]:
        return [upright_name(source)]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        return [upright_copy(source)]
