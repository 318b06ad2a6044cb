"""What every format gets, and what it has to provide."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from coseg.core.arrays import Mask
from coseg.core.resize import Window
from coseg.exports.options import ExportOptions
from coseg.reading import images
from coseg.reading.sources import Source

_SPECK = 0.02  # A piece below this share of the largest belongs to its nearest large neighbour.


@dataclass(frozen=True)
class Instance:
    window: Window
    mask: Mask
    """Within the window, which fits it exactly."""


@dataclass(frozen=True)
class Item:
    source: Source
    mask: Mask
    """Upright."""

    @property
    def stored_mask(self) -> Mask:
        """On the grid of pixels in the file, for tools that ignore the EXIF orientation."""
        with self.source.open() as image:
            return images.Orientation.of(image).stored(self.mask)

    @cached_property
    def instances(self) -> list[Instance]:
        """The separate copies of the object, the largest first. Together they are the mask."""
        count, pieces, stats, centres = cv2.connectedComponentsWithStats(self.mask.view(np.uint8))
        if count == 1:
            return []
        left, top, width, height, area = stats[1:].T
        large = np.argsort(-area, kind="stable")[: min(np.sum(area >= _SPECK * area.max()), 254)]
        x, y = centres[1:].T[:, :, None]
        gaps = np.hypot(
            np.maximum(np.abs(x - left[large] - width[large] / 2) - width[large] / 2, 0),
            np.maximum(np.abs(y - top[large] - height[large] / 2) - height[large] / 2, 0),
        )
        owner = large[gaps.argmin(1)]
        owner[large] = large
        instances = []
        for piece in large:
            own = owner == piece
            window = (
                slice(int(top[own].min()), int((top + height)[own].max())),
                slice(int(left[own].min()), int((left + width)[own].max())),
            )
            instances.append(
                Instance(window, np.append(False, own)[np.asarray(pieces[window], np.int32)])
            )
        return instances


class Format:
    """File names are relative to the format's own folder."""

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        self.options = options

    def names(self, source: Source) -> list[str]:
        """The files for one image. They are checked before any work."""
        return []

    def files(self, item: Item) -> list[bytes]:
        """Their contents, in the same order."""
        return []

    def note(self, item: Item) -> Any:
        """What the shared files need to know of one image."""
        return item.source

    shared_names: Sequence[str] = ()

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        return []
