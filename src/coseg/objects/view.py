"""One picture as a graph of patches."""

from copy import copy
from functools import cached_property

import numpy as np

from coseg.core.arrays import Array, Mask, Shape, unit
from coseg.core.colour import patch_histograms
from coseg.core.morphology import dilated
from coseg.core.picture import Picture
from coseg.core.pieces import pieces_touching
from coseg.core.resize import Window, coverage
from coseg.networks.backbone import Backbone, Patches
from coseg.objects.settings import LEAST_SPREAD, Settings


class View:
    """Deep and colour features of a picture's patches. Values per patch are flat arrays."""

    def __init__(
        self, picture: Picture, backbone: Backbone, count: int, settings: Settings
    ) -> None:
        self._settings = settings
        self._show(picture, backbone.describe(picture.rgb, count))

    def _show(self, picture: Picture, patches: Patches) -> None:
        self.picture = picture
        self.shape: Shape = patches.shape
        self.deep = patches.flat
        self.attention = patches.attention.ravel()
        self.colours = patch_histograms(picture.rgb, self.shape)
        self._shared: dict[str, Array] = {}
        """Computed once for this view and its copies."""

    def __len__(self) -> int:
        return len(self.deep)

    def showing(self, picture: Picture) -> View:
        """The same features, for the same pixels with other guidance."""
        twin = copy(self)
        twin.picture = picture
        return twin

    def part(self, cells: Window, crop: Picture) -> View:
        """These patches alone, given the picture that they cover."""
        features = self.deep.reshape(*self.shape, -1)[cells].copy()
        attention = self.attention.reshape(self.shape)[cells]
        summary, part = unit(features.mean((0, 1))), object.__new__(View)
        part._settings = self._settings
        part._show(crop, Patches(features, attention / (attention.sum() or 1), summary))
        return part

    def vectors(self, colour_weight: float) -> Array:
        """Deep features beside colour, whose dot products are Bhattacharyya coefficients."""
        return np.hstack([self.deep, colour_weight * np.sqrt(self.colours)])

    def smooth(self, values: Array, times: int = 1) -> Array:
        """Average each patch's values with those of the patches that look like it."""
        for _ in range(times):
            sums = self.affinity @ values.astype(np.float32, copy=False)
            values = (sums.T / self._shared["degree"]).T
        return values

    def around(self, patches: Mask) -> Mask:
        """These patches and their neighbours."""
        return dilated(patches.reshape(self.shape)).ravel()

    def pieces_with(self, seeds: Mask, patches: Mask) -> Mask:
        """The connected pieces of `patches` that hold a seed."""
        return pieces_touching(patches.reshape(self.shape), seeds.reshape(self.shape)).ravel()

    def covered(self, mask: Array) -> Array:
        """The share of each patch that a mask of the picture covers."""
        return coverage(mask, self.shape).ravel()

    @cached_property
    def temperature(self) -> float:
        """The difference in similarity that tells patches apart in this picture.

        It follows how unlike they are on the whole, which varies with the network and the subject:
        a slide of cells spans a third of the range of a street.
        """
        spread = 1 - float(np.square(self.deep.mean(0)).sum())
        return self._settings.temperature * max(spread, LEAST_SPREAD)

    @property
    def affinity(self) -> Array:
        """Between every two patches: 1 if they are equal, and towards 0 the more they differ."""
        if "affinity" not in self._shared:
            table = (self.deep / np.float32(self.temperature)) @ self.deep.T
            table -= np.float32(1 / self.temperature)
            np.exp(np.maximum(table, -30, out=table), out=table)
            self._shared |= {"degree": table.sum(1), "affinity": table}
        return self._shared["affinity"]
