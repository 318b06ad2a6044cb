"""SAM's opinion of a picture, put together from its segments."""

from dataclasses import dataclass, field

import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.outlines.prompter import Segment

SURE = 12.0
"""Logits are clipped here, so that one answer cannot drown out the others."""


@dataclass
class Shapes:
    """Maps on the grid of SAM's answers."""

    logits: Array
    trust: Array
    """From 0, where SAM was not asked or saw something else altogether, to 1."""
    settled: Array
    """Where scores have no say: 1 where a mark or a filled hole adds, -1 where a mark removes."""
    segments: list[Segment] = field(default_factory=list)

    @classmethod
    def empty(cls, grid: Shape) -> Shapes:
        return cls(np.full(grid, -SURE, np.float32), *np.zeros((2, *grid), np.float32))

    def add(self, segment: Segment) -> None:
        np.maximum(self.logits, np.minimum(segment.logits, SURE), out=self.logits)
        self.segments.append(segment)

    @property
    def quality(self) -> float | None:
        """SAM's own estimate of its segments' IoU."""
        if not self.segments:
            return None
        areas = [each.mask.sum() + 1 for each in self.segments]
        return float(np.average([each.quality for each in self.segments], weights=areas))


def blend(segments: list[Segment], merits: list[float], tolerance: float) -> Segment:
    """The mean of those within about `tolerance` of the best. It is unsure where they differ."""
    weights = np.exp((np.array(merits, np.float32) - max(merits)) / tolerance)
    weights /= weights.sum()
    logits = np.clip([each.logits for each in segments], -SURE, SURE)
    return Segment(np.tensordot(weights, logits, 1), float(weights @ [s.quality for s in segments]))
