"""A group of pictures, and how a hypothesis about its object is fitted. Guidance plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.workers import Map
from coseg.objects.discovery import Matcher, Prototype, Space
from coseg.objects.model import Classifier
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels, Moments, balanced, object_share, rows_of, total
from coseg.objects.settings import Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Hypothesis:
    moments: Moments
    classifier: Classifier
    scores: list[Array]
    """For each view of the group."""
    merit: float
    prototype: Prototype | None = None
    share: float = 0.5
    """Of the group's patches that it covers."""

    @property
    def patches(self) -> Mask:
        return np.concatenate(self.scores) > 0


class Group:
    def __init__(self, views: Sequence[View], axes: Array, settings: Settings, map_: Map) -> None:
        self.views, self.settings = _without_near_copies(views, settings), settings
        self.regions = list(map_(lambda view: Regions.of(view, settings), self.views))
        self._within = within_words(self.views, self.regions, settings, map_)
        colours = np.mean([np.sqrt(view.colours).mean(0) for view in self.views], axis=0)
        weight = settings.match_colour / min(len(self.views), settings.many) ** 0.5
        self.space = Space(axes, colours, weight, settings)
        self.matcher = Matcher(self.regions, self.space) if len(self.views) > 1 else None

    def labels(self, prototype: Prototype, similarity: Array) -> list[Labels]:
        return [
            prototype.labels(regions, row[: len(regions.members)], self.settings)
            for regions, row in zip(self.regions, similarity)
        ]

    def fit(
        self, labels: Sequence[Labels], merit: float, prototype: Prototype | None = None
    ) -> Hypothesis:
        """`labels` are on the words of each view."""
        counted = [regions.counted(each) for regions, each in zip(self.regions, labels)]
        share = object_share(counted)
        moments = word_moments(self.regions, counted, share, self._within)
        return self.solved(moments, merit, prototype, share)

    def solved(
        self, moments: Moments, merit: float, prototype: Prototype | None = None, share: float = 0.5
    ) -> Hypothesis:
        classifier = moments.solve(self.settings)
        scores = [classifier.scores(view) for view in self.views]
        return Hypothesis(moments, classifier, scores, merit, prototype, share)


def within_words(
    views: Sequence[View], regions: Sequence[Regions], settings: Settings, map_: Map = map
) -> Moments:
    """The scatter of the patches about their words' means. All hypotheses share it."""

    def scatter(pair: tuple[View, Regions]) -> Moments:
        rows = rows_of(pair[0], settings) - pair[1].rows[pair[1].word_of]
        return Moments.of(rows, np.zeros(len(rows)), np.ones(len(rows)))

    return total(map_(scatter, zip(views, regions)))


def word_moments(
    regions: Sequence[Regions], labels: Sequence[Labels], share: float, within: Moments
) -> Moments:
    """Nearly the moments of the patches, for a twentieth of the work."""
    targets, weights = map(np.concatenate, zip(*(balanced(each, share) for each in labels)))
    between = Moments.of(np.concatenate([each.rows for each in regions]), targets, weights)
    return between + within * (between.mass / sum(each.sizes.sum() for each in regions))


def _without_near_copies(views: Sequence[View], settings: Settings) -> list[View]:
    """A picture that was saved twice would be its own best match. Frames of a clip all stay."""
    kept: list[View] = []
    for view in views:
        is_copy = view.picture.prior is None and any(
            other.shape == view.shape
            and np.vdot(other.deep, view.deep) > settings.near_copy * len(view)
            for other in kept
        )
        kept += [] if is_copy else [view]
    return kept
