"""What a user says about one image, and what coseg answers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.core.resize import Window, rescaling, resize_mask, scale_window, shrink, touched

OBJECT, BACKGROUND = 1, 2
OVERVIEW_PIXELS = 300_000

Box = tuple[int, int, int, int]
"""x0, y0, x1, y1: upright and half-open."""
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""The built-in `map`, or an executor's."""


@dataclass(frozen=True)
class Guidance:
    """Arrays of the image's shape, each optional."""

    example: Mask | None = None
    """The finished mask."""
    strokes: Array | None = None
    """0, OBJECT or BACKGROUND at each pixel."""
    boxes: Mask | None = None
    """The object lies inside, and is what the boxes frame."""
    opaque: Mask | None = None
    """The object lies inside; the rest of the picture is transparent."""

    @property
    def points_at_object(self) -> bool:
        return (
            (self.example is not None and bool(self.example.any()))
            or (self.strokes is not None and bool((self.strokes == OBJECT).any()))
            or self.boxes is not None
        )

    @property
    def given(self) -> bool:
        """Whether the user said anything. Transparency is part of the picture."""
        return any(part is not None for part in (self.example, self.strokes, self.boxes))

    def cropped(self, window: Window) -> "Guidance":
        return Guidance(*(None if part is None else part[window] for part in vars(self).values()))

    def resized(self, shape: Shape) -> "Guidance":
        """Strokes survive any shrinking, except where both kinds fall on one pixel."""
        strokes = None
        if self.strokes is not None:
            on, off = (touched(self.strokes == label, shape) for label in (OBJECT, BACKGROUND))
            strokes = (OBJECT * (on & ~off) + BACKGROUND * (off & ~on)).astype(np.uint8)
        example, boxes, opaque = (
            None if mask is None else resize_mask(mask, shape)
            for mask in (self.example, self.boxes, self.opaque)
        )
        return Guidance(example, strokes, boxes, opaque)

    def enforce(self, values: Array, inside: float, outside: float) -> Array:
        """Overwrite, in place, the values of the pixels that are decided. Later rules win."""
        if self.boxes is not None:
            values[~self.boxes] = outside
        if self.opaque is not None:
            values[~self.opaque] = outside
        if self.example is not None:
            values[...] = np.where(self.example, inside, outside)
        if self.strokes is not None:
            values[self.strokes == OBJECT] = inside
            values[self.strokes == BACKGROUND] = outside
        return values

    def constrain(self, cost: Array) -> Array:
        """The cost for a cut, with hard constraints on the decided pixels."""
        return self.enforce(cost, -np.inf, np.inf)


@dataclass(frozen=True)
class Picture:
    """An upright image with whatever is known about it."""

    rgb: Rgb
    guidance: Guidance = field(default_factory=Guidance)
    pose: Array | None = None
    """From a key point: the 3x3 matrix from the square [-1, 1]^2 around the object to pixels."""
    prior: Array | None = None
    """Scores from a spatial model. It covers the picture, at any resolution."""

    @property
    def shape(self) -> Shape:
        return self.rgb.shape[:2]

    def cropped(self, window: Window) -> "Picture":
        prior = self.prior
        if prior is not None:
            prior = prior[scale_window(window, self.shape, prior.shape)]
        return Picture(self.rgb[window], self.guidance.cropped(window), prior=prior)

    def shrunk(self, pixels: int = OVERVIEW_PIXELS) -> "Picture":
        small = shrink(self.rgb, pixels)
        if small is self.rgb:
            return self
        pose = None if self.pose is None else rescaling(self.shape, small.shape) @ self.pose
        return Picture(small, self.guidance.resized(small.shape), pose, self.prior)


@dataclass(frozen=True)
class Found:
    mask: Mask
    """Empty when the object is absent."""
    score: float
    """From 0 to 1: how sure the answer is, be it a mask or an absence."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Whatever else the method has to report, as JSON values."""
