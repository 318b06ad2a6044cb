"""Maximum flow on a grid's network: push-relabel (Goldberg and Tarjan 1988) in a growing band.

When no excess can reach a deficit, the nodes that can are the smallest foreground.

Each round measures the distance to the nearest deficit, but only out to some depth, and moves
the excess found within that band. The depth grows slowly. Excess deep inside a region is thus
never touched, and what must travel far does so in bulk, not one pixel's worth at a time.

Time goes on cache misses and mispredicted branches. So the inner loops take many nodes through
one small step each, and ask for memory ahead of its use. They append without a branch, by writing
in any case and then counting the entry or not. Unsigned indices skip the test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64 as at

from coseg.core.arrays import Array
from coseg.core.kernel import kernel
from coseg.graphcut.network import Network

_FAR_BIT = 30
FAR = 1 << _FAR_BIT
"""The distance of a node from which no deficit is known to be reachable."""
_ARC_BITS = 10
_BATCH = 128  # Few enough nodes for their memory to stay in the fastest cache between steps.
_LOOK_AHEAD = 24
# Too much excess at once jams and drifts about, so the band deepens less after a busy round.
_BUSY_GROWTH, _IDLE_GROWTH = 0.1, 0.6


class Scratch(NamedTuple):
    """The solver's working memory: one number for each node, and four lists of nodes."""

    distance: Array
    band: Array
    """The measured nodes, nearest first, followed by the deficits filled since."""
    waiting: Array
    """The band's nodes whose excess has not yet set off, nearest first."""
    moving: Array
    moving_next: Array


def new_scratch(network: Network) -> Scratch:
    return Scratch(*np.empty((5, len(network.excess) + _LOOK_AHEAD), np.int32))


@kernel
def settle(network: Network, scratch: Scratch) -> None:
    """Move flow until no excess reaches a deficit. Then `distance < FAR` is the foreground."""
    band = scratch.band
    candidates, depth = _list_beside_deficits(network, scratch), np.int64(1)
    while True:
        nearest = _keep_feeders(network, scratch, candidates)
        size, waiting, depth = _measure_band(network, scratch, nearest, depth)
        if waiting == 0:
            return
        # After about one visit for each node, the distances are stale enough to measure again.
        budget = size + 100
        end, unspent = _discharge_band(network, scratch, size, waiting, depth, budget)
        depth = _deeper(depth, _BUSY_GROWTH + (_IDLE_GROWTH - _BUSY_GROWTH) * unspent / budget)

        # Deficits only shrink and never push, so a node that feeds one already did, or was one.
        for index in range(nearest, size):
            scratch.distance[at(band[at(index)])] = FAR
        for index in range(end - size):
            band[at(nearest + index)] = band[at(size + index)]
        candidates = nearest + end - size


@kernel
def _deeper(depth: int, growth: float) -> int:
    return min(depth + max(1, int(depth * growth)), FAR // 2)


@kernel
def _list_beside_deficits(network: Network, scratch: Scratch) -> int:
    """Start the band with the nodes that lie beside a deficit, and return their number."""
    steps, _, _, excess = network
    distance, band, beside, _, _ = scratch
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
def _keep_feeders(network: Network, scratch: Scratch, candidates: int) -> int:
    """Cut the band down to the nodes that can push to a deficit, and return their number."""
    steps, _, inlets, _ = network
    distance, band, _, _, _ = scratch
    size = 0
    for index in range(candidates):
        node, feeds = band[at(index)], 0
        for arc in range(len(steps)):
            other = at(node + steps[arc])
            feeds |= (distance[other] == 0) & (inlets[arc // 8, other] >> (arc ^ 1) % 8)
        distance[at(node)] = FAR - feeds * (FAR - 1)
        band[at(size)] = node
        size += feeds
    return size


@kernel
def _measure_band(
    network: Network, scratch: Scratch, size: int, depth: int
) -> tuple[int, int, int]:
    """Grow the band breadth first from its first level, deepening it until it holds some excess.

    Returns its size, how many of its nodes have excess, and its depth.
    """
    steps, _, inlets, excess = network
    distance, band, waiting, _, _ = scratch
    row = max(steps)
    start, found, level = 0, 0, 1
    while start < size:
        end = size
        for index in range(start, end):
            _prefetch(excess, band[at(index + _LOOK_AHEAD)])
            node = band[at(index)]
            waiting[at(found)] = node
            found += excess[at(node)] > 0
        if level == depth:
            if found:
                break
            depth = _deeper(depth, _IDLE_GROWTH)
        level += 1
        for index in range(start, end):
            ahead = band[at(index + _LOOK_AHEAD)]
            _prefetch(distance, ahead - row)
            _prefetch(distance, ahead + row)
            _prefetch(inlets, ahead)
            node, bits = band[at(index)], 0
            for arc in range(len(steps)):
                bits = bits >> 1 if arc % 8 else inlets[arc // 8, at(node)]
                other = node + steps[arc]
                known = distance[at(other)]
                joins = (known >> _FAR_BIT) & bits
                distance[at(other)] = known - joins * (FAR - level)
                band[at(size)] = other
                size += joins
        start = end
    return size, found, depth


@kernel
def _discharge_band(
    network: Network, scratch: Scratch, size: int, waiting_count: int, depth: int, budget: int
) -> tuple[int, int]:
    """Push the band's excess downhill. Returns the band's new size and the unspent visits.

    All moving excess takes one step in turn. The furthest sets off first, and each level joins
    as the wave arrives, so that amounts merge on the way.
    """
    distance, _, waiting, moving, moving_next = scratch
    step_table = np.array(network.steps)
    chosen = np.empty((_BATCH, 3), np.int64)
    count, level = 0, distance[waiting[waiting_count - 1]]
    while waiting_count > 0 or (count > 0 and budget > 0):
        while waiting_count > 0 and distance[at(waiting[at(waiting_count - 1)])] == level:
            waiting_count -= 1
            moving[at(count)] = waiting[at(waiting_count)]
            count += 1
        level -= 1
        budget -= count
        next_count = np.int64(0)
        for start in range(0, count, _BATCH):
            batch = moving[start : min(start + _BATCH, count)]
            pushes = _choose_arcs(network, distance, batch, depth, step_table, chosen)
            size, next_count = _push(
                network, scratch, chosen[:pushes], size, moving_next, next_count
            )
        moving, moving_next, count = moving_next, moving, next_count
    return size, max(budget, 0)


@kernel
def _choose_arcs(
    network: Network, distance: Array, batch: Array, depth: int, step_table: Array, chosen: Array
) -> int:
    """Relabel each node to one above its lowest open neighbour, unless that is out of the band.

    Lists (node, arc, neighbour) for those that stay in, and returns their number.
    """
    steps, residual, inlets, excess = network
    arcs, row = len(steps), max(steps)
    for index in range(len(batch)):
        node = batch[index]
        _prefetch(residual, node * arcs)
        _prefetch(excess, node)
        _prefetch(inlets, node)
        _prefetch(distance, node - row)
        _prefetch(distance, node)
        _prefetch(distance, node + row)
    count = 0
    for index in range(len(batch)):
        node = batch[index]
        best = at(FAR << _ARC_BITS)
        for arc in range(arcs):
            ones_if_full = (residual[at(node * arcs + arc)] - 1) >> 63
            key = np.int64(distance[at(node + steps[arc])]) << _ARC_BITS | arc
            best = min(best, at(key | ones_if_full))
        lowest, arc = np.int64(best) >> _ARC_BITS, np.int64(best) & ((1 << _ARC_BITS) - 1)
        stays = lowest < depth
        distance[at(node)] += stays * (lowest + 1 - distance[at(node)])
        other = node + step_table[at(arc)]
        _prefetch(residual, other * arcs)
        _prefetch(excess, other)
        chosen[at(count), 0], chosen[at(count), 1], chosen[at(count), 2] = node, arc, other
        count += stays
    return count


@kernel
def _push(
    network: Network, scratch: Scratch, chosen: Array, size: int, moving: Array, count: int
) -> tuple[int, int]:
    """Push along the chosen arcs. Filled deficits join the band, and excess joins `moving`.

    Returns the new lengths of those two lists.
    """
    steps, residual, inlets, excess = network
    distance, band, _, _, _ = scratch
    arcs = len(steps)
    for index in range(len(chosen)):
        node, arc, other = chosen[index, 0], chosen[index, 1], chosen[index, 2]
        left, lower = excess[at(node)], distance[at(other)]
        if lower < distance[at(node)]:  # The neighbour may have risen since it was chosen.
            room = residual[at(node * arcs + arc)]
            amount = min(room, left)
            residual[at(node * arcs + arc)] = room - amount
            residual[at(other * arcs + (arc ^ 1))] += amount
            inlets[at(arc >> 3), at(node)] |= 1 << (arc & 7)
            inlets[at(arc >> 3), at(other)] &= ~((room == amount) << ((arc ^ 1) & 7))
            left -= amount
            before = excess[at(other)]
            excess[at(node)], excess[at(other)] = left, before + amount

            filled = (before < 0) & (before + amount >= 0)
            distance[at(other)] = lower + filled
            band[at(size)] = other
            size += filled
            moving[at(count)] = other
            count += (before <= 0) & (before + amount > 0)
        moving[at(count)] = node
        count += left > 0
    return size, count


@intrinsic
def _prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. Any index is safe: nothing is read."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        for_reading, in_all_levels, as_data = flag(0), flag(3), flag(1)
        builder.call(function, [address, for_reading, in_all_levels, as_data])
        return context.get_dummy_value()

    return types.void(array, index), generate
