"""What recurs in a group: prototypes that one whole region of most pictures resembles.

Each is found by mean shift from a region that stands out. What stands out alone may be a decoy,
and what recurs alone may be sky, so a prototype's merit needs both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.colour import BINS
from coseg.networks.backbone import Backbone
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels
from coseg.objects.settings import NOISE_GRID, SHIFTS, STARTS, Settings, ramp

_FEWEST_VOTERS = 4  # Three others, so that their median is not their mean.


@dataclass(frozen=True)
class Space:
    """Where regions are compared: features without their position, beside colour."""

    position_axes: Array
    usual_colours: Array
    colour_weight: float
    settings: Settings

    def describe(self, regions: Regions) -> Array:
        return self.vectors(regions.deep, regions.colours)

    def vectors(self, deep: Array, colours: Array) -> Array:
        deep = unit(deep - deep @ self.position_axes.T @ self.position_axes)
        colours = self.colour_weight * unit(colours - self.usual_colours)
        return unit(np.concatenate([deep, colours], axis=-1))


@dataclass(frozen=True)
class Prototype:
    vector: Array
    usual: float
    """The median similarity of the pictures' matches with it."""
    alike: float
    """The mean similarity of those matches with each other."""
    merit: float
    wholeness: float
    """How much a region's wholeness counts in a match with it."""
    sameness: float
    """From 0 for a kind of thing to 1 for one very object, judged by its copies' colours."""
    area: float
    """The mean number of patches in the pictures' matches."""

    def labels(self, regions: Regions, similarity: Array, settings: Settings) -> Labels:
        """For the words of a picture, given its regions' similarities with the prototype."""
        merits = similarity + self.wholeness * regions.wholeness
        trust = ramp(
            similarity / max(self.usual, 1e-6),
            settings.trusted + settings.strictness * self.sameness,
        )
        inside, words = regions.blend(merits, settings.softness), slice(len(regions.sizes))
        for_it = inside * trust[merits.argmax()]
        # What stands out and resembles the prototype may be another copy, and is left unlabelled.
        against = (1 - inside) * (
            1 - (1 - settings.unlabelled) * (trust * regions.objectness)[words]
        )
        return Labels(for_it / (for_it + against + 1e-9), for_it + against)


Match = tuple[Prototype, Array]
"""A prototype, and the similarities of all regions to it."""


def position_axes(backbone: Backbone, count: int) -> Array:
    """The main directions in which the features of noise differ, which can only be by place."""
    side = backbone.side_for(NOISE_GRID)
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    features = backbone.describe(noise, NOISE_GRID**2).flat
    centred = features - features.mean(0)
    return unit(np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, :count].T @ centred)


class Matcher:
    """The regions of at least two pictures, as tables of (pictures, regions)."""

    def __init__(self, pictures: Sequence[Regions], space: Space) -> None:
        self._settings = space.settings
        self._prior = self._settings.wholeness * min(self._settings.few / len(pictures), 1)
        most = max(len(each.members) for each in pictures)

        def table(values: list[Array]) -> Array:
            """A picture with fewer regions repeats its last."""
            return np.array([each[np.minimum(range(most), len(each) - 1)] for each in values], "f4")

        self.vectors = table([space.describe(each) for each in pictures])
        self._wholeness = table([each.wholeness for each in pictures])
        self._quality = table([each.quality for each in pictures])
        self._areas = table([each.members @ each.sizes for each in pictures])
        self._within = self.vectors @ self.vectors.transpose(0, 2, 1)

    @property
    def chance(self) -> float:
        """How similar unrelated regions are."""
        vectors = self.vectors[:8]
        pairs = vectors @ np.roll(vectors, 1, 0).transpose(0, 2, 1)
        return float(np.quantile(pairs, self._settings.unrelated))

    def discover(self) -> list[Match]:
        """The best first."""
        count = len(self.vectors)
        best = np.argsort(-self._quality, axis=1, kind="stable")[:, : max(STARTS // count, 3)]
        starts = self.vectors[np.arange(count)[:, None], best].reshape(-1, self.vectors.shape[2])
        found = self._shift(starts, self._prior, np.ones(count, bool))
        return sorted(found, key=lambda pair: -pair[0].merit)

    def follow(self, start: Array, voters: Array) -> Match:
        """The prototype for something that the user pointed at, found in the `voters` alone.

        The user has shown its extent, so wholeness counts for half.
        """
        return self._shift(start[None], self._prior / 2, voters, anchor=self._settings.anchor)[0]

    def rematched(self, prototype: Prototype, similarity: Array) -> Match:
        """The match with most of the pictures' matches, in place of that with their mean.

        The mean has a little of each bike that came with a person, and so would keep every one.
        """
        each, prior = np.arange(len(self.vectors)), prototype.wholeness * self._wholeness
        best = (similarity + prior).argmax(1)
        matched = similarity[each, best]
        voters = matched >= np.quantile(matched, self._settings.may_lack)
        if voters.sum() < _FEWEST_VOTERS:
            return prototype, similarity
        pairs = self.vectors @ self.vectors[each, best].T
        medians = np.array([np.median(pairs[n][:, voters & (each != n)], axis=1) for n in each])
        medians *= prototype.usual / max(np.median(medians[each, best]), 1e-6)
        # Pictures beyond the sample are matched with the vector, which must lose the bikes too.
        vector = unit(self.vectors[each, (medians + prior).argmax(1)][voters].sum(0))
        return replace(prototype, vector=vector), medians

    def _shift(
        self, starts: Array, wholeness: float, voters: Array, anchor: float = 0
    ) -> list[Match]:
        count, regions, width = self.vectors.shape
        each, flat = np.arange(count), self.vectors.reshape(-1, width)
        votes = int(voters.sum()) - int(self._settings.may_lack * voters.sum())

        def matches(similarity: Array) -> tuple[Array, Array]:
            best = (similarity + wholeness * self._wholeness).argmax(2)
            return best, np.take_along_axis(similarity, best[..., None], 2)[..., 0]

        similarity = (starts @ flat.T).reshape(-1, count, regions)
        for _ in range(SHIFTS):
            best, matched = matches(similarity)
            ranks = np.argsort(np.argsort(np.where(voters, -matched, np.inf), axis=1), axis=1)
            chosen = np.where(ranks < votes, best, -1)
            # Starts that have met go on as one.
            _, distinct = np.unique(chosen, axis=0, return_index=True)
            starts, best, counted = (
                starts[distinct],
                best[distinct],
                (chosen[distinct] >= 0).astype("f4"),
            )
            sums = _sum_of(self.vectors, best, counted)
            vectors = sums + anchor * np.linalg.norm(sums, axis=1, keepdims=True) * starts
            # A picture is compared with the prototype of the others, or it would find itself.
            similarity = (vectors @ flat.T).reshape(-1, count, regions)
            own = np.take_along_axis(similarity, best[..., None], 2)[..., 0]
            squares = np.square(vectors).sum(1, keepdims=True) - counted * (2 * own - 1)
            similarity -= counted[..., None] * self._within[each, best]
            similarity /= np.sqrt(np.maximum(squares, 1e-6))[..., None]
        best, matched = matches(similarity)
        alike = np.maximum(
            _mean_similarity(sums, votes) if votes > 1 else matched[:, voters].max(1), 0
        )
        colours = unit(self.vectors[..., -BINS:])
        constancy = _mean_similarity(_sum_of(colours, best, counted), votes)
        merits = alike**2 * (self._quality[each, best] * counted).sum(1) / votes
        usual = np.median(matched[:, voters], axis=1)
        sameness = ramp(constancy, self._settings.constant_colour)
        areas, priors = self._areas[each, best].mean(1), np.full(len(usual), wholeness)
        numbers = np.column_stack([usual, alike, merits, priors, sameness, areas])
        return [
            (Prototype(unit(vector), *row), table)
            for vector, row, table in zip(vectors, numbers.tolist(), similarity)
        ]


def _sum_of(table: Array, best: Array, counted: Array) -> Array:
    """For each prototype, the sum over the counted pictures of their best regions' vectors."""
    sums = np.zeros((len(best), table.shape[2]), np.float32)
    for picture, vectors in enumerate(table):
        sums += counted[:, picture, None] * vectors[best[:, picture]]
    return sums


def _mean_similarity(sums: Array, count: int) -> Array:
    """Between any two of `count` unit vectors, given their sum."""
    return (np.square(sums).sum(1) - count) / max(count * (count - 1), 1)
