"""Is what a group shares one object, or two things that happen to come together?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask, unit
from coseg.core.kmeans import refine_words
from coseg.objects.evidence import Evidence
from coseg.objects.view import View

_LEAST_PATCHES = 3


@dataclass(frozen=True)
class Part:
    masks: list[Mask]
    """Its patches in each view."""
    presence: float
    """The share of views that hold it."""
    objectness: float
    match: float

    @property
    def merit(self) -> float:
        return self.presence * self.objectness * self.match**2


@dataclass(frozen=True)
class Split:
    better: Part
    worse: Part
    likeness: float
    """Between the two parts' features, within one picture."""
    contact: float
    """How often they touch."""
    enclosure: float
    """How much of one part's outline borders on the other, as a label's does on its can."""

    @property
    def distinct(self) -> bool:
        """Whether a user might want either part alone. Parts of one body are more alike."""
        return self.likeness < 0.66

    @property
    def separate(self) -> bool:
        """Whether the better part alone is the object."""
        better, worse = self.better, self.worse
        unrelated = self.likeness < 0.28 or (self.likeness < 0.45 and self.contact < 0.6)
        occasional = self.likeness < 0.5 and worse.presence < 0.6 * better.presence
        # Smoke, a fence or a floor stands out less than the object, yet repeats more exactly.
        scenery = worse.objectness < 0.75 * better.objectness and worse.match > better.match
        # A plate or a stand hardly stands out at all.
        prop = worse.objectness < 0.6 * better.objectness
        apart = unrelated and self.enclosure < 0.7
        suffices = self.distinct and better.presence > 0.75
        return apart or occasional or (suffices and (scenery or prop))


def split(views: Sequence[View], masks: Sequence[Mask], evidence: Evidence) -> Split | None:
    """The best division of some patches into two kinds that occur side by side, if any do."""
    held = [index for index, mask in enumerate(masks) if mask.sum() >= 2 * _LEAST_PATCHES]
    if not held:
        return None
    features = [unit(view.transitions[mask] @ view.deep) for view, mask in zip(views, masks)]
    direction = _dividing_direction([features[index] for index in held])
    first = [mask.copy() for mask in masks]
    for mask, vectors in zip(first, features):
        mask[mask.nonzero()] = vectors @ direction > 0
    second = [mask & ~taken for mask, taken in zip(masks, first)]
    both = [i for i in held if min(first[i].sum(), second[i].sum()) >= _LEAST_PATCHES]
    if len(both) < max(1, len(held) / 4):
        return None

    def describe(part: list[Mask]) -> Part:
        return Part(
            masks=part,
            presence=float(np.mean([mask.sum() >= _LEAST_PATCHES for mask in part])),
            objectness=float(np.mean([evidence.objectness[i][part[i]].mean() for i in both])),
            match=float(np.mean([evidence.match[i][part[i]].mean() for i in both])),
        )

    def centre(index: int, part: list[Mask]) -> Array:
        return unit(views[index].deep[part[index]].mean(0))

    worse, better = sorted([describe(first), describe(second)], key=lambda part: part.merit)
    likeness = np.median([centre(i, first) @ centre(i, second) for i in both])
    borders = [
        max(_border(views[i], first[i], second[i]), _border(views[i], second[i], first[i]))
        for i in both
    ]
    contact = np.mean(np.greater(borders, 0))
    return Split(better, worse, float(likeness), float(contact), float(np.median(borders)))


def _dividing_direction(groups: Sequence[Array]) -> Array:
    """Two-means, started from the main axis within pictures so as not to divide by pose."""
    centred = [vectors - vectors.mean(0) for vectors in groups]
    scatter = sum(vectors.T @ vectors / len(vectors) for vectors in centred)
    side = np.concatenate(centred) @ np.linalg.eigh(scatter)[1][:, -1] > 0
    vectors = np.concatenate(groups)
    weights = np.concatenate([np.full(len(group), 1 / len(group), np.float32) for group in groups])
    start = unit(np.array([weights * side, weights * ~side]) @ vectors)
    first, second = refine_words(vectors, start, 4, weights=weights, spherical=True)
    return first - second


def _border(view: View, first: Mask, second: Mask) -> float:
    """The share of the patches around the first part that belong to the second."""
    return float(second[view.around(first) & ~first].mean())
