"""The first stage: the query against every region of every picture, exactly, in 8-bit sums."""

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.kernel import kernel
from coseg.core.workers import Map

LEVELS = 127 / 0.35
"""Steps per unit. Components of unit vectors beyond 0.35 are very rare."""
_CHUNK = 8192
_POOL = 300


def quantised(vectors: Array) -> Array:
    return np.clip(np.rint(vectors * LEVELS), -127, 127).astype(np.int8)


def shortlist(
    regions: Array,
    live: Array,
    query: Array,
    discounts: Array,
    count: int,
    neighbours: int,
    map_: Map = map,
) -> tuple[Array, Array]:
    """The best `count` of the `live` rows of (pictures, regions, width), and their scores."""
    levels = quantised(query).astype(np.int16)

    def scan(start: int) -> Array:
        return _best_regions(regions[start : start + _CHUNK], levels, discounts * LEVELS**2)

    scores = np.concatenate([*map_(scan, range(0, len(regions), _CHUNK))])[live]
    least = np.partition(scores, place := max(len(live) - max(count, _POOL), 0))[place]
    pool = live[scores >= least][: 4 * max(count, _POOL)]
    vectors = unit(regions[pool].astype(np.float32))

    table = vectors @ query - discounts
    best = vectors[np.arange(len(pool)), table.argmax(1)]
    scores = _among_neighbours(query, best, neighbours) - discounts[table.argmax(1)]
    order = np.argsort(-scores, kind="stable")[:count]
    return pool[order], scores[order]


def _among_neighbours(query: Array, results: Array, neighbours: int) -> Array:
    """Likeness to the query once each vector is joined by its closest, which show other sides."""
    vectors = np.vstack([query, results])
    likeness = np.maximum(vectors @ vectors.T, 0)
    least = np.sort(likeness, axis=1)[:, -min(neighbours + 1, len(vectors)), None]
    wider = unit((likeness**3 * (likeness >= least)) @ vectors)
    return wider[1:] @ wider[0]


@kernel
def _best_regions(regions: Array, query: Array, discounts: Array) -> Array:
    pictures, count, width = regions.shape
    scores = np.full(pictures, -np.inf)
    for picture in range(pictures):
        for region in range(count):
            vector, total = regions[picture, region], np.int32(0)
            for index in range(width):
                total = np.int32(total + np.int32(vector[index]) * np.int32(query[index]))
            scores[picture] = max(scores[picture], total - discounts[region])
    return scores
