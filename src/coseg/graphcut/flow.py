"""Maximum flow on a grid's network: push-relabel (Goldberg and Tarjan 1988) in a growing band.

When no excess can reach a deficit, the nodes that can are the smallest foreground.

Each round measures the distance to the nearest deficit, but only out to some depth, and moves
the excess found within that band. The depth grows slowly. Excess deep inside a region is thus
never touched, and what must travel far does so in bulk, not one pixel's worth at a time.

Time goes on cache misses and mispredicted branches. So the inner loops take many nodes through
one small step each, and ask for memory ahead of its use. They append without a branch, by writing
in any case and then counting the entry or not. Unsigned indices skip the test for negative ones.

The tuned constants change only the speed. They are here because Numba's cache would miss an edit
in another file.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.cgutils import ir
from numba.extending import intrinsic, overload, register_jitable
from numpy import uint64 as at

from coseg.core.arrays import Array
from coseg.core.kernel import kernel
from coseg.graphcut.network import Network

_FAR_BIT = 30
FAR = 1 << _FAR_BIT
"""The distance of a node from which no deficit is known to be reachable."""

_BATCH = 128  # Few enough nodes for their memory to stay in the fastest cache between steps.
_LOOK_AHEAD = 24  # How many nodes early to ask for memory.
# Too much excess at once jams and drifts about, so the band deepens less after a busy round.
_BUSY_GROWTH, _IDLE_GROWTH = 0.1, 1.0
# Too little does not repay the measuring, so the band deepens until this share of it has excess.
_LEAST_WAITING, _SEARCH_GROWTH = 0.01, 0.05
# After this many visits for each node, beyond the first wave, distances are measured again.
_VISITS_PER_NODE, _LEAST_VISITS = 0.5, 100
_MOST_BUDGETS = 4  # A jam can hold up the first wave itself, so all visits have a limit too.

# Steps of `settle` are compiled into it. They need no Python entry point, which is slow to compile.
_step = register_jitable(error_model="numpy")
_instruction: Callable[[Any], Callable[..., Any]] = intrinsic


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
    candidates, depth = _list_beside_deficits(network, scratch), 1
    while True:
        nearest = _keep_feeders(network, scratch, candidates)
        size, waiting, depth = _measure_band(network, scratch, nearest, depth)
        if waiting == 0:
            return
        budget = int(size * _VISITS_PER_NODE) + _LEAST_VISITS
        end, unspent = _discharge_band(network, scratch, size, waiting, depth, budget)
        depth = _deeper(depth, _BUSY_GROWTH + (_IDLE_GROWTH - _BUSY_GROWTH) * unspent / budget)

        # Deficits only shrink and never push, so a node that feeds one already did, or was one.
        for index in range(nearest, size):
            scratch.distance[at(band[at(index)])] = FAR
        for index in range(end - size):
            band[at(nearest + index)] = band[at(size + index)]
        candidates = nearest + end - size


@_step
def _deeper(depth: int, growth: float) -> int:
    return min(depth + max(1, int(depth * growth)), FAR // 2)


@_step
def _list_beside_deficits(network: Network, scratch: Scratch) -> int:
    """Start the band with the nodes that lie beside a deficit, and return their number."""
    steps, _, _, excess = network
    distance, band, _, _, _ = scratch
    nodes, margin = len(excess), max(steps)
    for node in range(nodes):
        distance[node] = 0 if excess[node] < 0 else FAR
    # Marking is a loop of its own, so that it is vectorised. The list never overtakes the marks.
    for node in range(margin, nodes - margin):
        nearest = FAR
        for arc in range(len(steps)):
            nearest &= distance[at(node + steps[arc])]
        band[at(node)] = nearest < distance[at(node)]
    size = 0
    for node in range(margin, nodes - margin):
        band[at(size)] = node
        size += band[at(node)]
    return size


@_step
def _keep_feeders(network: Network, scratch: Scratch, candidates: int) -> int:
    """Cut the band down to the nodes that can push to a deficit, and return their number."""
    steps, _, inlets, _ = network
    distance, band, _, _, _ = scratch
    size, row = 0, max(steps)
    for index in range(candidates):
        _prefetch_around(distance, band[at(index + _LOOK_AHEAD)], row)
        _prefetch_around(inlets, band[at(index + _LOOK_AHEAD)], row)
        node, feeds = band[at(index)], 0
        for arc in range(len(steps)):
            other = at(node + steps[arc])
            feeds |= (distance[other] == 0) & (inlets[arc // 8, other] >> (arc ^ 1) % 8)
        distance[at(node)] = FAR - feeds * (FAR - 1)
        band[at(size)] = node
        size += feeds
    return size


@_step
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
            if found > size * _LEAST_WAITING:
                break
            depth = _deeper(depth, _SEARCH_GROWTH)
        level += 1
        for index in range(start, end):
            _prefetch_around(distance, band[at(index + _LOOK_AHEAD)], row)
            _prefetch(inlets, band[at(index + _LOOK_AHEAD)])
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


@_step
def _discharge_band(
    network: Network, scratch: Scratch, size: int, waiting_count: int, depth: int, budget: int
) -> tuple[int, int]:
    """Push the band's excess downhill. Returns the band's new size and the unspent visits.

    All moving excess takes one step in turn. The furthest sets off first, and each level joins
    as the wave arrives, so that amounts merge on the way. Visits count against the budget once
    the wave has reached the deficits.
    """
    distance, _, waiting, moving, moving_next = scratch
    step_table = np.asarray(network.steps)  # To index a tuple by a variable is to branch.
    chosen = np.empty((_BATCH, 3), np.int64)
    count, level = 0, distance[waiting[waiting_count - 1]]
    limit = _MOST_BUDGETS * budget
    while waiting_count + count > 0 and min(budget, limit) > 0:
        while waiting_count > 0 and distance[at(waiting[at(waiting_count - 1)])] == level:
            waiting_count -= 1
            moving[at(count)] = waiting[at(waiting_count)]
            count += 1
        level -= 1
        limit -= count
        budget -= count if level < 0 else 0
        kept = 0
        for start in range(0, count, _BATCH):
            stop = min(start + _BATCH, count)
            pushes = _choose_arcs(network, distance, moving, start, stop, depth, step_table, chosen)
            size, kept = _push(network, scratch, chosen, pushes, size, moving_next, kept)
        moving, moving_next, count = moving_next, moving, kept
    return size, max(min(budget, limit), 0)


@_step
def _choose_arcs(
    network: Network,
    distance: Array,
    moving: Array,
    start: int,
    stop: int,
    depth: int,
    step_table: Array,
    chosen: Array,
) -> int:
    """Relabel each node to one above its lowest open neighbour, unless that is out of the band.

    Lists (node, arc, neighbour) for those that stay in, and returns their number.
    """
    steps, residual, inlets, excess = network
    count, arcs, row = 0, len(steps), max(steps)
    for index in range(start, stop):
        ahead = moving[at(index + _LOOK_AHEAD)]
        _prefetch(residual, ahead * arcs)
        _prefetch(excess, ahead)
        _prefetch_around(distance, ahead, row)

        node = np.int64(moving[at(index)])
        lowest, arc = _best_arc(residual, distance, steps, node, excess[at(node)])
        stays = lowest < depth
        distance[at(node)] += stays * (lowest + 1 - distance[at(node)])
        other = node + step_table[at(arc)]
        chosen[at(count), 0], chosen[at(count), 1], chosen[at(count), 2] = node, arc, other
        count += stays

        _prefetch(residual, other * arcs)
        _prefetch(excess, other)
        _prefetch(inlets, other)
        _prefetch(inlets, node)
    return count


@_step
def _push(
    network: Network,
    scratch: Scratch,
    chosen: Array,
    pushes: int,
    size: int,
    moving: Array,
    count: int,
) -> tuple[int, int]:
    """Push along the chosen arcs. Filled deficits join the band, and excess joins `moving`.

    Returns the new lengths of those two lists.
    """
    steps, residual, inlets, excess = network
    distance, band, _, _, _ = scratch
    arcs = len(steps)
    for index in range(pushes):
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


def _best_arc(residual: Any, distance: Any, steps: Any, node: Any, need: Any) -> Any:
    """The distance of a node's lowest open neighbour (FAR or more if none), and the arc to it.

    In a tie, an arc with room for all of `need` wins, which keeps the flow in one piece.
    """
    least, best = 2 * FAR, 0
    for arc in range(len(steps)):
        room = residual[at(node * len(steps) + arc)]
        key = 2 * distance[at(node + steps[arc])] + (room < need)
        if room > 0 and key < least:
            least, best = key, arc
    return least >> 1, best


@overload(_best_arc)
def _compile_best_arc(residual: Any, distance: Any, steps: Any, node: Any, need: Any) -> Any:
    def at_once(residual: Any, distance: Any, steps: Any, node: Any, need: Any) -> Any:
        least, best = _least_key(residual, distance, steps, node, need)
        return least >> 1, best

    return at_once if isinstance(steps, types.UniTuple) else _best_arc


@_instruction
def _least_key(_typing: Any, residual: Any, distance: Any, steps: Any, node: Any, need: Any) -> Any:
    """The loop of `_best_arc`, one arc to a vector lane. Numba vectorises no loop so short."""
    arcs, int32, int64 = len(steps), ir.IntType(32), ir.IntType(64)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def lanes(items: list[Any]) -> Any:
            vector = ir.VectorType(items[0].type, arcs)(None)
            for lane, item in enumerate(items):
                vector = builder.insert_element(vector, item, int32(lane))
            return vector

        def load(kind: Any, value: Any, first: Any, shifts: list[Any]) -> Any:
            array = context.make_array(kind)(context, builder, value)
            addresses = [
                cgutils.get_item_pointer(
                    context,
                    builder,
                    kind,
                    array,
                    [builder.add(first, shift)],
                    boundscheck=context.enable_boundscheck,
                )
                for shift in shifts
            ]
            return lanes([builder.load(address) for address in addresses])

        first_arc = builder.mul(values[3], int64(arcs))
        rooms = load(residual, values[0], first_arc, [int64(arc) for arc in range(arcs)])
        heights = load(distance, values[1], values[3], cgutils.unpack_tuple(builder, values[2]))
        narrow = builder.icmp_signed("<", rooms, lanes([values[4]] * arcs))
        full = builder.icmp_signed("==", rooms, rooms.type(None))
        keys = builder.add(builder.add(heights, heights), builder.zext(narrow, heights.type))
        keys = builder.or_(keys, builder.sext(full, keys.type))

        name, shape = f"llvm.vector.reduce.umin.v{arcs}i32", ir.FunctionType(int32, [keys.type])
        least = builder.call(cgutils.get_or_insert_function(builder.module, shape, name), [keys])
        ties = builder.icmp_unsigned("==", keys, lanes([least] * arcs))
        bits = builder.zext(builder.bitcast(ties, ir.IntType(arcs)), int64)
        arc = builder.cttz(bits, cgutils.true_bit)
        return cgutils.pack_array(builder, [builder.zext(least, int64), arc])

    return types.UniTuple(types.int64, 2)(residual, distance, steps, node, need), generate


@_step
def _prefetch_around(array: Array, node: int, row: int) -> None:
    _prefetch(array, node - row)
    _prefetch(array, node)
    _prefetch(array, node + row)


@_instruction
def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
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
