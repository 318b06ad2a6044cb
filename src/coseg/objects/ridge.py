"""Ridge regression from sums that add up over pictures, so that any number can be learned from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.colour import BINS
from coseg.core.workers import Map
from coseg.objects.model import Classifier
from coseg.objects.settings import RAREST, Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Labels:
    """For each patch or word of one picture."""

    belief: Array
    """From 0 (background) to 1 (object)."""
    weight: Array
    """0 leaves it unlabelled."""

    @property
    def inside(self) -> Mask:
        return self.belief * self.weight > 0.5


@dataclass(frozen=True)
class Moments:
    """Weighted sums of x x' and, in the last row, of x times its target. x ends with a 1."""

    table: Array

    @classmethod
    def of(cls, rows: Array, targets: Array, weights: Array) -> Moments:
        roots = np.sqrt(weights).astype(np.float32)
        scaled = rows * roots[:, None]
        return cls(np.vstack([scaled.T @ scaled, (targets * roots).astype(np.float32) @ scaled]))

    @property
    def mass(self) -> float:
        return float(self.table[-2, -1])

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.table + other.table)

    def __mul__(self, factor: float) -> Moments:
        return Moments(self.table * np.float32(factor))

    def aimed(self, sums: Array) -> Moments:
        """The same patches with other targets, given as the sums of x times target."""
        return Moments(np.vstack([self.table[:-1], sums]))

    def solve(self, settings: Settings) -> Classifier:
        table = self.table.astype(np.float64) / max(self.mass, 1e-9)
        width = table.shape[1] - 1 - BINS
        ridge = np.append(np.full(width + BINS, 1 / width), 1e-9)
        solution = np.linalg.solve(table[:-1] + np.diag(ridge), table[-1]).astype(np.float32)
        solution[width:-1] *= settings.classifier_colour
        return Classifier(solution[:-1], float(solution[-1]))


def rows_of(view: View, settings: Settings) -> Array:
    return np.column_stack([view.vectors(settings.classifier_colour), np.ones(len(view), "f4")])


def object_share(labels: Iterable[Labels]) -> float:
    sums = np.sum([(each.belief @ each.weight, each.weight.sum()) for each in labels], axis=0)
    return float(np.clip(sums[0] / max(sums[1], 1e-9), RAREST, 1 - RAREST))


def balanced(labels: Labels, share: float) -> tuple[Array, Array]:
    """Targets and weights halfway to balanced classes, given the object's share of the group.

    A small object is then neither ignored nor inflated.
    """
    own = (share + object_share([labels])) / 2
    for_it, against = labels.belief / own**0.5, (1 - labels.belief) / (1 - share) ** 0.5
    return (for_it - against) / (for_it + against), labels.weight * (for_it + against)


def total(parts: Iterable[Moments]) -> Moments:
    return reduce(Moments.__add__, parts)


def fit_views(
    views: Sequence[View], labels: Sequence[Labels], settings: Settings, map_: Map = map
) -> Moments:
    share = object_share(labels)

    def moments(pair: tuple[View, Labels]) -> Moments:
        return Moments.of(rows_of(pair[0], settings), *balanced(pair[1], share))

    return total(map_(moments, zip(views, labels)))
