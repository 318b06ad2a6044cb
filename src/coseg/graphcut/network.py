"""The flow network of a grid, in whole numbers.

Nodes are the pixels in raster order, with a margin of unconnected nodes at both ends. Arc k
leads from node v to v + steps[k], and arc k ^ 1 leads back. There are no terminals: each node
has an excess (it wants to be background) or a deficit (it wants to be foreground), and flow
cancels one against the other. Any earlier flow is a valid start, so new costs only shift the
excesses.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as at

from coseg.core.arrays import Array
from coseg.core.kernel import kernel
from coseg.graphcut.edges import Edges

_CACHE_LINE = 64


class Network(NamedTuple):
    steps: tuple[int, ...]
    """A tuple, so that its length is compiled in."""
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
    steps = tuple(sign * (dy * width + dx) for dy, dx in edges for sign in (1, -1))
    nodes = height * width + 2 * max(steps)
    residual = _aligned_zeros(nodes * len(steps))
    inlets = np.zeros(((len(steps) + 7) // 8, nodes), np.uint8)
    offsets = np.array(list(edges), np.int64)
    _fill_capacities(residual, inlets, tuple(edges.values()), offsets, max(steps), scale)
    return Network(steps, residual, inlets, np.zeros(nodes, np.int64))


def _aligned_zeros(count: int) -> Array:
    """Starts on a cache line, so that a node's four or eight residuals lie in one line."""
    padded = np.zeros(count + _CACHE_LINE // 8, np.int64)
    return padded[-padded.ctypes.data % _CACHE_LINE // 8 :][:count]


@kernel
def _fill_capacities(
    residual: Array,
    inlets: Array,
    weights: tuple[Array, ...],
    offsets: Array,
    margin: int,
    scale: float,
) -> None:
    height, width = weights[0].shape
    arcs = 2 * len(weights)
    capacities = np.empty(width, np.int64)
    for y in range(height):
        for pair in range(len(weights)):
            dy, dx = offsets[pair, 0], offsets[pair, 1]
            if not 0 <= y + dy < height:
                continue
            start, count = max(0, -dx), width - abs(dx)
            row = weights[pair][y]
            for x in range(count):
                capacities[x] = np.int64(row[at(start + x)] * scale + 0.5)
            first = margin + y * width + start
            for arc in range(2 * pair, 2 * pair + 2):
                bits, bit = inlets[arc // 8], np.uint8(1 << arc % 8)
                for x in range(count):
                    bits[at(first + x)] |= bit * (capacities[x] > 0)
                for x in range(count):
                    residual[at((first + x) * arcs + arc)] = capacities[x]
                first += dy * width + dx


@kernel
def change_costs(excess: Array, costs: Array, new_costs: Array, scale: float, bound: float) -> None:
    for pixel in range(len(costs)):
        cost = np.int64(np.rint(min(max(new_costs[pixel] * scale, -bound), bound)))
        excess[pixel] += cost - costs[pixel]
        costs[pixel] = cost
