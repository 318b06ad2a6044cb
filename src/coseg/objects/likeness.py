"""This very object, or this kind of thing? It depends on how alike the group's copies are.

Copies of one toy are nearly equal, so another toy falls far short of them. Dogs differ, so an
unusual dog still passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, unit
from coseg.objects.settings import Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Likeness:
    prototype: Array
    """The mean features of the group's copies."""
    usual: float
    """The median similarity of one copy with the others. 0 if it is not known."""

    @classmethod
    def unknown(cls, width: int) -> "Likeness":
        return cls(np.zeros(width, np.float32), 0.0)

    @classmethod
    def learn(cls, views: Sequence[View], scores: Sequence[Array]) -> "Likeness":
        copies = unit(
            np.array([np.maximum(s, 0) @ v.deep for v, s in zip(views, scores) if s.max() > 0])
        )
        if len(copies) < 3:
            return cls.unknown(views[0].deep.shape[1])
        others = unit(copies.sum(0) - copies)
        usual = np.float32(np.median((copies * others).sum(1)))
        return cls(unit(copies.sum(0)).astype(np.float32), max(float(usual), 0.0))

    def checked(self, scores: Array, view: View, settings: Settings) -> Array:
        """The scores, lowered on each piece as far as it falls short of the copies."""
        if not self.usual or scores.max() <= 0:
            return scores
        count, pieces = cv2.connectedComponents((scores > 0).reshape(view.shape).view(np.uint8))
        members = (pieces.ravel() == np.arange(1, count)[:, None]) * scores
        ratios = unit(members @ view.deep) @ self.prototype / self.usual
        shortfall = 1 - np.interp(ratios, settings.likeness, (0, 1))
        return (scores - (shortfall * members.max(1)) @ (members > 0) * 1.2).astype(np.float32)
