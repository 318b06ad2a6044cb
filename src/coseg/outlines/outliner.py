"""The interface of the outline step: from scores on a coarse grid to a mask on pixels."""

from collections.abc import Mapping
from typing import Protocol

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.core.guidance import Guidance


class PreparedCut(Protocol):
    """One picture, ready to be cut any number of times. Earlier cuts never change an answer."""

    def cut(self, scores: Array, guidance: Guidance, bias: Array | None = None) -> Mask:
        """The object's pixels, given a (rows, columns) grid of scores that is positive on it.

        `bias` is any other evidence for each pixel, in log odds.
        """


class Outliner(Protocol):
    @property
    def settings(self) -> Mapping[str, object]:
        """JSON values for everything that decides an outline."""

    def prepare(self, image: Rgb) -> PreparedCut: ...


def enlarge(scores: Array, shape: Shape) -> Array:
    """Scores on a grid of patches, as a smooth function of the pixels."""
    size = (shape[1], shape[0])
    return cv2.resize(scores.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
