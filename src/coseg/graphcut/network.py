"""The flow network of a grid, in whole numbers.

Nodes are the pixels in raster order, with a margin of unconnected nodes at both ends. Arc k
leads from node v to v + steps[k], and arc k ^ 1 leads back. There are no terminals: each node
has an excess (it wants to be background) or a deficit (it wants to be foreground), and flow
cancels one against the other. Any earlier flow is a valid start, so new costs only shift the
excesses.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as at

from coseg.core.arrays import Array
from coseg.core.kernel import kernel
from coseg.graphcut.edges import Edges

_CACHE_LINE = 64
_MOST_UNROLLED = 16  # With more offsets than this, tuples compile and run slower than arrays.
# Added to a smaller number, this leaves it rounded in the sum's low bits. Casts are not vectorised.
_WHOLE = 2.0**52
_WHOLE_BITS = np.float64(_WHOLE).view(np.int64)


class Network(NamedTuple):
    steps: tuple[int, ...] | Array
    """A tuple if they are few, so that their number is compiled in."""
    residual: Array
    """What arc k of node v can still carry, at `v * len(steps) + k`."""
    inlets: Array
    """Bit k % 8 of `[k // 8, v]` says that the neighbour along arc k can still push to v.

    A search reads this one byte in place of eight neighbours' residuals.
    """
    excess: Array
    """Negative for a deficit."""


def build_network(edges: Edges, scale: float) -> Network:
    """The network without flow or costs. Every offset must fit in the image."""
    height, width = next(iter(edges.values())).shape
    steps = [sign * (dy * width + dx) for dy, dx in edges for sign in (1, -1)]
    arcs, margin = len(steps), max(steps)
    nodes = height * width + 2 * margin
    residual = _aligned_empty(nodes * arcs)
    residual[: margin * arcs] = residual[-margin * arcs :] = 0
    inlets = np.zeros(((arcs + 7) // 8, nodes), np.uint8)
    pack: Any = tuple if len(edges) <= _MOST_UNROLLED else np.array
    weights, offsets = pack(list(edges.values())), np.array(list(edges), np.int64)
    _fill_capacities(residual, inlets, weights, offsets, margin, scale)
    return Network(pack(steps), residual, inlets, np.zeros(nodes, np.int64))


def _aligned_empty(count: int) -> Array:
    """Starts on a cache line, so that a node's four or eight residuals lie in one line."""
    padded = np.empty(count + _CACHE_LINE // 8, np.int64)
    return padded[-padded.ctypes.data % _CACHE_LINE // 8 :][:count]


@kernel
def _fill_capacities(
    residual: Array,
    inlets: Array,
    weights: tuple[Array, ...] | Array,
    offsets: Array,
    margin: int,
    scale: float,
) -> None:
    height, width = weights[0].shape
    arcs = 2 * len(weights)
    capacities = np.zeros((arcs, width), np.int64)
    for y in range(height):
        first = margin + y * width
        for arc in range(arcs):
            back = arc % 2
            dy, dx = offsets[arc // 2, 0] * (1 - 2 * back), offsets[arc // 2, 1] * (1 - 2 * back)
            if not 0 <= y + dy < height:
                for x in range(width):
                    capacities[arc, x] = 0
                continue
            # An edge's weight is kept at the pixel that its forward arc leaves.
            row, start = weights[arc // 2][y + back * dy], max(0, -dx)
            for x in range(width - abs(dx)):
                rounded = np.float64(row[at(start + back * dx + x)] * scale + _WHOLE)
                capacity = rounded.view(np.int64) - _WHOLE_BITS
                capacities[arc, at(start + x)] = capacity
                inlets[arc // 8, at(first + start + x)] |= (capacity > 0) << arc % 8
        for x in range(width):
            for arc in range(arcs):
                residual[at((first + x) * arcs + arc)] = capacities[arc, x]


@kernel
def change_costs(excess: Array, costs: Array, new_costs: Array, scale: float, bound: float) -> None:
    for pixel in range(len(costs)):
        cost = np.int64(np.rint(min(max(new_costs[pixel] * scale, -bound), bound)))
        excess[pixel] += cost - costs[pixel]
        costs[pixel] = cost
