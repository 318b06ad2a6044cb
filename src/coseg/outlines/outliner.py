"""The interface of the outline step: from scores on a coarse grid to a mask on pixels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape, sigmoid
from coseg.core.guidance import Guidance


@dataclass(frozen=True)
class Sighting:
    """What the object model makes of a picture, on a (rows, columns) grid of patches."""

    scores: Array
    """Positive on the object. They agree with the guidance."""
    unstroked: Array
    """The same without strokes and clicks. What is built on these stays put under a stroke."""
    features: Array
    """(rows, columns, width) unit vectors."""
    is_alone: bool = False
    """Whether the model knows only this picture. Then clicks select the object, not mend it."""
    things: tuple[Array, ...] = ()
    """Grids that are positive on what a wide box may mean, the likeliest first."""

    def is_selected_by(self, guidance: Guidance) -> bool:
        """Whether the guidance says which object is meant, so that the scores only assist."""
        return len(guidance.frames) > 0 or (self.is_alone and bool(guidance.clicks[:, 2].any()))


@dataclass(frozen=True)
class Cut:
    mask: Mask
    probability: Array
    """Of the object, from all the evidence, on a coarse grid that covers the mask."""
    quality: float | None = None
    """A shape model's own estimate of the mask's IoU, if one gave an answer."""
    agreement: float = 1.0
    """From 0 to 1: how well that model agrees with the other evidence."""
    segments: tuple[Array, ...] = ()
    """Its logits for each of the guidance's boxes, on grids that cover the mask."""

    @property
    def belief(self) -> float:
        return 1.0 if self.quality is None else self.quality * self.agreement


class PreparedCut(Protocol):
    """One picture, ready to be cut any number of times. Earlier cuts never change an answer."""

    def cut(self, scores: Array, guidance: Guidance) -> Mask:
        """The object's pixels, given a (rows, columns) grid of scores that is positive on it."""

    def outline(self, sighting: Sighting, guidance: Guidance) -> Cut:
        """The same from all that the outliner can use, and how far to believe it."""


class Outliner(Protocol):
    @property
    def settings(self) -> Mapping[str, object]:
        """JSON values for everything that decides an outline."""

    def prepare(self, image: Rgb) -> PreparedCut: ...


def enlarge(scores: Array, shape: Shape) -> Array:
    """Scores on a grid of patches, as a smooth function of the pixels."""
    size = (shape[1], shape[0])
    return cv2.resize(scores.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)


def probability(scores: Array) -> Array:
    """Scores of -1 and 1, which the classifier is fitted to, become 2% and 98%."""
    return sigmoid(4 * scores)
