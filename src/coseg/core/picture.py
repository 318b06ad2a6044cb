"""An upright image in memory, with what is known about it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from coseg.core.arrays import Array, Rgb, Shape
from coseg.core.files import digest
from coseg.core.guidance import Guidance
from coseg.core.resize import Window, rescaling, scale_window, shrink

OVERVIEW_PIXELS = 300_000


@dataclass(frozen=True)
class Picture:
    rgb: Rgb
    guidance: Guidance = field(default_factory=Guidance)
    pose: Array | None = None
    """From a key point: the 3x3 matrix from the square [-1, 1]^2 around the object to pixels."""
    prior: Array | None = None
    """Scores from a spatial model. It covers the picture, at any resolution."""
    original: Callable[[], Picture] | None = field(default=None, repr=False, compare=False)
    """On an overview that is learned from: reads the picture at full size, with its guidance."""

    def in_full(self) -> Picture:
        return self.original() if self.original else self

    @property
    def shape(self) -> Shape:
        return self.rgb.shape[:2]

    @property
    def is_frame(self) -> bool:
        """Of the pictures that are learned from, only a clip's have a prior: their motion."""
        return self.prior is not None

    @property
    def overview(self) -> Picture:
        """The picture at the size at which it is learned from."""
        return self if self.rgb.size <= 3 * OVERVIEW_PIXELS else self._reduced

    @cached_property
    def digest(self) -> str:
        """Identifies the picture with its guidance. Stored objects and marks hold such digests."""
        layers = (self.rgb, self.pose, self.prior, *self.guidance.layers)
        parts = [None if a is None else digest(np.ascontiguousarray(a).data) for a in layers]
        return digest(self.shape, parts)

    @property
    def pixel_digest(self) -> str:
        """Identifies the pixels alone, whatever file they came from."""
        return Picture(self.overview.rgb).digest

    def guided(self, guidance: Guidance) -> Picture:
        return replace(self, guidance=guidance)

    def cropped(self, window: Window) -> Picture:
        prior = self.prior
        if prior is not None:
            prior = prior[scale_window(window, self.shape, prior.shape)]
        return Picture(self.rgb[window], self.guidance.cropped(window), prior=prior)

    def shrunk(self, pixels: int) -> Picture:
        return self.with_pixels(shrink(self.rgb, pixels))

    def with_pixels(self, rgb: Rgb) -> Picture:
        """This picture at another resolution, given its pixels there."""
        if rgb.shape == self.rgb.shape:
            return self
        pose = None if self.pose is None else rescaling(self.shape, rgb.shape) @ self.pose
        return Picture(rgb, self.guidance.resized(rgb.shape), pose, self.prior)

    @cached_property
    def _reduced(self) -> Picture:
        return self.shrunk(OVERVIEW_PIXELS)
