"""A picture as a tree of regions, from groups of similar patches up to whole objects."""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, two_levels, unit
from coseg.core.kmeans import cluster
from coseg.core.resize import resize
from coseg.objects.model import belief_in
from coseg.objects.ridge import Labels, rows_of
from coseg.objects.settings import NEGLIGIBLE, Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Regions:
    """The first regions are the words themselves. Each later one is the union of two."""

    word_of: Array
    """For each patch."""
    members: Array
    """(regions, words): 1 where a region holds a word."""
    sizes: Array
    """The number of patches in each word."""
    rows: Array
    """Each word's mean, as the classifier sees it."""
    deep: Array
    colours: Array
    """Each region's mean features, and the roots of its colour histogram."""
    isolation: Array
    """From 0 to 1: how little a region resembles the rest. A head's is lower than its animal's."""
    objectness: Array
    surround: Array
    """The objectness of the patches that border on each region."""

    @classmethod
    def of(cls, view: View, settings: Settings) -> Regions:
        word_of = cluster(view.smooth(view.deep), settings.words)
        words = (word_of == np.arange(word_of.max() + 1)[:, None]).astype(np.float32)
        sizes = words.sum(1)
        # At twice the temperature, so that the parts of an object are linked too.
        links = words @ np.sqrt(view.affinity) @ words.T
        members = _merged(links, sizes)
        volume, areas = members @ links.sum(1), members @ sizes
        cut = volume - ((members @ links) * members).sum(1)
        # One less the normalised cut of Shi and Malik.
        isolation = 1 - cut / volume - cut / np.maximum(links.sum() - volume, 1e-6)
        salience = words @ objectness(view, settings) / sizes
        borders = (members @ _contacts(word_of.reshape(view.shape), len(sizes))) * (1 - members)
        return cls(
            word_of,
            members,
            sizes,
            rows=words @ rows_of(view, settings) / sizes[:, None],
            deep=unit(members @ (words @ view.deep)),
            colours=np.sqrt(members @ (words @ view.colours) / areas[:, None]),
            isolation=np.clip(isolation, 0, 1),
            objectness=members @ (salience * sizes) / areas,
            surround=borders @ salience / np.maximum(borders.sum(1), 1),
        )

    @property
    def wholeness(self) -> Array:
        """How much each region looks like one whole object."""
        return self.isolation**2 * self.objectness

    @property
    def quality(self) -> Array:
        """How worthwhile each region is as an answer. A wheel does not stand out from its car."""
        return self.isolation * np.sqrt(
            self.objectness * np.sqrt(np.maximum(1 - self.surround, NEGLIGIBLE))
        )

    def blend(self, merits: Array, softness: float) -> Array:
        """For each word, its share in the regions that have the highest merits."""
        weights = np.exp((merits - merits.max()) / softness)
        return weights @ self.members / weights.sum()

    def per_word(self, values: Array) -> Array:
        """The means of values on patches."""
        return np.bincount(self.word_of, values) / self.sizes

    def spread(self, labels: Labels) -> Labels:
        """Labels on words, as labels on their patches."""
        return Labels(labels.belief[self.word_of], labels.weight[self.word_of])

    def counted(self, labels: Labels) -> Labels:
        """Labels on words, weighted by their numbers of patches."""
        return Labels(labels.belief, labels.weight * self.sizes)


def objectness(view: View, settings: Settings) -> Array:
    """For each patch, from 0 to 1: whether the class token attends to patches like it."""
    salience = view.smooth(np.sqrt(view.attention), 2)
    if view.picture.prior is not None:
        prior = resize(view.picture.prior, view.shape).ravel()
        salience *= np.exp(settings.motion_weight * view.smooth(prior))
    low, high = two_levels(salience)
    belief = belief_in((salience - (low + high) / 2) / max(high - low, 1e-9))
    opaque = view.picture.guidance.opaque
    return belief if opaque is None else belief * (view.covered(opaque) > 0)


def _contacts(grid: Array, count: int) -> Array:
    """For every two words, the number of neighbouring patches between them."""
    first = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
    second = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
    table = np.bincount(first * count + second, minlength=count**2).reshape(count, count)
    return table + table.T


def _merged(links: Array, sizes: Array) -> Array:
    """Average linkage: join the two most closely linked regions until two are left."""
    current = np.eye(len(sizes), dtype=np.float32)
    regions, links, sizes = [*current.copy()], links.copy(), sizes.copy()
    is_open = np.triu(np.ones(links.shape, bool), 1)
    for _ in range(len(sizes) - 2):
        means = np.where(is_open, links / np.outer(sizes, sizes), -1)
        kept, joined = np.unravel_index(means.argmax(), means.shape)
        for table in (current, sizes, links, links.T):
            table[kept] += table[joined]
        is_open[joined] = is_open[:, joined] = False
        regions.append(current[kept].copy())
    return np.array(regions)
