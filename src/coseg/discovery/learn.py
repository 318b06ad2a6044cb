"""From a sample of the group to the things that it has in common, the best first."""

from collections.abc import Sequence

import numpy as np

from coseg.arrays import Array, Mask, sigmoid
from coseg.discovery.evidence import Evidence, gather_evidence
from coseg.discovery.hints import guess_from_hints, read_hints
from coseg.discovery.lookalikes import colour_signature
from coseg.discovery.model import Classifier, Thing, Trainer
from coseg.discovery.parts import split
from coseg.discovery.settings import Settings
from coseg.discovery.view import View
from coseg.guidance import Map
from coseg.metrics import jaccard

_SHARPNESS = 8
_MOST_THINGS = 4


def learn(
    views: Sequence[View], settings: Settings, map_: Map = map, preferred: Classifier | None = None
) -> list[Thing]:
    """The common object, then the runners-up. The list is empty if nothing is shared.

    `preferred` is an object that the user chose before. Guidance then only refines it.
    """
    group = _Group(views, settings, map_)
    candidates = [*filter(None, [preferred]), *group.candidates()]
    if any(view.picture.guidance.given for view in views):
        candidates = group.guided(candidates[:1] if preferred else candidates) + candidates
    return [
        Thing(classifier, colour_signature(views, group.scores(classifier)))
        for classifier in group.different(candidates)[:_MOST_THINGS]
    ]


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
        rest = self.evidence.without([sigmoid(_SHARPNESS * (s + 0.3)) for s in self.scores(whole)])
        if rest.strength() > max(self.settings.least_shared, 0.7 * self.evidence.strength()):
            found.append(self._grow(rest))
        return found

    def guided(self, candidates: list[Classifier]) -> list[Classifier]:
        """The object that the guidance means, if any, grown from the candidate that fits best."""
        views, settings = self.views, self.settings
        hints = [read_hints(view) for view in views]
        pointing = [i for i, view in enumerate(views) if view.picture.guidance.points_at_object]
        guesses = {i: guess_from_hints(views[i], hints[i], settings) for i in pointing}
        if not (guesses or candidates):
            return []

        def agreement(classifier: Classifier) -> float:
            overlaps = [jaccard(classifier.scores(views[i]) > 0, guesses[i] > 0.5) for i in guesses]
            return float(np.mean(overlaps or [1]))

        start = max(candidates, key=agreement, default=None)
        if start is None or (guesses and len(views) == 1) or agreement(start) < 0.3:
            start = Trainer([views[i] for i in guesses], settings).fit(list(guesses.values()))

        known = sum(hint.known.sum() for hint in hints)
        boost = np.clip(settings.guided_share * sum(map(len, views)) / max(known, 1), 1, 30)
        importance = [np.where(hint.known, boost, 1) for hint in hints]
        classifier = start
        for _ in range(settings.guided_rounds):
            beliefs = [sigmoid(_SHARPNESS * score) for score in self.scores(classifier)]
            beliefs = [hint.applied_to(belief) for hint, belief in zip(hints, beliefs)]
            classifier = self.trainer.fit(beliefs, importance)
        return [classifier]

    def different(self, candidates: list[Classifier]) -> list[Classifier]:
        """Leave out the runners-up that are rare, or much the same as an earlier candidate."""
        kept: list[Classifier] = []
        seen: list[Mask] = []
        for candidate in candidates:
            masks = self.masks(candidate)
            joined = np.concatenate(masks)
            common = np.mean([mask.any() for mask in masks]) > 0.5
            if not kept or (common and all(jaccard(joined, other) < 0.8 for other in seen)):
                kept.append(candidate)
                seen.append(joined)
        return kept

    def _grow(self, evidence: Evidence) -> Classifier:
        """Fit to the seeds, then to the classifier's own answers, which completes the object."""
        settings = self.settings
        doubts = [np.clip(2 * common, -1, 0) for common in evidence.commonness(settings)]
        classifier = self.trainer.fit(evidence.seeds(settings))
        for _ in range(settings.rounds - 1):
            beliefs = [
                sigmoid(_SHARPNESS * (score + settings.anchor * doubt))
                for score, doubt in zip(self.scores(classifier), doubts)
            ]
            classifier = self.trainer.fit(beliefs)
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
