"""The second stage: cut out of a picture what it shares with the query, and judge by that alone."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from coseg.core.arrays import Array, Mask, unit
from coseg.graphcut.edges import FOUR
from coseg.graphcut.grid import GridCut
from coseg.objects.model import Classifier
from coseg.search.describe import Words
from coseg.search.settings import REGIONS, SearchSettings


class Query(Protocol):
    @property
    def vector(self) -> Array:
        """For the first stage."""

    @property
    def discounts(self) -> Array:
        """What a match with each of a picture's regions loses there."""

    def compare(self, words: Words) -> tuple[float, Mask]:
        """A score, about 1 for the same object, and the patches that it rests on."""


@dataclass(frozen=True)
class PictureQuery:
    words: Words
    is_pointed: bool
    """Whether the weights mark one object, and not just what draws attention."""
    vector: Array
    settings: SearchSettings

    @property
    def discounts(self) -> Array:
        return (np.arange(REGIONS) > 0) * (0 if self.is_pointed else self.settings.part_discount)

    def compare(self, words: Words) -> tuple[float, Mask]:
        """One less the distance between the two foregrounds' histograms of words.

        The pictures have words of their own, so each word is matched with its nearest in the other.
        """
        own, colour = self.words, self.settings.colour
        table = (own.deep @ words.deep.T + colour * own.colours @ words.colours.T) / (1 + colour)
        density = own.weights / own.sizes
        wanted = density >= (density.max() / 2 if self.is_pointed else np.median(density))
        match = table[wanted].max(0)
        gain = match - self.settings.least_shared * match.max()
        if self.is_pointed and not wanted.all():
            gain = np.minimum(gain, match - table[~wanted].max(0) + 0.1)
        mask = _coherent(gain[words.labels], self.settings)
        shared = np.bincount(words.labels[mask], minlength=len(match)) / words.sizes * words.weights
        found = own.weights @ table[:, shared > 0].max(1)
        return float(found + np.average(table.max(0), weights=shared)) / 2, mask


@dataclass(frozen=True)
class ObjectQuery:
    classifier: Classifier
    width: int
    settings: SearchSettings

    @property
    def vector(self) -> Array:
        return unit(self.classifier.weights[: self.width])

    @property
    def discounts(self) -> Array:
        return np.zeros(REGIONS)

    def compare(self, words: Words) -> tuple[float, Mask]:
        features = np.hstack([words.deep, words.colours])
        scores = (features @ self.classifier.weights + self.classifier.bias)[words.labels]
        mask = _coherent((scores - min(0, scores.max() - 0.2)) / 4, self.settings)
        return float(scores[mask].mean() + 1) / 2, mask


def _coherent(gain: Array, settings: SearchSettings) -> Mask:
    """The patches worth having, without specks. The best are always among them."""
    edges = dict.fromkeys(FOUR, np.full(gain.shape, settings.smoothness))
    mask = GridCut(edges).solve(-gain)
    return mask if mask.any() else gain == gain.max()
