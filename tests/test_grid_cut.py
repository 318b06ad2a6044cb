import itertools

import maxflow
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coseg.core.errors import UsageError
from coseg.graphcut.edges import EIGHT, FOUR, boundary_cost, contrast_edges, overlap
from coseg.graphcut.grid import GridCut

SIXTEEN = (*EIGHT, (1, 2), (1, -2), (2, 1), (2, -1))
ODD = ((-1, 0), (0, 3), (2, -5), (1, 0))
neighbourhoods = st.sampled_from([FOUR, EIGHT, SIXTEEN, ODD])
seeds = st.integers(0, 2**32)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def energy(edges, cost, mask):
    return cost[mask].sum() + boundary_cost(edges, mask)


def oracle(edges, cost):
    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes(cost.shape)
    for offset, weights in edges.items():
        here, there = overlap(cost.shape, offset)
        if nodes[here].size:
            graph.add_edges(nodes[here], nodes[there], weights[here], weights[here])
    graph.add_grid_tedges(nodes, np.maximum(cost, 0), np.maximum(-cost, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


@quick
@given(seeds, neighbourhoods, st.sampled_from([(3, 3), (1, 7), (7, 1), (2, 4), (1, 1)]))
def test_finds_the_smallest_of_all_best_labellings(seed, offsets, shape):
    random = np.random.default_rng(seed)
    edges = {offset: random.integers(0, 3, shape) for offset in offsets}
    cost = random.integers(-4, 5, shape)
    labellings = itertools.product([False, True], repeat=cost.size)
    masks = [np.reshape(labels, shape) for labels in labellings]
    best = min(masks, key=lambda mask: (energy(edges, cost, mask), mask.sum()))
    assert np.array_equal(GridCut(edges).solve(cost), best)


@quick
@given(seeds, neighbourhoods, st.sampled_from([0.02, 0.3, 5.0]))
def test_warm_and_cold_cuts_agree_with_pymaxflow(seed, offsets, strength):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(2, 70, 2))
    edges = {offset: random.random(shape) ** 4 for offset in offsets}
    trend = np.linspace(-1, 1, shape[1])
    cut = GridCut(edges)
    for _ in range(3):
        cost = strength * (random.normal(size=shape) + random.normal() * trend)
        mask = cut.solve(cost)
        assert energy(edges, cost, mask) == pytest.approx(energy(edges, cost, oracle(edges, cost)))
        assert np.array_equal(mask, GridCut(edges).solve(cost))


@quick
@given(seeds, neighbourhoods)
def test_hard_constraints_hold_and_can_be_lifted(seed, offsets):
    random = np.random.default_rng(seed)
    edges = {offset: 1000 * random.random((12, 9)) for offset in offsets}
    cost, fixed = random.normal(size=(12, 9)), random.choice([-1, 0, 0, 0, 1], (12, 9))
    cut = GridCut(edges)
    mask = cut.solve(np.choose(fixed + 1, [-np.inf, cost, np.inf]))
    assert np.array_equal(mask, oracle(edges, cost + 1e6 * fixed))
    assert np.array_equal(cut.solve(cost), oracle(edges, cost))


def test_the_most_offsets_with_opposite_pairs_among_them():
    random = np.random.default_rng(0)
    offsets = [offset for offset in itertools.product(range(-8, 9), repeat=2) if any(offset)]
    edges = {offset: random.random((20, 24)) ** 16 for offset in offsets[:250]}
    cut = GridCut(edges)
    for _ in range(2):
        cost = 30 * random.normal(size=(20, 24)) + np.linspace(-20, 20, 24)
        mask = cut.solve(cost)
        assert 0.2 < mask.mean() < 0.8
        assert np.array_equal(mask, oracle(edges, cost))


def test_flow_from_far_away_stops_at_the_narrowest_place():
    edges = {offset: np.full((20, 600), 40.0) for offset in FOUR}
    edges[0, 1][:, 300] = 39
    cost = np.tile(np.linspace(-1, 1, 600), (20, 1))
    cost[:, 200:400] = 0
    assert np.array_equal(GridCut(edges).solve(cost), np.indices(cost.shape)[1] <= 300)


@pytest.mark.parametrize("magnitude", [1e-200, 1e-9, 1e15, 1e300])
def test_the_answer_does_not_depend_on_magnitude(magnitude):
    random = np.random.default_rng(0)
    edges = {offset: random.random((30, 30)) for offset in FOUR}
    cost = random.normal(size=(30, 30))
    scaled = GridCut({offset: magnitude * weights for offset, weights in edges.items()})
    assert np.array_equal(scaled.solve(magnitude * cost), oracle(edges, cost))


def test_one_huge_edge_does_not_drown_the_others():
    edges = {(0, 1): np.array([[1e12, 0.3, 0.2, 0]])}
    assert GridCut(edges).solve([[-1, 0, 0, 1]]).tolist() == [[True, True, True, False]]


def test_without_edges_the_sign_decides():
    cut = GridCut({(0, 1): np.zeros((1, 4))})
    assert cut.solve([[-1e-30, 0, 1e-30, -1e300]]).tolist() == [[True, False, False, True]]


def test_entries_that_point_off_the_image_are_ignored():
    cut = GridCut({(0, 1): np.array([[1, np.nan], [1, -7]])})
    assert cut.solve([[-3, 0.5], [0.5, 3]]).tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize(
    ("edges", "cost", "message"),
    [
        ({(0, 1): [[np.nan, 1]]}, [[0, 0]], "holds nan"),
        ({(0, 1): [[-2, 1]]}, [[0, 0]], "holds -2"),
        ({(0, 1): [[np.inf, 1]]}, [[0, 0]], "holds inf"),
        ({(0, 0): [[1, 1]]}, [[0, 0]], "offset"),
        ({(0, 0.5): [[1, 1]]}, [[0, 0]], "offset"),
        ({}, [[0, 0]], "shape"),
        ({(0, 1): [[1, 1]], (1, 0): [[1]]}, [[0, 0]], "shape"),
        ({(0, 1): [[1, 1]]}, [[0, 0, 0]], "shape"),
        ({(0, 1): [[1, 1]]}, [[0, np.nan]], "NaN"),
    ],
)
def test_bad_input_is_named(edges, cost, message):
    with pytest.raises(UsageError, match=message):
        GridCut(edges).solve(cost)


def test_contrast_edges_follow_equation_6():
    image = np.array([[[0, 0, 0], [0, 0, 0], [3, 4, 0]]], np.uint8)
    weights = contrast_edges(image, FOUR, floor=1, gain=50)[0, 1]
    assert weights[0, :2] == pytest.approx([51, 1 + 50 * np.exp(-1)])
