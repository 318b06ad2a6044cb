"""The videos that every track is written as: an overlay for looking, a cut-out for the web."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from coseg.core.arrays import Rgb
from coseg.core.drawing import overlay
from coseg.core.resize import coverage, resize, scaled_shape
from coseg.core.segmentation import Segmentation
from coseg.outlines.matte.edge import soft_edge, with_alpha
from coseg.outlines.matte.settings import SETTINGS
from coseg.reading.clips import Clip
from coseg.reading.video_writer import Movie
from coseg.reports.previews import numbered_colour

_OVERLAY_PIXELS = 1280 * 720
# No score reaches this range, and the search for one is on a thumbnail.
_NO_FUR = replace(SETTINGS, fur_range=(2.0, 3.0), working_side=32)


class OverlayMovie(Movie):
    container, codec, layout = "mp4", "libx264", "yuv420p"
    options = "preset=veryfast crf=21 bf=0"

    def __init__(self, clip: Clip) -> None:
        small = scaled_shape(clip.shape, min(_OVERLAY_PIXELS, clip.shape[0] * clip.shape[1]))
        # Browsers play only even sizes.
        super().__init__(clip, tuple(side + side % 2 for side in small))

    def draw(self, image: Rgb, found: Segmentation) -> Any:
        """Objects other than a lone number 1 show their numbers, in the timeline's colours."""
        shown = overlay(resize(image, self.shape), found.mask)
        if [each.id for each in found.instances] != [1]:
            for each in found.instances:
                inside, colour = coverage(each.mask, self.shape) > 0.5, numbered_colour(each.id)
                rings, _ = cv2.findContours(
                    inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
                )
                cv2.drawContours(shown, rings, -1, colour, 2)
                x, y = np.multiply(each.centre, np.divide(self.shape, found.shape)[::-1]).astype(
                    int
                )
                for ink, width in (((0, 0, 0), 4), (colour, 2)):
                    cv2.putText(
                        shown, str(each.id), (x - 6, y + 6), 0, 0.6, ink, width, cv2.LINE_AA
                    )
        return self.convert(shown)


class CutoutMovie(Movie):
    container, codec, layout = "webm", "libvpx-vp9", "yuva420p"
    options = "deadline=realtime cpu-used=8 crf=18 b=0"

    def __init__(self, clip: Clip, *, has_fur: bool) -> None:
        super().__init__(clip)
        self._edge = SETTINGS if has_fur else _NO_FUR

    def draw(self, image: Rgb, found: Segmentation) -> Any:
        return self.convert(with_alpha(*soft_edge(image, found.mask, settings=self._edge)))
