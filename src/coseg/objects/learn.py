"""From a sample of the group to proposals for what it has in common, the best first."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.workers import Map
from coseg.objects.evidence import Evidence, gather_evidence
from coseg.objects.model import Classifier, Trainer, belief_in
from coseg.objects.parts import split
from coseg.objects.settings import Settings
from coseg.objects.view import View

_FEW_PATCHES = 8


def propose(views: Sequence[View], settings: Settings, map_: Map = map) -> list[Classifier]:
    """What the pictures have in common, the best first, whatever their guidance says."""
    return _Group(views, settings, map_).candidates()


class _Group:
    def __init__(self, views: Sequence[View], settings: Settings, map_: Map) -> None:
        self.views, self.settings, self.map = views, settings, map_
        self.evidence = gather_evidence(views, settings, map_)
        self.trainer = Trainer(views, settings, map_)

    def scores(self, classifier: Classifier) -> list[Array]:
        return list(self.map(classifier.scores, self.views))

    def masks(self, classifier: Classifier) -> list[Mask]:
        return [score > 0 for score in self.scores(classifier)]

    def candidates(self) -> list[Classifier]:
        if self.evidence.strength() < self.settings.least_shared:
            return []
        whole = self._grow(self.evidence)
        found = self._divide(whole, depth=2)
        rest = self.evidence.without([belief_in(s + 0.3) for s in self.scores(whole)])
        if rest.strength() > max(self.settings.least_shared, 0.7 * self.evidence.strength()):
            found.append(self._grow(rest))
        return found

    def _grow(self, evidence: Evidence) -> Classifier:
        """Fit to the seeds, then to the classifier's own answers, which completes the object."""
        settings = self.settings
        doubts = [np.clip(2 * common, -1, 0) for common in evidence.commonness(settings)]
        beliefs = evidence.seeds(settings)
        for _ in range(settings.rounds):
            # Where nothing is found, what stands out may be an odd view of the object.
            importance = [
                1 - settings.benefit_of_doubt * objectness * (belief.sum() < _FEW_PATCHES)
                for belief, objectness in zip(beliefs, evidence.objectness)
            ]
            classifier = self.trainer.fit(beliefs, importance)
            beliefs = [
                belief_in(score + settings.anchor * doubt)
                for score, doubt in zip(self.scores(classifier), doubts)
            ]
        return classifier

    def _divide(self, whole: Classifier, depth: int) -> list[Classifier]:
        """The whole and its distinct parts, in the order in which a user would want them."""
        parts = split(self.views, self.masks(whole), self.evidence) if depth else None
        if parts is None or not parts.distinct:
            return [whole]
        better, worse = map(self.trainer.fit, [parts.better.masks, parts.worse.masks])
        if not parts.separate:
            return [whole, better, worse]
        firsts, seconds = self._divide(better, depth - 1), self._divide(worse, depth - 1)
        return [firsts[0], seconds[0], *firsts[1:], *seconds[1:], whole]
