"""One picture as a graph of patches."""

from copy import copy
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.colour import patch_histograms
from coseg.core.guidance import Guidance, Picture
from coseg.core.resize import coverage
from coseg.networks.dinov2 import Backbone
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

    def __len__(self) -> int:
        return len(self.deep)

    def guided(self, guidance: Guidance) -> "View":
        """The same features under other guidance."""
        twin = copy(self)
        twin.picture = replace(self.picture, guidance=guidance)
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

    @cached_property
    def transitions(self) -> Array:
        affinity = (self.deep / np.float32(self._settings.temperature)) @ self.deep.T
        np.exp(affinity, out=affinity)
        affinity /= affinity.sum(1, keepdims=True)
        return affinity
