"""Two questions about every patch of a group: is it like an object, and do the others have it?

Either alone fails. What stands out may be a decoy, and what repeats may be sky.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, sigmoid, unit
from coseg.core.kmeans import best_rows
from coseg.core.resize import resize
from coseg.core.workers import Map
from coseg.objects.settings import Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Evidence:
    """Lists hold one flat array of patches for each view."""

    objectness: list[Array]
    """From 0 to 1."""
    match: list[Array]
    """How well the patch matches in the other views."""

    def strength(self) -> float:
        """How well the best object of a typical view matches in the others."""
        return float(np.median(self._best_matches()))

    def commonness(self, settings: Settings) -> list[Array]:
        """Above 0 where a patch matches nearly as well as the best object does."""
        strength = self.strength()
        chance = min(settings.chance, strength / 2)
        # An odd view of the object matches worse throughout, and is judged more kindly.
        bars = [(strength + max(best, 0.8 * strength)) / 2 for best in self._best_matches()]
        return [
            (match - chance) / max(bar - chance, 1e-3) - settings.common_share
            for match, bar in zip(self.match, bars)
        ]

    def seeds(self, settings: Settings) -> list[Array]:
        """A first belief, from 0 to 1, that each patch is the common object."""
        return [
            objectness * sigmoid(12.5 * common)
            for objectness, common in zip(self.objectness, self.commonness(settings))
        ]

    def without(self, beliefs: Sequence[Array]) -> "Evidence":
        """The evidence for other objects than this one."""
        return Evidence([a * (1 - b) for a, b in zip(self.objectness, beliefs)], self.match)

    def _best_matches(self) -> list[float]:
        return [
            float(np.sort(match * np.minimum(1, 2 * objectness))[-4:].mean())
            for match, objectness in zip(self.match, self.objectness)
        ]


@dataclass(frozen=True)
class _Matches:
    """For each patch of one view, the most similar in another."""

    view: int
    patches: Array
    similarity: Array


def gather_evidence(views: Sequence[View], settings: Settings, map_: Map = map) -> Evidence:
    own = list(map_(lambda view: objectness(view, settings), views))
    count = len(views)
    if count == 1:
        return Evidence(own, [np.ones(len(views[0]), np.float32)])

    vectors = [unit(view.vectors(settings.match_colour)) for view in views]
    steps = range(1, min(settings.partners // 2, count // 2) + 1)
    ring = {
        tuple(sorted((index, (index + step) % count))) for index in range(count) for step in steps
    }
    pairs = sorted(ring)

    def best_matches(pair: tuple[int, int]) -> list[_Matches]:
        table = vectors[pair[0]] @ vectors[pair[1]].T
        forth, back = table.argmax(1), best_rows(table)
        return [
            _Matches(pair[1], forth, table[np.arange(len(forth)), forth]),
            _Matches(pair[0], back, table[back, np.arange(len(back))]),
        ]

    matches: list[list[_Matches]] = [[] for _ in views]
    for pair, both_ways in zip(pairs, map_(best_matches, pairs)):
        for index, found in zip(pair, both_ways):
            matches[index].append(found)

    def quality(index: int) -> Array:
        view, similarities = views[index], np.sort([m.similarity for m in matches[index]], axis=0)
        low, high = np.multiply(settings.match_ranks, len(similarities))
        typical = view.smooth(similarities[int(low) : int(np.ceil(high))].mean(0))
        gap = view.smooth(similarities[-1]) - typical
        return typical - np.maximum(gap - settings.usual_gap, 0) / 2

    def shared_objectness(index: int) -> Array:
        theirs = [own[each.view][each.patches] for each in matches[index]]
        weights = np.exp(
            np.array([each.similarity for each in matches[index]]) / settings.temperature
        )
        shared = views[index].smooth(np.average(theirs, axis=0, weights=weights))
        return own[index] + settings.group_objectness * (shared - own[index])

    return Evidence(list(map_(shared_objectness, range(count))), list(map_(quality, range(count))))


def objectness(view: View, settings: Settings) -> Array:
    """From 0 to 1: what the class token attends to and the picture's rim does not resemble."""
    attention = view.smooth(np.sqrt(view.attention), 2)
    like_rim = view.smooth(view.rim, 3) / view.rim.mean()
    standing_out = attention * np.exp(-settings.border_penalty * np.minimum(like_rim, 2))
    if view.picture.prior is not None:
        prior = resize(view.picture.prior, view.shape).ravel()
        standing_out *= np.exp(settings.prior_objectness * view.smooth(prior))
    low, high = two_levels(standing_out)
    belief = sigmoid(8 * (standing_out - (low + high) / 2) / max(high - low, 1e-9))
    opaque = view.picture.guidance.opaque
    return belief if opaque is None else belief * (view.covered(opaque) > 0)


def two_levels(values: Array) -> tuple[float, float]:
    """The means of the two classes that Otsu's threshold separates."""
    sums = np.cumsum(np.sort(values), dtype=np.float64)
    below = np.arange(1, len(values))
    above = len(values) - below
    lows, highs = sums[:-1] / below, (sums[-1] - sums[:-1]) / above
    best = np.argmax(below * above * (highs - lows) ** 2)
    return float(lows[best]), float(highs[best])
