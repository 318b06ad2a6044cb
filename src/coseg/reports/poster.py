"""A clip as one picture: what its key frames share, each above the frame that it comes from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coseg.core.arrays import Mask, Rgb
from coseg.core.resize import bounding_window, resize, resize_mask, shrink
from coseg.core.segmentation import Segmentation
from coseg.outlines.matte.edge import soft_edge, with_alpha
from coseg.reading.clips import Frame
from coseg.reading.sources import Source

_CELL, _THUMBNAIL, _GAP = 360, (200, 112), 28
_ACROSS = 4
_PAPER, _INK = "#f4f2ee", "#3c4043"


@dataclass(frozen=True)
class _Panel:
    frame: Image.Image
    subject: Image.Image | None
    caption: str

    @classmethod
    def of(cls, image: Rgb, mask: Mask, seconds: float, pixel_aspect: float) -> _Panel:
        wide = (image.shape[0], max(round(image.shape[1] * pixel_aspect), 1))
        image = shrink(resize(image, wide), 2_000_000)
        mask, subject = resize_mask(mask, image.shape), None
        if mask.any():
            pixels = with_alpha(*soft_edge(image, mask))
            subject = Image.fromarray(pixels[bounding_window(pixels[..., 3] > 0, 2)])
        caption = f"{int(seconds // 60)}:{int(seconds % 60 * 10) / 10:04.1f}"
        return cls(Image.fromarray(shrink(image, 200_000)), subject, caption)


def poster_of(frames: Sequence[tuple[Source, Segmentation]]) -> Rgb:
    panels = [
        _Panel.of(
            source.read_pixels().rgb,
            found.mask,
            source.moment.time if source.moment else 0,
            float(source.video.pixel_aspect) if isinstance(source, Frame) else 1,
        )
        for source, found in frames
    ]
    rows = -(-len(panels) // _ACROSS)
    across = -(-len(panels) // rows)
    width, height = _CELL + _GAP, _CELL + _THUMBNAIL[1] + 3 * _GAP
    poster = Image.new("RGB", (across * width + _GAP, rows * height + _GAP), _PAPER)
    pen, font = ImageDraw.Draw(poster), ImageFont.load_default(18)

    def place(image: Image.Image, room: tuple[int, int], centre: int, bottom: int) -> None:
        scale = min(room[0] / image.width, room[1] / image.height, 3)
        size = (max(1, round(scale * image.width)), max(1, round(scale * image.height)))
        fitted = image.convert("RGBA").resize(size, Image.Resampling.LANCZOS)
        poster.paste(fitted, (centre - fitted.width // 2, bottom - fitted.height), fitted)

    for index, panel in enumerate(panels):
        centre = _GAP + index % across * width + _CELL // 2
        ground = _GAP + index // across * height + _CELL
        below = ground + _GAP // 2 + _THUMBNAIL[1]
        if panel.subject:
            place(panel.subject, (_CELL, _CELL), centre, ground)
        place(panel.frame, _THUMBNAIL, centre, below)
        pen.text((centre, below + 6), panel.caption, _INK, font, anchor="ma")
    return np.asarray(poster)
