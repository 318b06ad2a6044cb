"""GridCut against PyMaxflow, on costs from real images."""

import cv2
import maxflow
import numpy as np

from benchmarks.common import header, images, rgb, row, timed, truth
from coseg import GridCut
from coseg.core.colour import rgb_bins
from coseg.core.resize import resize_mask, scaled_shape
from coseg.graphcut.edges import EIGHT, FOUR, boundary_cost, contrast_edges
from coseg.papers.rother2006.energy import Energy
from coseg.papers.rother2006.solve import solve

_SEQUENCE = 6


class PyMaxflow:
    """One graph for all cuts, with `reuse_trees`."""

    def __init__(self, edges):
        shape = next(iter(edges.values())).shape
        self._graph = maxflow.GraphFloat(np.prod(shape), np.prod(shape) * len(edges))
        self._nodes = self._graph.add_grid_nodes(shape)
        for (dy, dx), weights in edges.items():
            structure = np.zeros((3, 3))
            structure[1 + dy, 1 + dx] = 1
            self._graph.add_grid_edges(self._nodes, weights, structure, symmetric=True)
        self._last = None

    def solve(self, cost):
        warm = self._last is not None
        change, self._last = cost - self._last if warm else cost, cost
        self._graph.add_grid_tedges(self._nodes, np.maximum(change, 0), np.maximum(-change, 0))
        if warm:
            self._graph.mark_grid_nodes(self._nodes)
        self._graph.maxflow(reuse_trees=warm)
        return self._graph.get_grid_segments(self._nodes)


def strong_costs(image, mask):
    """GrabCut's sequence: colour log-odds, refitted after each cut, from a loose first mask."""
    bins, edges = rgb_bins(image, 16), contrast_edges(image, EIGHT, floor=0.3, gain=10)
    mask = cv2.dilate(mask.view(np.uint8), np.ones((len(mask) // 10,) * 2)) > 0
    cut, costs = GridCut(edges), []
    for _ in range(_SEQUENCE):
        inside, outside = (np.bincount(bins[side], minlength=4096) + 1.0 for side in (mask, ~mask))
        costs.append(np.log(outside / outside.sum() / (inside / inside.sum()))[bins])
        mask = cut.solve(costs[-1])
    return edges, costs


def weak_costs(image, mask):
    """The first cuts that TRGC asks for on the 2006 energy: about +-1 against edges up to 51."""
    bins, edges, costs = rgb_bins(image, 16), contrast_edges(image, FOUR, floor=1, gain=50), []

    class Recorder(GridCut):
        def solve(self, cost):
            costs.append(cost)
            return super().solve(cost)

    energy = Energy(bins, edges, background_penalty=0.3, cut=Recorder)
    solve(energy.aim(np.bincount(bins[mask], minlength=4096)), "trgc")
    return edges, costs[: 2 * _SEQUENCE]


def race(solver, edges, costs):
    """Seconds for building and the first cut, seconds for the others, and each cut's cost."""
    cut, building = timed(solver, edges)
    masks, seconds = zip(*(timed(cut.solve, cost) for cost in costs))
    energies = [cost[mask].sum() + boundary_cost(edges, mask) for cost, mask in zip(costs, masks)]
    return building + seconds[0], sum(seconds[1:]), energies


def against_pymaxflow(data):
    header("Megapixels", "Costs", "Cold, ms", "Times faster", "Warm sequence, ms", "Times faster")
    for megapixels, step in ((0.15, 5), (2, 17)):
        for kind, problem in (("strong", strong_costs), ("weak", weak_costs)):
            ours, theirs = [], []
            for path in images(data / "grabcut50")[::step]:
                shape = scaled_shape(rgb(path).shape, megapixels * 1e6)
                image = cv2.resize(rgb(path), shape[::-1], interpolation=cv2.INTER_CUBIC)
                edges, costs = problem(image, resize_mask(truth(path), shape))
                edges = {offset: weights.astype(float) for offset, weights in edges.items()}
                first, second = race(GridCut, edges, costs), race(PyMaxflow, edges, costs)
                np.testing.assert_allclose(first[2], second[2], rtol=1e-9, atol=1e-6)
                ours.append(first[:2])
                theirs.append(second[:2])
            (cold, warm), gain = np.mean(ours, axis=0) * 1000, np.sum(theirs, 0) / np.sum(ours, 0)
            row(str(megapixels), kind, cold, gain[0], warm, gain[1])
