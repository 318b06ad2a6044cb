"""Vector quantisation by k-means, seeded so that equal input gives equal words."""

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.kernel import kernel

_CHUNK = 4096  # Keeps the table of distances in the processor's cache.


def learn_words(vectors: Array, count: int, *, samples: int = 3000, rounds: int = 5) -> Array:
    """Up to `count` cluster centres, from a random subset of the vectors."""
    subset = vectors[np.random.default_rng(0).integers(len(vectors), size=samples)]
    subset = subset.astype(np.float32)
    return _refine(subset, subset[:count].copy(), rounds)


def _refine(vectors: Array, words: Array, rounds: int, *, spherical: bool = False) -> Array:
    """Lloyd's iterations. A word that loses all its vectors stays where it is."""
    for _ in range(rounds):
        members = (nearest_words(vectors, words) == np.arange(len(words))[:, None]).astype("f4")
        sizes, sums = members.sum(1, keepdims=True), members @ vectors
        words = np.where(sizes > 0, unit(sums) if spherical else sums / np.maximum(sizes, 1), words)
    return words


def nearest_words(vectors: Array, words: Array) -> Array:
    """The index of the nearest word for each vector along the last axis."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    halves = (words * words).sum(1, keepdims=True) / 2
    nearest = np.empty(len(flat), np.int32)
    for start in range(0, len(flat), _CHUNK):
        closeness = words @ flat[start : start + _CHUNK].T
        closeness -= halves
        nearest[start : start + _CHUNK] = best_rows(closeness)
    return nearest.reshape(vectors.shape[:-1])


@kernel
def best_rows(table: Array) -> Array:
    """`table.argmax(0)`, which NumPy is slow at."""
    rows, columns = table.shape
    best, highest = np.zeros(columns, np.int32), table[0].copy()
    for row in range(rows):
        for column in range(columns):
            higher = table[row, column] > highest[column]
            highest[column] = table[row, column] if higher else highest[column]
            best[column] = row if higher else best[column]
    return best


def cluster(vectors: Array, count: int) -> Array:
    """k-means from the farthest points, so that a small, distinct object gets words of its own."""
    vectors = unit(vectors)
    chosen, likeness = [], vectors @ vectors.mean(0)
    for _ in range(min(count, len(vectors))):
        chosen.append(likeness.argmin())
        likeness = np.maximum(likeness, vectors @ vectors[chosen[-1]])
    words = _refine(vectors, vectors[chosen], 3, spherical=True)
    return np.unique(nearest_words(vectors, words), return_inverse=True)[1]
