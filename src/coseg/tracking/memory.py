"""What the tracker remembers of earlier frames, in bounded space."""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.resize import resize, signed_distance
from coseg.core.workers import Map
from coseg.objects.guidance.hints import labels_of
from coseg.objects.model import Classifier
from coseg.objects.ridge import Labels, fit_views
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.tracking.settings import TrackSettings

_MOST_ANCHORS = 6


@dataclass(frozen=True)
class Look:
    view: View
    labels: Array
    trust: Array

    @classmethod
    def given(cls, view: View, mask: Mask) -> "Look":
        return cls(view, labels_of(view, mask), np.ones(len(view), np.float32))


class Memory:
    def __init__(self, settings: Settings, tracking: TrackSettings) -> None:
        self._settings, self._tracking = settings, tracking
        self._anchors: list[Look] = []
        self._past: list[Look] = []
        self._recent: list[Look] = []
        self._offered, self._spacing = 0, 1
        self.classifier: Classifier

    def anchor(self, *looks: Look) -> None:
        """Remember a guided frame, and forget the tracked ones, which it may contradict."""
        self._anchors = [*self._anchors, *looks][-_MOST_ANCHORS:]
        self._past, self._recent, self._offered, self._spacing = [], [], 0, 1

    def look(self, view: View, mask: Mask) -> Look:
        """The tracker's own mask may lack a limb, so what resembles it nearby proves nothing."""
        labels, (low, high) = labels_of(view, mask), self._tracking.doubted
        patch = (mask.size / len(view)) ** 0.5
        near = (
            resize(signed_distance(mask), view.shape).ravel() > -self._tracking.doubt_reach * patch
        )
        score = self.classifier.scores(view)
        doubt = np.where(labels > 0.5, score < high, near & (score > low))
        return Look(view, labels, np.where(doubt, 0.02, 1).astype(np.float32))

    def add(self, close: Look, scene: Look) -> None:
        self._recent = [scene, close]
        if self._offered % self._spacing == 0:
            self._past.append(close)
        self._offered += 1
        if len(self._past) > self._tracking.remembered:
            self._past, self._spacing = self._past[::2], 2 * self._spacing

    def refit(self, map_: Map) -> None:
        looks = [*self._anchors, *self._past, *self._recent]
        weights = np.ones(len(looks))
        weights[: len(self._anchors)] = self._tracking.anchor_weight
        labels = [Labels(look.labels, weight * look.trust) for look, weight in zip(looks, weights)]
        self.classifier = fit_views(
            [look.view for look in looks], labels, self._settings, map_
        ).solve(self._settings)

    def scores(self, view: View) -> Array:
        """The classifier knows the kind of thing; the nearest patches know this very one."""
        looks = [*self._anchors[-2:], *self._recent[-1:]]
        similarity = view.deep @ np.concatenate([look.view.deep for look in looks]).T
        similarity -= similarity.max(1, keepdims=True)
        weights = np.exp(np.maximum(similarity / self._tracking.neighbour_temperature, -20))
        weights *= np.concatenate([look.trust for look in looks])
        votes = weights @ np.concatenate([look.labels for look in looks]) / weights.sum(1)
        share = self._tracking.neighbours
        scores = (1 - share) * self.classifier.scores(view) + share * (2 * votes - 1)
        return scores.reshape(view.shape)
