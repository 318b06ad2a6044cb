"""This very object, or this kind of thing? It depends on how alike the group's copies are.

Copies of one toy are nearly equal, so another toy falls far short of them. Dogs differ, so an
unusual dog still passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, unit
from coseg.objects.settings import LEAST_PEAK, RAMP, Settings, ramp
from coseg.objects.view import View


@dataclass(frozen=True)
class Likeness:
    prototype: Array
    """The mean features of the group's copies."""
    usual: float
    """What a piece's similarity is compared with: that of one copy with the others, or 0."""

    @classmethod
    def unknown(cls, width: int) -> Likeness:
        return cls(np.zeros(width, np.float32), 0.0)

    @classmethod
    def learn(
        cls,
        views: Sequence[View],
        scores: Sequence[Array],
        settings: Settings,
        *,
        is_one_scale: bool = False,
    ) -> Likeness:
        """Copies that are always seen whole and at one size are held to the least alike of them."""
        seen = [np.maximum(s, 0) @ view.deep for view, s in zip(views, scores) if s.max() > 0]
        if not seen:
            return cls.unknown(views[0].deep.shape[1])
        copies, usual = unit(np.array(seen)), settings.lone_likeness
        if len(copies) > 1:
            alike = (copies * unit(copies.sum(0) - copies)).sum(1)
            usual = max(np.median(alike), 0)
            if is_one_scale:
                # A piece passes in full if it is up to three times as far from equal as that one.
                usual = max(usual, alike.min() ** 3 / (settings.trusted + RAMP))
        return cls(unit(copies.sum(0)).astype(np.float32), float(np.float32(usual)))

    def checked(self, scores: Array, view: View, settings: Settings) -> Array:
        """The scores, lowered on each piece as far as it falls short of the copies."""
        members, ratios = self._pieces(scores, view)
        shortfall = 1 - ramp(ratios, settings.trusted)
        lowered = shortfall * (members.max(1) + LEAST_PEAK)
        return (scores - lowered @ (members > 0)).astype(np.float32)

    def confidence(self, scores: Array, view: View, settings: Settings) -> Array:
        """For each patch, from 0 to 1. A dog may pass for a cat, but it is not a sure one."""
        members, ratios = self._pieces(scores, view)
        levels = np.ones(len(view), np.float32)
        for ratio, piece in sorted(zip(ratios, members > 0), key=lambda pair: pair[0]):
            levels[view.around(piece)] = np.interp(ratio, (settings.trusted - RAMP, 1), (0, 1))
        return levels

    def _pieces(self, scores: Array, view: View) -> tuple[Array, Array]:
        """The scores of each connected piece, and its similarity as a share of the usual one."""
        is_found = (scores > 0) & bool(self.usual)
        count, pieces = cv2.connectedComponents(is_found.reshape(view.shape).view(np.uint8))
        members = (pieces.ravel() == np.arange(1, count)[:, None]) * scores.ravel()
        return members, unit(members @ view.deep) @ self.prototype / (self.usual or 1)
