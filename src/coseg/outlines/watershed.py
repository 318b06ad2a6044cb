"""Dividing a mask among the hills of a height map."""

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.kernel import kernel


def hills(heights: Array, mask: Mask, *, least_dip: float) -> Array:
    """A label image of the mask, from 1, with the highest hill first.

    Two hills stay apart if the pass between them lies `least_dip` below the lower summit.
    """
    padded = np.pad(heights.astype(np.float32), 1).ravel()
    inside = np.flatnonzero(np.pad(mask, 1))
    order = inside[np.argsort(-padded[inside], kind="stable")]
    labels = _flood(padded, order, mask.shape[1] + 2, least_dip)
    return labels.reshape(len(mask) + 2, -1)[1:-1, 1:-1]


@kernel
def _flood(heights: Array, order: Array, width: int, least_dip: float) -> Array:
    """From the top down. Hills are numbered as they appear, so a lower number is a higher one."""
    labels = np.zeros(len(heights), np.int32)
    parents, summits, count = np.arange(len(order) + 1), np.zeros(len(order) + 1), 0
    for pixel in order:
        own, steepest = 0, -np.inf
        for step in (-width, -1, 1, width):
            if labels[pixel + step] and heights[pixel + step] > steepest:
                own, steepest = labels[pixel + step], heights[pixel + step]
        if not own:
            own = count = count + 1
            summits[own] = heights[pixel]
        labels[pixel] = own
        for step in (-width, -1, 1, width):
            first, second = _root(parents, own), _root(parents, labels[pixel + step])
            if second and summits[max(first, second)] - heights[pixel] < least_dip:
                parents[max(first, second)] = min(first, second)
    for pixel in order:
        labels[pixel] = _root(parents, labels[pixel])
    return labels


@kernel
def _root(parents: Array, label: int) -> int:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label
