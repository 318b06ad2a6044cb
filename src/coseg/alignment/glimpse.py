"""An instance's deep features in one window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, Mask, Rgb, unit
from coseg.core.files import digest
from coseg.core.poses import MARGIN, MIRROR, around, look, similarity
from coseg.networks.backbone import Backbone, Patches
from coseg.objects.discovery import position_axes

_KEPT = 160  # About 40 MB.


@dataclass(frozen=True)
class Subject:
    """One instance in a picture."""

    rgb: Rgb
    mask: Mask
    """Not empty."""
    angle: float = 0.0
    """At which it is expected to stand, in degrees."""

    def window(self, turn: float = 0) -> Array:
        return self._frame @ similarity(0, 0, 1, self.angle + turn)

    def share(self, pose: Array, side: int) -> Array:
        """How much of each pixel of a window it covers."""
        return look(self.mask.astype(np.float32), pose, side, cv2.BORDER_CONSTANT)

    @cached_property
    def _frame(self) -> Array:
        return around(self.mask)


@dataclass(frozen=True)
class Glimpse:
    pose: Array
    features: Array
    """(grid, grid, width). Their length is 1 on the instance, and 0 off it."""
    summary: Array | None = None
    """The network's description of the whole window, if it has seen this very one."""

    def flipped(self) -> Glimpse:
        """Close to what the network would see in the mirror image, at no cost."""
        return Glimpse(self.pose @ MIRROR, self.features[:, ::-1])

    def moved(self, change: Array, grid: int) -> Glimpse:
        """The same features, interpolated in the window `pose @ change`."""
        old, points = len(self.features), cells(grid)
        x, y = change[:2] @ [points.real, points.imag, np.ones(grid**2)]
        across, down = (
            np.maximum(1 - np.abs((each[:, None] + 1) * old / 2 - 0.5 - np.arange(old)), 0)
            for each in (x, y)
        )
        weights = (down[:, :, None] * across[:, None]).reshape(grid**2, -1).astype(np.float32)
        features = weights @ self.features.reshape(old**2, -1)
        return Glimpse(self.pose @ change, features.reshape(grid, grid, -1))

    @cached_property
    def vector(self) -> Array:
        return unit(self.features.ravel())

    def fit(self, features: Array) -> float:
        """The cosine with a template on the same grid."""
        return float(self.vector @ unit(features.ravel()))


class Eye:
    """Describes windows by what they show, and not by where in them it is."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._seen: dict[str, Patches] = {}
        """The first windows are those of learning, which placing the same pictures needs again."""

    def describe(self, rgb: Rgb, pose: Array, grid: int) -> Patches:
        window = look(rgb, pose, self._backbone.side_for(grid))
        if seen := self._seen.get(key := digest(window.data)):
            return seen
        seen = self._backbone.describe(window, grid**2)
        flat = seen.flat - seen.flat @ self._axes.T @ self._axes
        seen = replace(seen, features=unit(flat).reshape(seen.features.shape))
        if len(self._seen) < _KEPT:
            self._seen[key] = seen
        return seen

    def see(self, subject: Subject, pose: Array, grid: int) -> Glimpse:
        weights = np.minimum(2 * subject.share(pose, grid), 1)[..., None]
        seen = self.describe(subject.rgb, pose, grid)
        return Glimpse(pose, seen.features * weights, seen.summary)

    def glance(self, subject: Subject, turns: Iterable[float] = (0,)) -> list[Glimpse]:
        """Rough glimpses, at these angles from the one that is expected."""
        return [self.see(subject, subject.window(each), SETTINGS.rough_grid) for each in turns]

    def all_round(self, subject: Subject) -> list[Glimpse]:
        """Without a margin, since what surrounds a turned object may stand another way."""
        turns = np.arange(SETTINGS.turns) * 360 / SETTINGS.turns
        windows = (subject.window(each) @ similarity(0, 0, 1 / MARGIN) for each in turns)
        return [self.see(subject, each, SETTINGS.rough_grid) for each in windows]

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_seen": {}}

    @cached_property
    def _axes(self) -> Array:
        return position_axes(self._backbone, SETTINGS.position_axes).astype(np.float32)


def cells(grid: int) -> Array:
    """The centres of a window's patches, row by row, as x + iy from -1 to 1."""
    steps = (np.arange(grid) + 0.5) * 2 / grid - 1
    return (steps + 1j * steps[:, None]).ravel()


def with_flips(glimpses: list[Glimpse]) -> list[Glimpse]:
    return [*glimpses, *(each.flipped() for each in glimpses)]


def oddities(glimpses: list[Glimpse]) -> Array:
    """How each of a subject's glimpses all round differs from their mean, as a whole."""
    summaries = np.array([each.summary for each in glimpses])
    return summaries - summaries.mean(0)
