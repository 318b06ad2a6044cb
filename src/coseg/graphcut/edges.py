"""Neighbourhoods, and the prices of cutting between neighbours."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.errors import UsageError
from coseg.core.resize import Window

Offset = tuple[int, int]
Edges = Mapping[Offset, Array]

FOUR = ((0, 1), (1, 0))
EIGHT = (*FOUR, (1, 1), (1, -1))


def overlap(shape: Shape, offset: Offset) -> tuple[Window, Window]:
    """The pixels whose neighbour at `offset` is in the image, and those neighbours."""

    def span(length: int, step: int) -> slice:
        return slice(max(0, -step), max(0, min(length, length - step)))

    (height, width), (dy, dx) = shape[:2], offset
    return (span(height, dy), span(width, dx)), (span(height, -dy), span(width, -dx))


def checked_edges(edges: Edges) -> dict[Offset, Array]:
    """The edges as float64 arrays of one shape, keyed by plain integer offsets."""
    weights = {}
    for offset, weight in edges.items():
        if np.shape(offset) != (2,) or np.any(np.mod(offset, 1)) or not any(offset):
            raise UsageError(f"An offset is two whole numbers (dy, dx), not both 0; got {offset}.")
        weights[int(offset[0]), int(offset[1])] = np.require(weight, np.float64, ["C", "W"])
    shapes = {weight.shape for weight in weights.values()}
    if len(shapes) != 1 or any(len(shape) != 2 or 0 in shape for shape in shapes):
        raise UsageError(
            "edges must map each offset to an array of the image's shape (height, width); "
            f"got the shapes {sorted(shapes)}."
        )
    return weights


def squared_differences(image: Array, offset: Offset) -> Array:
    """|I(p) - I(p + offset)|^2 for each pixel p, and 0 where the neighbour is off the image."""
    pixels = np.atleast_3d(np.asarray(image, np.float32))
    here, there = overlap(pixels.shape, offset)
    squares = np.zeros(pixels.shape[:2], np.float32)
    if squares[here].size:
        difference = cv2.subtract(pixels[here], pixels[there])
        squares[here] = cv2.transform(difference * difference, np.ones((1, pixels.shape[2])))
    return squares


def contrast(image: Array, offsets: Sequence[Offset]) -> dict[Offset, Array]:
    """exp(-beta |dI|^2), with beta = 1 / (2 mean |dI|^2) over 4-neighbours (Rother et al. 2004)."""
    pixels = np.asarray(image, np.float32)
    squares = {offset: squared_differences(pixels, offset) for offset in {*FOUR, *offsets}}
    height, width = pixels.shape[:2]
    pairs = max(2 * height * width - height - width, 1)
    mean = sum(float(squares[offset].sum(dtype=np.float64)) for offset in FOUR) / pairs
    beta = 0.5 / mean if mean > 0 else 0.0
    return {offset: np.exp(-beta * squares[offset]) for offset in offsets}


def contrast_edges(
    image: Array, offsets: Sequence[Offset], *, floor: float, gain: float
) -> dict[Offset, Array]:
    """(floor + gain * contrast) / length: equation 6 of Rother et al. 2006, for any offsets."""
    return {
        offset: (floor + gain * similarity) / math.hypot(*offset)
        for offset, similarity in contrast(image, offsets).items()
    }


def boundary_cost(edges: Edges, mask: Mask) -> float:
    """The sum of the edges that a mask cuts."""
    total = 0.0
    for offset, weights in edges.items():
        here, there = overlap(mask.shape, offset)
        total += float(weights[here][mask[here] != mask[there]].sum(dtype=np.float64))
    return total
