"""Maximum flow on an implicit grid: push-relabel (Goldberg and Tarjan 1988) in a growing band.

Nodes are the pixels in raster order, with a margin of unconnected nodes at both ends. Arc k
leads from node v to v + steps[k], and arc k ^ 1 leads back. There are no terminals: each node
has an excess (it wants to be background) or a deficit (it wants to be foreground), and flow
cancels one against the other. Any earlier flow is a valid start, so new costs only shift the
excesses. When no excess can reach a deficit, the nodes that can are the smallest foreground.

Each round measures the distance to the nearest deficit, but only out to some depth, and moves
the excess found within that band. The depth grows slowly. Excess deep inside a region is thus
never touched, and what must travel far does so in bulk, not one pixel's worth at a time.

`steps` is a tuple so that its length is compiled in. The inner loops avoid branches, and index
with unsigned numbers to skip the test for negative indices.
"""

import numpy as np
from numpy import uint64 as at

from coseg.core.arrays import Array
from coseg.core.kernel import kernel

FAR = 1 << 30
"""The distance of a node from which no deficit is known to be reachable."""
_ARC_BITS = 10
_DISCHARGES_PER_NODE = 2  # After this much work, distances are stale enough to measure again.

Steps = tuple[int, ...]


@kernel
def fill_capacities(
    residual: Array, weights: tuple[Array, ...], offsets: Array, margin: int, scale: float
) -> None:
    height, width = weights[0].shape
    arcs = 2 * len(weights)
    for y in range(height):
        for pair in range(len(weights)):
            dy, dx = offsets[pair]
            if 0 <= y + dy < height:
                row = weights[pair][y]
                for x in range(max(0, -dx), min(width, width - dx)):
                    node = margin + y * width + x
                    capacity = np.int64(row[at(x)] * scale + 0.5)
                    residual[at(node * arcs + 2 * pair)] = capacity
                    residual[at((node + dy * width + dx) * arcs + 2 * pair + 1)] = capacity


@kernel
def change_costs(excess: Array, costs: Array, new_costs: Array, scale: float, bound: float) -> None:
    for pixel in range(len(costs)):
        cost = np.int64(np.rint(min(max(new_costs[pixel] * scale, -bound), bound)))
        excess[pixel] += cost - costs[pixel]
        costs[pixel] = cost


@kernel
def settle(
    residual: Array, excess: Array, steps: Steps, distance: Array, band: Array, queue: Array
) -> None:
    """Move flow until no excess reaches a deficit. Then `distance < FAR` is the foreground."""
    size = _start_band(excess, steps, distance, band, queue)
    depth = 1
    while True:
        size, depth = _measure_band(residual, excess, steps, distance, band, size, depth)
        if size == 0:
            return
        size = _discharge_band(residual, excess, steps, distance, band, size, depth, queue)
        depth = _deeper(depth)


@kernel
def _deeper(depth: int) -> int:
    return min(depth + max(1, depth * 3 // 8), FAR // 2)


@kernel
def _start_band(excess: Array, steps: Steps, distance: Array, band: Array, beside: Array) -> int:
    """List the nodes that lie beside a deficit, and return their number."""
    nodes, margin = len(excess), max(steps)
    for node in range(nodes):
        distance[node] = 0 if excess[node] < 0 else FAR
    for node in range(margin, nodes - margin):
        nearest = FAR
        for arc in range(len(steps)):
            nearest = min(nearest, distance[at(node + steps[arc])])
        beside[at(node)] = nearest < distance[at(node)]
    size = 0
    for node in range(margin, nodes - margin):
        band[at(size)] = node
        size += beside[at(node)]
    return size


@kernel
def _measure_band(
    residual: Array,
    excess: Array,
    steps: Steps,
    distance: Array,
    band: Array,
    size: int,
    depth: int,
) -> tuple[int, int]:
    """Rebuild the band breadth first, deepening it until it holds some excess.

    Returns its size and depth. The size is 0 if no excess can be reached at all.
    """
    arcs = len(steps)
    tail = 0
    # Deficits only ever shrink, so every node next to one is in the old band.
    for index in range(size):
        node = band[at(index)]
        feeds = False
        for arc in range(arcs):
            feeds |= (distance[at(node + steps[arc])] == 0) & (residual[at(node * arcs + arc)] > 0)
        distance[at(node)] = 1 if feeds else FAR
        band[at(tail)] = node
        tail += feeds

    head, has_excess = 0, False
    while head < tail:
        node = band[at(head)]
        head += 1
        has_excess |= excess[at(node)] > 0
        further = distance[at(node)] + 1
        if further > depth:
            if has_excess:
                break
            depth = _deeper(depth)
        for arc in range(arcs):
            other = node + steps[arc]
            known = distance[at(other)]
            joins = (known == FAR) & (residual[at(other * arcs + (arc ^ 1))] > 0)
            distance[at(other)] = further if joins else known
            band[at(tail)] = other
            tail += joins
    return (tail if has_excess else 0), depth


@kernel
def _discharge_band(
    residual: Array,
    excess: Array,
    steps: Steps,
    distance: Array,
    band: Array,
    size: int,
    depth: int,
    queue: Array,
) -> int:
    """Push the band's excess downhill, and return the band's size with the deficits it filled.

    One sweep from the rim inwards gathers the excess without relabelling. What got stuck is
    then handled first in, first out, until it would leave the band or the budget is spent.
    """
    arcs, nodes = len(steps), len(excess)
    budget = _DISCHARGES_PER_NODE * size + 100
    unswept, head, tail = size, 0, 0
    while True:
        sweeping = unswept > 0
        if sweeping:
            unswept -= 1
            node = band[at(unswept)]
            if excess[at(node)] <= 0:
                continue
        elif head == tail or budget == 0:
            return size
        else:
            node = queue[at(head)]
            head = 0 if head + 1 == nodes else head + 1
            budget -= 1

        left, level = excess[at(node)], distance[at(node)]
        while left > 0:
            best = FAR << _ARC_BITS
            for arc in range(arcs):
                key = distance[at(node + steps[arc])] * (1 << _ARC_BITS) + arc
                best = min(best, key if residual[at(node * arcs + arc)] > 0 else FAR << _ARC_BITS)
            lowest, arc = best >> _ARC_BITS, best & ((1 << _ARC_BITS) - 1)
            if lowest >= depth:
                break
            if lowest >= level:
                if sweeping:
                    queue[at(tail)] = node
                    tail += 1
                    break
                level = lowest + 1

            other = node + steps[arc]
            amount = min(residual[at(node * arcs + arc)], left)
            residual[at(node * arcs + arc)] -= amount
            residual[at(other * arcs + (arc ^ 1))] += amount
            left -= amount
            before = excess[at(other)]
            excess[at(other)] = before + amount

            filled = (before < 0) & (before + amount >= 0)
            distance[at(other)] = lowest + filled
            band[at(size)] = other
            size += filled
            queue[at(tail)] = other
            tail += (before <= 0) & (before + amount > 0) & (filled | (not sweeping))
            tail = 0 if tail == nodes else tail
        excess[at(node)], distance[at(node)] = left, level
