"""One picture as a graph of patches."""

from copy import copy
from functools import cached_property

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.colour import patch_histograms
from coseg.core.picture import Picture
from coseg.core.resize import coverage
from coseg.networks.backbone import Backbone
from coseg.objects.settings import Settings


class View:
    """Deep and colour features of a picture's patches. Values per patch are flat arrays."""

    def __init__(
        self, picture: Picture, backbone: Backbone, count: int, settings: Settings
    ) -> None:
        patches = backbone.describe(picture.rgb, count)
        self.picture = picture
        self.shape: Shape = patches.shape
        self.deep = patches.flat
        self.attention = patches.attention.ravel()
        self.colours = patch_histograms(picture.rgb, self.shape)
        self._settings = settings
        self._shared: dict[str, Array] = {}
        """Computed once for this view and its copies."""

    def __len__(self) -> int:
        return len(self.deep)

    def showing(self, picture: Picture) -> "View":
        """The same features, for the same pixels with other guidance."""
        twin = copy(self)
        twin.picture = picture
        return twin

    def vectors(self, colour_weight: float) -> Array:
        """Deep features beside colour, whose dot products are Bhattacharyya coefficients."""
        return np.hstack([self.deep, colour_weight * np.sqrt(self.colours)])

    def smooth(self, values: Array, times: int = 1) -> Array:
        """Average each patch's values with those of the patches that look like it."""
        for _ in range(times):
            values = self.transitions @ values.astype(np.float32)
        return values

    def around(self, patches: Mask) -> Mask:
        """These patches and their neighbours."""
        grid = patches.reshape(self.shape).view(np.uint8)
        return cv2.dilate(grid, np.ones((3, 3), np.uint8)).ravel() > 0

    def covered(self, mask: Array) -> Array:
        """The share of each patch that a mask of the picture covers."""
        return coverage(mask, self.shape).ravel()

    @cached_property
    def rim(self) -> Array:
        inner = np.zeros(self.shape, bool)
        inner[1:-1, 1:-1] = True
        return ~inner.ravel()

    @property
    def transitions(self) -> Array:
        if "transitions" not in self._shared:
            affinity = (self.deep / np.float32(self._settings.temperature)) @ self.deep.T
            np.exp(affinity, out=affinity)
            affinity /= affinity.sum(1, keepdims=True)
            self._shared["transitions"] = affinity
        return self._shared["transitions"]
