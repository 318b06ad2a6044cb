"""A group of pictures, and the hypotheses about what it has in common. Guidance plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.objects.discovery import Matcher, Prototype, Space
from coseg.objects.extent import completed, is_part
from coseg.objects.model import Classifier
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels, Moments, balanced, object_share, rows_of, total
from coseg.objects.settings import Settings
from coseg.objects.view import View

MOST_OBJECTS = 4
_ENOUGH = 16
SAME_OBJECT = 0.5
"""Hypotheses whose patches overlap this much are one object."""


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
        weight = settings.match_colour / min(len(self.views), _ENOUGH) ** 0.5
        self.space = Space(axes, colours, weight, settings)
        self.matcher = Matcher(self.regions, self.space) if len(self.views) > 1 else None

    def propose(self) -> list[Hypothesis]:
        """The best first. There are none if the pictures share nothing."""
        settings = self.settings
        if self.matcher is None:
            (view,), (regions,) = self.views, self.regions
            if (view.picture.rgb == view.picture.rgb[0, 0]).all():
                return []
            belief = regions.blend(standing_out(regions), settings.softness)
            return [self.fit([Labels(belief, np.ones_like(belief))], 1.0)]
        found, chance = self.matcher.discover(), self.matcher.chance
        best = found[0][0]
        always, by_luck = settings.least_shared
        if best.alike < chance + (always + by_luck / len(self.views)) * (1 - chance):
            return []
        found = [pair for pair in found if pair[0].merit >= settings.runner_up * best.merit]
        rival = self._very_object(found)
        found.insert(0, found.pop(rival or self._whole(found)))
        kept: list[Hypothesis] = []
        seen: list[Mask] = []
        for prototype, similarity in found:
            labels = self.labels(prototype, similarity)
            patches = np.concatenate(self._masks(labels))
            if len(kept) < MOST_OBJECTS and all(jaccard(patches, p) < SAME_OBJECT for p in seen):
                seen.append(patches)
                if not (kept or rival):
                    vectors = self.matcher.vectors
                    labels = completed(labels, self.views, self.regions, vectors, settings)
                new = self.fit(labels, prototype.merit if kept else best.merit, prototype)
                kept += [new] * all(jaccard(new.patches, old.patches) < SAME_OBJECT for old in kept)

        def is_piece(part: Hypothesis) -> bool:
            held = [(part.patches & each.patches).sum() for each in kept[1:] if each is not part]
            return max(held, default=0) > (1 - settings.may_lack) * part.patches.sum()

        # The cup is offered before the coffee in it.
        return [kept[0], *sorted(kept[1:], key=is_piece)]

    def _very_object(self, found: Sequence[tuple[Prototype, Array]]) -> int:
        """One toy in every picture says more than some animal in each. A face is no such toy."""
        best, first = found[0][0], self._masks(self.labels(*found[0]))
        rivals = (
            number
            for number, pair in enumerate(found)
            if 2 * (pair[0].sameness - best.sameness) > 1
            and 2 * pair[0].merit > best.merit
            and not is_part(self._masks(self.labels(*pair)), first, self.views, self.settings)
        )
        return max(rivals, key=lambda n: found[n][0].merit * found[n][0].sameness, default=0)

    def _whole(self, found: Sequence[tuple[Prototype, Array]]) -> int:
        """The parts of one very object recur as exactly as all of it does. The largest leads."""
        best, most = found[0][0], 1 - self.settings.may_lack
        wholes = [
            (each.area, number)
            for number, (each, _) in enumerate(found)
            if each.sameness >= most and each.merit >= most * best.merit
        ]
        area, number = max(wholes, default=(0, 0))
        # In a mere pair, things may well adjoin by chance.
        if most * area <= best.area or len(self.views) == 2:
            return 0
        part, whole = (self._masks(self.labels(*found[n])) for n in (0, number))
        return number if is_part(part, whole, self.views, self.settings) else 0

    def _masks(self, labels: Sequence[Labels]) -> list[Mask]:
        return [each.inside[regions.word_of] for each, regions in zip(labels, self.regions)]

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


def standing_out(regions: Regions) -> Array:
    """How well each region serves as the subject of a picture that stands alone."""
    words = regions.objectness[: len(regions.sizes)] * regions.sizes
    inside, areas = regions.members @ words, regions.members @ regions.sizes
    return regions.isolation * inside / (areas + words.sum() - inside + 1e-6)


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
