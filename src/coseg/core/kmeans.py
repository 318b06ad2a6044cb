"""Vector quantisation by k-means, seeded so that equal input gives equal words."""

import numpy as np

from coseg.core.arrays import Array, Mask, unit
from coseg.core.kernel import kernel

_CHUNK = 4096  # Keeps the table of distances in the processor's cache.
_RUN = 1024  # The same for the channels of so many colours.


def learn_words(
    vectors: Array, count: int, *, among: Mask | None = None, samples: int = 3000, rounds: int = 5
) -> Array:
    """Up to `count` cluster centres, from a random subset of the vectors along the last axis."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    places = np.arange(len(flat)) if among is None else np.flatnonzero(among)
    drawn = places[np.random.default_rng(0).integers(len(places), size=samples)]
    subset = flat.take(drawn, axis=0).astype(np.float32)
    return _refine(subset, subset[:count].copy(), rounds)


def _refine(vectors: Array, words: Array, rounds: int, *, spherical: bool = False) -> Array:
    """Lloyd's iterations. A word that loses all its vectors stays where it is."""
    vectors = np.require(vectors, np.float32, ["C", "W"])
    for _ in range(rounds):
        sums, sizes = _sums(vectors, nearest_words(vectors, words), len(words))
        words = np.where(sizes > 0, unit(sums) if spherical else sums / np.maximum(sizes, 1), words)
    return words


@kernel
def _sums(vectors: Array, word_of: Array, count: int) -> tuple[Array, Array]:
    """The sum of each word's vectors, and their number."""
    sums, sizes = np.zeros((count, vectors.shape[1]), np.float32), np.zeros((count, 1), np.float32)
    for index in range(len(vectors)):
        total, vector = sums[word_of[index]], vectors[index]
        sizes[word_of[index], 0] += 1
        for axis in range(len(vector)):
            total[axis] += vector[axis]
    return sums, sizes


def nearest_words(vectors: Array, words: Array) -> Array:
    """The index of the nearest word for each vector along the last axis."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    halves = (words * words).sum(1, keepdims=True) / 2
    nearest = np.empty(len(flat), np.int32)
    if flat.shape[1] == 3:
        table = np.hstack([words, halves], dtype=np.float32)
        _nearest_colours(np.require(flat, np.float32, ["C", "W"]), table, nearest)
    else:
        for start in range(0, len(flat), _CHUNK):
            closeness = words @ flat[start : start + _CHUNK].T
            closeness -= halves
            nearest[start : start + _CHUNK] = best_rows(closeness)
    return nearest.reshape(vectors.shape[:-1])


@kernel
def _nearest_colours(colours: Array, words: Array, nearest: Array) -> None:
    """With three channels, a table of all distances costs more to write than to compute.

    Each word is followed by half its squared length.
    """
    first, second = np.zeros(_RUN, np.float32), np.zeros(_RUN, np.float32)
    third, highest = np.zeros(_RUN, np.float32), np.zeros(_RUN, np.float32)
    best = np.zeros(_RUN, np.int32)
    for start in range(0, len(colours), _RUN):
        run = colours[start : start + _RUN]
        for at in range(len(run)):
            first[at], second[at], third[at] = run[at, 0], run[at, 1], run[at, 2]
            highest[at] = -np.inf
        for word in range(len(words)):
            a, b, c, half = words[word, 0], words[word, 1], words[word, 2], words[word, 3]
            for at in range(len(run)):
                closeness = a * first[at] + b * second[at] + c * third[at] - half
                higher = closeness > highest[at]
                highest[at] = closeness if higher else highest[at]
                best[at] = np.int32(word) if higher else best[at]
        for at in range(len(run)):
            nearest[start + at] = best[at]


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
