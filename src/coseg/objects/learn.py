"""From a sample of the group to the things that it has in common, the best first."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.guidance import Map
from coseg.core.metrics import jaccard
from coseg.objects.evidence import Evidence, gather_evidence
from coseg.objects.guided import learn_guided
from coseg.objects.lookalikes import Livery
from coseg.objects.model import Classifier, Thing, Trainer, belief_in
from coseg.objects.parts import split
from coseg.objects.settings import Settings
from coseg.objects.view import View

_MOST_THINGS = 4
_FEW_PATCHES = 8


def propose(views: Sequence[View], settings: Settings, map_: Map = map) -> list[Classifier]:
    """What the pictures have in common, the best first, whatever their guidance says."""
    return _Group(views, settings, map_).candidates()


def learn(
    views: Sequence[View],
    proposals: Sequence[Classifier],
    settings: Settings,
    map_: Map = map,
    preferred: Classifier | None = None,
) -> list[Thing]:
    """The object that is meant, then the runners-up. The list is empty if nothing is shared.

    `preferred` is an object that the user chose before. Guidance then only refines it.
    """
    nothing = [np.zeros(len(view), bool) for view in views]
    candidates = [(each, nothing) for each in [*filter(None, [preferred]), *proposals]]
    starts = [preferred] if preferred else proposals
    is_guided = any(view.picture.guidance.given for view in views)
    if is_guided and (guided := learn_guided(views, starts, settings, map_)):
        candidates.insert(0, guided)

    things: list[Thing] = []
    seen: list[Mask] = []
    for classifier, rejected in candidates:
        scores = list(map_(classifier.scores, views))
        patches = np.concatenate(scores) > 0
        is_common = np.mean([score.max() > 0 for score in scores]) > 0.5
        if not things or (is_common and all(jaccard(patches, other) < 0.8 for other in seen)):
            things.append(Thing(classifier, Livery.learn(views, scores, rejected, settings)))
            seen.append(patches)
    return things[:_MOST_THINGS]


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
