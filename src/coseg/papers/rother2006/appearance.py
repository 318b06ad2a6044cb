"""Appearance models for histogram matching: each gives every pixel a bin."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, Bins, Rgb
from coseg.core.choices import Features
from coseg.core.colour import chromaticity_bins, rgb_bins
from coseg.core.kmeans import learn_words, nearest_words
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.papers.rother2006.texton import filter_responses

_COLOUR_LEVELS = 16
_CHROMATICITY_LEVELS = 128
_WORDS = {"texton": 128, "deep": 48}
_PATCHES = 1200


@dataclass(frozen=True)
class Appearance:
    features: Features
    words: Array
    """The codebook that a group shares. Colours need none, and have an empty one."""
    backbone: Backbone | None = None

    @classmethod
    def learn(
        cls, features: Features, images: Sequence[Rgb], backbone: Backbone | None, map_: Map = map
    ) -> tuple[Appearance, list[Bins]]:
        """A model for these images, and their bins."""
        model = cls(features, np.zeros((0, 0), np.float32), backbone)
        if features not in _WORDS:
            return model, list(map_(model.bins, images))
        grids = list(map_(model._vectors, images))
        step = 4 if features == "texton" else 1
        vectors = np.concatenate(
            [grid[::step, ::step].reshape(-1, grid.shape[2]) for grid in grids]
        )
        model = cls(
            features, learn_words(vectors, _WORDS[features], samples=10_000, rounds=10), backbone
        )
        return model, [model._quantised(grid, image) for grid, image in zip(grids, images)]

    @property
    def bin_count(self) -> int:
        fixed = {"colour": _COLOUR_LEVELS**3, "chromaticity": _CHROMATICITY_LEVELS**2}
        return fixed.get(self.features, len(self.words))

    def bins(self, image: Rgb) -> Bins:
        if self.features == "colour":
            return rgb_bins(image, _COLOUR_LEVELS)
        if self.features == "chromaticity":
            return chromaticity_bins(image, _CHROMATICITY_LEVELS)
        return self._quantised(self._vectors(image), image)

    def _vectors(self, image: Rgb) -> Array:
        if self.backbone is None:
            return filter_responses(image)
        return self.backbone.describe(image, _PATCHES).features

    def _quantised(self, grid: Array, image: Rgb) -> Bins:
        size = (image.shape[1], image.shape[0])
        return cv2.resize(
            nearest_words(grid, self.words), size, interpolation=cv2.INTER_NEAREST_EXACT
        )
