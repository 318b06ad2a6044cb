"""Asking SAM about one picture, in the coordinates of its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.networks.sam import Embedding, Sam
from coseg.networks.sam_layout import CELL, STRIDE

Point = tuple[float, float, bool]
"""x and y from the grid's top left corner, and whether it is on the object."""
Frame = tuple[float, ...]
"""x0, y0, x1, y1."""

_KEPT_ANSWERS = 64


@dataclass(frozen=True)
class Segment:
    """One of SAM's masks."""

    logits: Array
    quality: float

    @cached_property
    def mask(self) -> Mask:
        return self.logits > 0

    def obeys(self, point: Point) -> bool:
        return bool(self.mask[cell_of(point, self.mask.shape)] == point[2])


class Prompter:
    """Encodes the picture when it is first asked, and remembers its last answers."""

    def __init__(self, sam: Sam, image: Rgb, side: int) -> None:
        self._sam, self._image = sam, image
        # Stretched to a square, as in training. Narrow crops do worse in their own shape.
        self._side = CELL * round(side / CELL)
        self.grid = (self._side // STRIDE,) * 2
        self._answers: dict[object, list[Segment]] = {}

    def ask(self, points: Sequence[Point] = (), frame: Frame | None = None) -> list[Segment]:
        """The mask for a prompt that leaves no doubt, then three readings of one that does."""
        key = tuple(points), frame
        self._answers[key] = answer = self._answers.pop(key, None) or self._decode(points, frame)
        if len(self._answers) > _KEPT_ANSWERS:
            del self._answers[next(iter(self._answers))]
        return answer

    def _decode(self, points: Sequence[Point], frame: Frame | None) -> list[Segment]:
        scale = np.divide(self._image.shape[1::-1], self.grid[::-1])
        table = np.reshape(points, (-1, 3))
        answer = self._sam.prompt(
            self._embedding,
            points=table[:, :2] * scale - 0.5,
            labels=table[:, 2],
            box=None if frame is None else np.tile(scale, 2) * frame,
        )
        return list(map(Segment, answer.logits, answer.quality.tolist()))

    @cached_property
    def _embedding(self) -> Embedding:
        return self._sam.embed(self._image, self._side)


def cell_of(point: Point, grid: Shape) -> tuple[int, int]:
    return min(int(point[1]), grid[0] - 1), min(int(point[0]), grid[1] - 1)


def depth_in(region: Mask) -> Array:
    """Each cell's distance from the region's outline, or from the picture's edge."""
    return cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]


def spread_points(merit: Array, count: int) -> list[Point]:
    """Up to `count` cells of high merit that lie far apart, the best first."""
    rows, columns = np.nonzero(merit > merit.max() / 3)
    values, gaps = merit[rows, columns], np.full(len(rows), 1e4)
    points: list[Point] = []
    while len(points) < count and gaps.any():
        best = np.argmax(values * gaps)
        points.append((columns[best] + 0.5, rows[best] + 0.5, True))
        gaps = np.minimum(gaps, np.hypot(rows - rows[best], columns - columns[best]))
    return points
