"""A picture in about 18 kB: a few vectors for the first stage, and words for the second."""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.kmeans import cluster
from coseg.objects.view import View
from coseg.search.settings import REGIONS, WORDS


@dataclass(frozen=True)
class Words:
    """Groups of similar patches, each with its mean features and colour histogram."""

    labels: Array
    """(rows, columns): each patch's word."""
    deep: Array
    colours: Array
    weights: Array
    """How much each word is of the picture's subject. They sum to 1."""

    @classmethod
    def of(cls, view: View, subject: Array) -> Words:
        labels = cluster(view.smooth(view.deep), WORDS)
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        return cls(
            labels.reshape(view.shape).astype(np.uint8),
            unit(members @ view.deep),
            unit(np.sqrt(members @ view.colours)),
            members @ (subject / subject.sum()).astype(np.float32),
        )

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels.ravel(), minlength=len(self.deep))


@dataclass(frozen=True)
class Description:
    regions: Array
    """(REGIONS, width) unit vectors. The first is of the whole picture."""
    words: Words

    @classmethod
    def of(cls, view: View) -> Description:
        subject = np.sqrt(view.attention)
        words = Words.of(view, subject)
        parts = _merge(words.deep * words.weights[:, None], REGIONS - 1)
        regions = np.vstack([unit(subject @ view.deep), parts])
        return cls(np.resize(regions, (REGIONS, regions.shape[1])), words)


def _merge(sums: Array, count: int) -> Array:
    """Join the two most alike, whatever their sizes, until `count` are left."""
    while len(sums) > count:
        likeness = np.triu(unit(sums) @ unit(sums).T + 2, 1)
        first, second = np.unravel_index(likeness.argmax(), likeness.shape)
        sums = np.vstack([np.delete(sums, [first, second], axis=0), sums[first] + sums[second]])
    return unit(sums)
