"""A picture in overlapping tiles, for objects that are too small to show in the whole of it."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb, Shape
from coseg.core.colour import to_lab
from coseg.core.picture import Picture
from coseg.core.resize import Window, scale_window, shrink
from coseg.objects.settings import Settings

_OVERLAP = 2  # In patches, on each side.


@dataclass(frozen=True)
class Tile:
    window: Window
    core: Window
    """The part that it answers for. The cores cover the picture once."""

    @property
    def own_core(self) -> Window:
        rows, columns = (
            slice(inner.start - outer.start, inner.stop - outer.start)
            for inner, outer in zip(self.core, self.window)
        )
        return rows, columns


@dataclass(frozen=True)
class Scale:
    """How an object is looked for."""

    magnification: float = 1.0
    """A tile's side is the picture's divided by this. At 1 there are no tiles."""
    contrast: float = 0.0
    """Tiles with no spot of the object's size that stands out this much are passed over."""

    def tiles(self, picture: Picture, settings: Settings) -> list[Tile]:
        """Those that are worth a look."""
        spots = self.spots(picture.rgb, settings)
        return [
            tile
            for tile in self._all_tiles(picture.shape, settings)
            if spots[scale_window(tile.window, picture.shape, spots.shape)].max() >= self.contrast
            or picture.guidance.cropped(tile.window).given
        ]

    def spots(self, image: Rgb, settings: Settings) -> Array:
        """How far the colour of each patch of the tiles is from that of its surroundings."""
        lab = to_lab(shrink(image, settings.patches * self.magnification**2))
        return np.linalg.norm(lab - cv2.GaussianBlur(lab, (0, 0), settings.copy_length), axis=2)

    def _all_tiles(self, shape: Shape, settings: Settings) -> list[Tile]:
        side = math.sqrt(shape[0] * shape[1]) / self.magnification
        side = max(side, settings.least_patch_pixels * math.sqrt(settings.patches) / 2)
        margin = round(_OVERLAP * side / math.sqrt(settings.patches))

        def spans(length: int) -> list[tuple[slice, slice]]:
            count = max(round(length / (side - 2 * margin)), 1)
            width, result = min(length // count + 1 + 2 * margin, length), []
            for start, stop in pairwise(np.linspace(0, length, count + 1).astype(int).tolist()):
                first = min(max(start - margin, 0), length - width)
                result.append((slice(first, first + width), slice(start, stop)))
            return result

        pairs = product(spans(shape[0]), spans(shape[1]))
        return [Tile((rows[0], columns[0]), (rows[1], columns[1])) for rows, columns in pairs]
