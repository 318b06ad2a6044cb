"""The 2006 energy: the paper's table 1, the later published protocol, and pairs."""

import math
from dataclasses import replace

import numpy as np

from benchmarks.common import groups, header, images, in_parallel, rgb, row, score, timed, truth
from benchmarks.cuts import PyMaxflow
from coseg import match_histogram
from coseg.core.colour import rgb_bins
from coseg.core.method import Earlier
from coseg.core.picture import Picture
from coseg.graphcut.edges import EIGHT, FOUR, contrast, contrast_edges
from coseg.papers.rother2006.energy import Energy
from coseg.papers.rother2006.method import HistogramMethod
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.solve import solve
from coseg.reading.masks import read_truth

TABLE_1 = {
    ("trgc", "distance"): "408, 2.33, 7.8",
    ("trgc", "random"): "417, 2.33, 7.8",
    ("ssp", "distance"): "426, 2.77, 4.6",
    ("ssp", "random"): "461, 2.81, 4.6",
    ("auto", "distance"): "",
}

SIXTEEN = (*EIGHT, (1, 2), (1, -2), (2, 1), (2, -1))


class NewGraphEachCut:
    def __init__(self, edges):
        self._edges = edges

    def solve(self, cost):
        return PyMaxflow(self._edges).solve(cost)


def paper_energy(path, **options):
    image = rgb(path)
    bins, edges = rgb_bins(image, 16), contrast_edges(image, FOUR, floor=1, gain=50)
    energy = Energy(bins, edges, background_penalty=0.3, **options)
    return energy.aim(np.bincount(bins[truth(path)], minlength=16**3)), image


def table_1(data):
    paths = images(data / "grabcut50")

    def run(path, solver, ordering, **options):
        (energy, image), building = timed(paper_energy, path, **options)
        match, seconds = timed(solve, energy, solver, image=image, ordering=ordering)
        wanted, counted = read_truth(path.parent.parent / "masks" / f"{path.stem}.png")
        error = 100 * np.mean((match.mask != wanted)[counted])
        return match.energy / 100, error, match.iterations, building + seconds

    header("Solver", "Energy / 100", "Error %", "Iterations", "Published")
    results = {}
    for key, published in TABLE_1.items():
        results[key] = np.array(in_parallel(lambda path, key=key: run(path, *key), paths))
        energy, error, iterations, _ = results[key].mean(0)
        row(
            " ".join(key).replace("auto distance", "auto"),
            energy,
            f"{error:.2f}",
            iterations,
            published,
        )
    truths = [paper_energy(path)[0].parts(truth(path)).total / 100 for path in paths]
    row("ground truth", np.mean(truths), "0", "", "429, 0")
    above = sum(
        (results["trgc", o][:, 0] > results["ssp", o][:, 0]).sum() for o in ("distance", "random")
    )
    print(f"\nRuns in which TRGC ends above its SSP start: {above}")
    rival = np.mean([run(path, "trgc", "distance", cut=NewGraphEachCut)[3] for path in paths])
    ours = np.mean([run(path, "auto", "distance")[3] for path in paths])
    print(
        f"Seconds per image: TRGC on PyMaxflow {rival:.2f}, auto {ours:.3f}: "
        f"{rival / ours:.1f} times faster"
    )


def published_protocol(data):
    """That of Taniai, Matsushita and Naemura (2015)."""

    def run(path):
        image, wanted = rgb(path), truth(path)
        bins = rgb_bins(image, 64)
        target = np.bincount(bins[wanted], minlength=64**3)
        edges = {
            o: 0.5 * np.maximum(c, 0.5) / math.hypot(*o)
            for o, c in contrast(image, SIXTEEN).items()
        }
        match, seconds = timed(match_histogram, bins, target, edges, image=image)
        true_energy = Energy(bins, edges).aim(target).parts(wanted).total
        return true_energy, match.energy, 100 * np.mean(match.mask != wanted), seconds

    true_energy, energy, error, seconds = np.mean(
        in_parallel(run, images(data / "grabcut50")), axis=0
    )
    header("True masks' energy", "Energy", "Error %", "Seconds")
    row(true_energy, energy, f"{error:.3f}", f"{seconds:.2f}")


def pairs(data):
    """The default, its variants, and the sweep of the background penalty (figure 4)."""
    default = HistogramSettings()
    variants = {
        "Default": {},
        "Equal sizes": {"estimate_sizes": False},
        "TRGC": {"solver": "trgc"},
        "Jensen-Shannon": {"divergence": "js"},
        "No spatial term (figure 1c)": {
            "edge_floor": 0,
            "edge_gain": 0,
            "start_from_matches": False,
        },
        **{f"Background penalty {x}": {"background_penalty": x} for x in (0.1, 0.5, 0.8)},
    }

    def run(paths, settings):
        method, pictures = HistogramMethod(settings, None), [Picture(rgb(path)) for path in paths]
        sample = sorted((each.overview for each in pictures), key=lambda each: each.digest)
        learned = method.learn(sample, map, Earlier())
        return [score(method.predict(learned, p).mask, path) for p, path in zip(pictures, paths)]

    header("", "J")
    for label, changes in variants.items():
        settings = replace(default, **changes)
        row(
            label,
            np.mean(in_parallel(lambda paths, s=settings: run(paths, s), groups(data / "pairs"))),
        )
