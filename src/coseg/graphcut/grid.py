"""`GridCut`: the exact minimum cut that every mask comes from."""

import math

import numpy as np
from numpy.typing import ArrayLike

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.errors import UsageError
from coseg.graphcut import flow
from coseg.graphcut.edges import Edges, checked_edges, overlap
from coseg.graphcut.network import build_network, change_costs

_PRECISION_BITS = 50  # Leaves room in 63 bits for the sums over a pixel's arcs.
_MOST_OFFSETS = 250


class GridCut:
    """Minimises `cost[mask].sum()` plus the edges that the mask cuts.

    `edges[(dy, dx)][y, x]` is the price of separating pixel (y, x) from (y + dy, x + dx). Any
    offsets will do. Entries that point off the image are ignored.

    Costs and edges are rounded to steps of at most 2**-49 of the largest edge, and the cut is
    exact for the rounded values. Among equal minima it returns the smallest foreground, so the
    answer does not depend on earlier calls. One instance serves one thread at a time.

    >>> cut = GridCut({(0, 1): np.ones((1, 3))})
    >>> cut.solve([[-5, 0.5, -5]]).tolist()
    [[True, True, True]]
    """

    def __init__(self, edges: Edges) -> None:
        weights = checked_edges(edges)
        if len(weights) > _MOST_OFFSETS:
            raise UsageError(f"Got {len(weights)} offsets; the limit is {_MOST_OFFSETS}.")
        self.shape: Shape = next(iter(weights.values())).shape
        largest = max(_largest_edge(offset, weight) for offset, weight in weights.items())
        self._scale = 2.0 ** (_PRECISION_BITS - math.frexp(max(largest, 1e-250))[1])

        height, width = self.shape
        weights = {
            (dy, dx): weight
            for (dy, dx), weight in weights.items()
            if abs(dy) < height and abs(dx) < width
        } or {(0, 1): np.zeros(self.shape)}
        self._network = build_network(weights, self._scale)
        self._scratch = flow.new_scratch(self._network)
        margin = max(self._network.steps)
        self._pixels = slice(margin, margin + height * width)
        self._costs = np.zeros(height * width, np.int64)

    def solve(self, cost: ArrayLike) -> Mask:
        """The best mask, given each pixel's cost of being in it. Reuses the last call's flow.

        A cost of -inf forces a pixel in, and +inf forces it out.
        """
        costs = np.require(cost, np.float64, ["C", "W"])
        if costs.shape != self.shape:
            raise UsageError(f"cost has shape {costs.shape}, but the edges have {self.shape}.")
        if np.isnan(costs.min()):
            raise UsageError("cost holds NaN. Use -inf or +inf for a hard constraint.")
        # A cost above the sum of a pixel's edges decides it, so clipping there changes nothing.
        bound = (len(self._network.steps) + 1) * 2.0**_PRECISION_BITS
        excess = self._network.excess[self._pixels]
        change_costs(excess, self._costs, costs.ravel(), self._scale, bound)
        flow.settle(self._network, self._scratch)
        return (self._scratch.distance[self._pixels] < flow.FAR).reshape(self.shape)


def _largest_edge(offset: tuple[int, int], weights: Array) -> float:
    used = weights[overlap(weights.shape, offset)[0]]
    smallest, largest = used.min(initial=0), used.max(initial=0)
    if not (smallest >= 0 and largest < np.inf):
        raise UsageError(
            f"edges[{offset}] holds {largest if smallest >= 0 else smallest}. "
            "Edges must be finite and not negative."
        )
    return float(largest)
