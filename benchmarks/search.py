"""coseg search: accuracy by stage, the 2006 paper's claim about retrieval, and speed."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import coseg
from benchmarks.common import groups, header, in_parallel, rgb, row, timed, truth
from coseg.core.picture import Picture
from coseg.core.resize import resize, scaled_shape
from coseg.core.workers import parallel_map
from coseg.networks.loading import load_backbone
from coseg.papers.rother2006.appearance import Appearance
from coseg.papers.rother2006.distance import energy_distance
from coseg.papers.rother2006.group import Member
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.search.ask import overview, picture_query
from coseg.search.describe import Description
from coseg.search.settings import PATCHES, SearchSettings
from coseg.search.shortlist import shortlist
from coseg.workspace.index import Entry, IndexFolder

CLASSES = [
    "people",
    "beach",
    "buildings",
    "buses",
    "dinosaurs",
    "elephants",
    "flowers",
    "horses",
    "mountains",
    "food",
]


def corel(data):
    return sorted((data / "corel1000").rglob("*.jpg"), key=lambda path: int(path.stem))


def rankings(paths, asks):
    """For each way to search, the order of the other pictures for each (query, mask, count)."""
    backbone = load_backbone(None, "cpu")
    tokens = np.array(in_parallel(lambda p: backbone.describe(rgb(p), PATCHES).summary, paths))
    yield "Whole-image embedding", [np.argsort(-tokens @ tokens[i]) for i, _, _ in asks]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "images").mkdir()
        for number, path in enumerate(paths):
            Path(folder, "images", f"{number}{path.suffix}").symlink_to(path.resolve())
        index = coseg.Index.build(Path(folder, "images"), Path(folder, "index"))

        def ask(each):
            hits = index.search(paths[each[0]], example=each[1], top=each[2])
            return np.array([int(Path(hit.image).stem) for hit in hits])

        for label, share in (("First stage", 0), ("Both stages", SearchSettings.second_stage)):
            index._settings = SearchSettings(second_stage=share)
            yield label, in_parallel(ask, asks)


def accuracy(data):
    header("corel1000", "Precision at 10", "Precision at 99")
    asks = [(number, None, k + 1) for k in (10, 99) for number in range(1000)]
    for label, orders in rankings(corel(data), asks):
        hits = [
            np.mean(o[o != i][: k - 1] // 100 == i // 100) for o, (i, _, k) in zip(orders, asks)
        ]
        row(label, *(f"{100 * np.mean(half):.2f}" for half in (hits[:1000], hits[1000:])))

    print()
    header("decoys", "Mean average precision")
    paths = [path for group in groups(data / "decoys") for path in group]
    holds = np.array([truth(path).any() for path in paths])
    asks = [(first, truth(paths[first]), len(paths)) for first in range(0, len(paths), 10)]
    for label, orders in rankings(paths, asks):
        precisions = []
        for order, (first, _, _) in zip(orders, asks):
            order = order[order != first]
            hit = (order // 10 == first // 10) & holds[order]
            precisions.append(np.mean(np.cumsum(hit)[hit] / (np.flatnonzero(hit) + 1)))
        row(label, 100 * np.mean(precisions))


def paper_claim(data, queries=4, listed=20, top=10, pixels=24_576):
    """Precision at 10 when the 20 nearest by global histogram are put in order by the energy."""
    images = [resize(image, scaled_shape(image.shape, pixels)) for image in map(rgb, corel(data))]
    asked = [100 * kind + 100 // queries * n for kind in range(10) for n in range(queries)]
    columns = []
    for features in ("colour", "texton"):
        # Outlines shrink more slowly than areas, so their weights keep the default's balance.
        factor = (pixels / HistogramSettings.pixels) ** 0.5
        settings = HistogramSettings(
            features, edge_floor=factor, edge_gain=50 * factor, start_from_matches=False
        )
        model = Appearance.learn(features, images[::25], None)[0]
        members = [Member(*pair) for pair in zip(images, in_parallel(model.bins, images))]
        counts = [np.bincount(m.bins.ravel(), minlength=model.bin_count) for m in members]
        shares = np.array([count / count.sum() for count in counts], np.float32)

        def precisions(i, members=members, shares=shares, settings=settings):
            nearest = [n for n in np.argsort(np.abs(shares - shares[i]).sum(1)) if n != i][:listed]
            ranked = sorted(
                nearest,
                key=lambda n: energy_distance(
                    members[i], members[n], shares.shape[1], settings, "subject"
                ),
            )
            return [100 * np.mean(np.array(o[:top]) // 100 == i // 100) for o in (nearest, ranked)]

        columns.append(np.reshape(in_parallel(precisions, asked), (10, queries, 2)).mean(1))
    header("Class", "Colour, global", "Colour, energy", "Textons, global", "Textons, energy")
    for name, cells in zip(CLASSES, np.hstack(columns)):
        row(name, *cells)
    row("Mean", *np.hstack(columns).mean(0))


def speed(data, count=100_000):
    """Real descriptions of 100 pictures, repeated with noise on their regions."""
    paths, random = corel(data)[::10], np.random.default_rng(0)
    backbone = load_backbone(None, "cpu").remembering(None)
    real = in_parallel(lambda p: Description.of(overview(Picture(rgb(p)), backbone)), paths)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with IndexFolder.create(folder, folder, backbone.identity, backbone.width).updating(
            folder
        ) as update:
            update.rename({})
            for start in range(0, count, 1000):
                noise = 0.02 * random.standard_normal((1000, *real[0].regions.shape), np.float32)
                update.add(
                    [
                        (
                            Entry(f"{start + n}.jpg", "", ""),
                            replace(each, regions=each.regions + noise[n]),
                        )
                        for n, each in enumerate(real * 10)
                    ]
                )
        index = coseg.Index(folder)
        index._deep.backbone = backbone
        times = []
        with parallel_map() as map_:
            for path in paths[:9]:
                picture = Picture(rgb(path))
                query, features = timed(picture_query, picture, None, backbone, SearchSettings())
                arguments = (
                    index._regions,
                    index._live,
                    query.vector,
                    query.discounts,
                    20,
                    8,
                    map_,
                )
                times.append(
                    (features, timed(shortlist, *arguments)[1], timed(index.search, path)[1])
                )
    header("Query's features, ms", "Shortlist, ms", "Whole search, ms")
    row(*1000 * np.median(times, axis=0))
