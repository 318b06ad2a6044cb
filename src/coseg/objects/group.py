"""A group of pictures, and how a hypothesis about its object is fitted. Guidance plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.workers import Map
from coseg.objects.discovery import Matcher, Prototype, Space
from coseg.objects.likeness import Likeness
from coseg.objects.model import Classifier
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels, Moments, balanced, fit_views, object_share, rows_of, total
from coseg.objects.settings import Settings
from coseg.objects.sharpen import outlined
from coseg.objects.view import View


@dataclass(frozen=True, eq=False)
class Hypothesis:
    moments: Moments
    classifier: Classifier
    scores: list[Array]
    """For each view of the group."""
    merit: float
    prototype: Prototype | None = None
    share: float = 0.5
    """Of the group's patches that it covers."""
    blunt: Sequence[Labels] = ()
    """The labels on words that it was fitted to, until it is sharpened."""
    rest: Moments | None = None
    """The part of the moments that comes from pictures beyond the group."""

    @property
    def patches(self) -> Mask:
        return np.concatenate(self.scores) > 0


class Group:
    def __init__(self, views: Sequence[View], axes: Array, settings: Settings, map_: Map) -> None:
        self.views, self.settings = _without_near_copies(views, settings), settings
        self.regions = list(map_(lambda view: Regions.of(view, settings), self.views))
        self._within = total(map_(self._scatter_within_words, range(len(self.views))))
        colours = np.mean([np.sqrt(view.colours).mean(0) for view in self.views], axis=0)
        # Among few pictures, deep features alone find chance matches.
        weight = min(len(self.views), settings.many) ** -0.5
        self.space = Space(axes, colours, weight, settings)
        self.matcher = Matcher(self.regions, self.space) if len(self.views) > 1 else None
        self._sharp = WeakKeyDictionary[Hypothesis, Hypothesis]()

    def labels(self, prototype: Prototype, similarity: Array) -> list[Labels]:
        return [
            prototype.labels(regions, row[: len(regions.members)], self.settings)
            for regions, row in zip(self.regions, similarity)
        ]

    def fit(
        self, labels: Sequence[Labels], merit: float, prototype: Prototype | None = None
    ) -> Hypothesis:
        """`labels` are on the words of each view: nearly the patches' fit, for far less work."""
        counted = [regions.counted(each) for regions, each in zip(self.regions, labels)]
        share = object_share(counted)
        targets, weights = map(np.concatenate, zip(*(balanced(each, share) for each in counted)))
        between = Moments.of(np.concatenate([each.rows for each in self.regions]), targets, weights)
        moments = between + self._within * (between.mass / sum(map(len, self.views)))
        return replace(self.solved(moments, merit), prototype=prototype, share=share, blunt=labels)

    def solved(self, moments: Moments, merit: float) -> Hypothesis:
        classifier = moments.solve(self.settings)
        return Hypothesis(moments, classifier, [*map(classifier.scores, self.views)], merit)

    def sharpened(self, rough: Hypothesis, map_: Map) -> Hypothesis:
        """Fitted again, patch by patch, to its own outlines. Only what is shown is worth that."""
        if not (rough.blunt and self.matcher):
            return rough
        if rough not in self._sharp:
            likeness = Likeness.learn(self.views, rough.scores, self.settings)

            def labelled(number: int) -> Labels:
                view, regions = self.views[number], self.regions[number]
                scores = likeness.checked(rough.scores[number], view, self.settings)
                return outlined(view, scores, regions.spread(rough.blunt[number]), self.settings)

            labels = list(map_(labelled, range(len(self.views))))
            moments = fit_views(self.views, labels, self.settings, map_)
            moments = moments + rough.rest if rough.rest else moments
            self._sharp[rough] = self.solved(moments, rough.merit)
        return self._sharp[rough]

    def _scatter_within_words(self, number: int) -> Moments:
        """That of the patches about their words' means. All hypotheses share it."""
        regions = self.regions[number]
        rows = rows_of(self.views[number], self.settings) - regions.rows[regions.word_of]
        return Moments.of(rows, np.zeros(len(rows)), np.ones(len(rows)))


def _without_near_copies(views: Sequence[View], settings: Settings) -> list[View]:
    """A picture that was saved twice would be its own best match. Frames of a clip all stay."""
    kept: list[View] = []
    for view in views:
        is_copy = not view.picture.is_frame and any(
            other.shape == view.shape
            and np.vdot(other.deep, view.deep) > settings.near_copy * len(view)
            for other in kept
        )
        kept += [] if is_copy else [view]
    return kept
