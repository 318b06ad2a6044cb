"""What is learned from a group: small enough to save, and free of the pictures themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, sigmoid
from coseg.core.colour import BINS
from coseg.core.errors import UsageError
from coseg.core.method import Landmark, Learned
from coseg.core.workers import Map
from coseg.objects.lookalikes import ColourSignature
from coseg.objects.settings import Settings
from coseg.objects.view import View

_CHUNK = 3072


@dataclass(frozen=True)
class Classifier:
    """A linear score over a patch's deep and colour features, positive on the object."""

    weights: Array
    bias: float

    def scores(self, view: View) -> Array:
        width = view.deep.shape[1]
        raw = view.deep @ self.weights[:width] + np.sqrt(view.colours) @ self.weights[width:]
        return (raw + view.smooth(raw)) / 2 + self.bias


@dataclass(frozen=True)
class ObjectModel:
    """One object that the group has in common."""

    id: int
    """It stays with the object when pictures or guidance are added."""
    classifier: Classifier
    colour_signature: ColourSignature


@dataclass(frozen=True, kw_only=True)
class SharedObjects(Learned):
    method = "auto"
    objects: tuple[ObjectModel, ...]

    @property
    def model(self) -> ObjectModel | None:
        """The chosen object."""
        return next((each for each in self.objects if each.id == self.chosen), None)

    def check_width(self, width: int) -> None:
        if any(len(each.classifier.weights) != width + BINS for each in self.objects):
            raise UsageError("The saved object is damaged: it does not fit the network.")

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return tuple(
            Landmark(each.id, str(self.backbone), each.classifier.weights, each.classifier.bias)
            for each in self.objects
        )


def belief_in(scores: Array) -> Array:
    return sigmoid(8 * scores)


class Trainer:
    """Ridge regression on the patches of some views, for one set of beliefs after another."""

    def __init__(self, views: Sequence[View], settings: Settings, map_: Map = map) -> None:
        self._map = map_
        self._vectors = np.concatenate([view.vectors(settings.classifier_colour) for view in views])
        self._deep_width = views[0].deep.shape[1]
        self._settings = settings

    def fit(
        self, beliefs: Sequence[Array], importance: Sequence[Array] | None = None
    ) -> Classifier:
        """`beliefs` run from 0 (background) to 1 (object); `importance` weighs the patches."""
        belief = np.concatenate(beliefs).astype(np.float32)
        weight = np.ones_like(belief) if importance is None else np.concatenate(importance)
        # Halfway to balanced classes: a small object is neither ignored nor inflated.
        share = np.clip(np.average(belief, weights=weight), 1e-3, 1 - 1e-3)
        for_it, against = belief / share**0.5, (1 - belief) / (1 - share) ** 0.5
        target = (for_it - against) / (for_it + against)
        weight = weight * (for_it + against)
        weight = (weight / weight.sum()).astype(np.float32)

        mean = weight @ self._vectors
        roots, target = np.sqrt(weight), target.astype(np.float32)

        def moments(start: int) -> Array:
            part = slice(start, start + _CHUNK)
            rows = (self._vectors[part] - mean) * roots[part, None]
            return np.vstack([rows.T @ rows, (target[part] * roots[part]) @ rows])

        total = np.sum(list(self._map(moments, range(0, len(weight), _CHUNK))), axis=0)
        ridge = self._settings.ridge / self._deep_width * np.eye(len(mean))
        weights = np.linalg.solve(total[:-1] + ridge, total[-1]).astype(np.float32)
        bias = float(weight @ target - mean @ weights)
        weights[self._deep_width :] *= self._settings.classifier_colour
        return Classifier(weights, bias)
