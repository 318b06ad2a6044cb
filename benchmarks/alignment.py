"""coseg align on rigid stacks and turned classes, and the figures of the 2008 paper."""

import itertools
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np

import coseg
from benchmarks.common import groups, header, rgb, row, score, time_command, time_grabcut, truth
from coseg.alignment.template import Template
from coseg.core.metrics import jaccard
from coseg.core.poses import from_pixels, look, similarity
from coseg.papers.moore2008 import entropy
from coseg.papers.moore2008.stacks import edge_entropy
from coseg.reading.keypoints import read_keypoints
from coseg.reports.crops import pose_of


def key_points(paths, error=0):
    """The stack's own, each moved by `error` pixels in a random direction."""
    random = np.random.default_rng(0)
    table = {
        name: point for name, point, _ in read_keypoints(paths[0].parents[1] / "keypoints.csv")
    }
    points = []
    for path in paths:
        point, move = table[path.name], error * np.exp(2j * np.pi * random.random())
        x, y = np.clip(
            [point.x + move.real, point.y + move.imag], 0, np.subtract(truth(path).shape[::-1], 1)
        )
        points.append((x, y, point.scale, point.angle))
    return points


def errors(paths, transforms):
    """RMS pixels over each object, once the window that all share is taken out."""
    planted = json.loads((paths[0].parents[1] / "truth.json").read_text())
    inverses = [np.linalg.inv(planted[path.name]) for path in paths]
    shared = [g @ t for g, t in zip(inverses, transforms) if t is not None]
    found = []
    for path, inverse, transform in zip(paths, inverses, transforms):
        if transform is None:
            found.append(1e3)
            continue
        ys, xs = np.nonzero(truth(path))
        points = np.array([xs, ys, np.ones_like(xs)])
        moved = transform @ np.linalg.inv(np.mean(shared, axis=0)) @ inverse @ points
        found.append(np.sqrt(((moved - points) ** 2).sum(0).mean()))
    return np.array(found)


def stacks(data):
    header("", "J", "Median error, px", "90th percentile", "Within 1 px, %")
    rows = {
        "entropy, key points": ("entropy", 0),
        "auto, key points": ("auto", 0),
        "auto, key points 30 px off": ("auto", 30),
        "auto, no key points": ("auto", None),
    }
    for label, (method, error) in rows.items():
        scores, found = [], []
        for paths in groups(data / "stacks"):
            points = None if error is None else key_points(paths, error)
            result = coseg.congeal(paths, method=method, keypoints=points)
            scores += map(score, result.masks, paths)
            found.append(errors(paths, result.transforms))
        typical, worse = np.mean(np.quantile(found, [0.5, 0.9], axis=1), axis=1)
        row(
            label,
            np.mean(scores),
            f"{typical:.2f}",
            f"{worse:.2f}",
            100 * np.mean(np.less(found, 1)),
        )


def mutual_overlap(masks, poses):
    """Mean pairwise J in a window wide enough to crop nothing."""
    shapes = [
        look(m.astype(np.float32), p @ similarity(0, 0, 2), 256, cv2.BORDER_CONSTANT) > 0.5
        for m, p in zip(masks, poses)
        if p is not None
    ]
    pairs = len(masks) * (len(masks) - 1) / 2  # An image that did not align overlaps nothing.
    return 100 * sum(itertools.starmap(jaccard, itertools.combinations(shapes, 2))) / pairs


def fitted_to_truth(masks, poses):
    """The affine poses that the true masks themselves would give: a ceiling for the overlap."""
    soft = [cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 2) for mask in masks]
    for _ in range(6):
        mean = np.mean([look(s, p, 64, cv2.BORDER_CONSTANT) for s, p in zip(soft, poses)], axis=0)
        template = Template(mean, np.ones_like(mean))
        poses = [template.align(s, p, steps=15, robust=False)[0] for s, p in zip(soft, poses)]
    return poses


def poses_after(paths, moves, side):
    """Align the pictures as seen through these windows. The poses are in the untouched ones."""
    moved = [look(rgb(path), move, side) for path, move in zip(paths, moves)]
    return [
        None if transform is None else move @ from_pixels(side) @ pose_of(transform)
        for move, transform in zip(moves, coseg.congeal(moved).transforms)
    ]


def classes(data):
    header(
        *("Class", "segment J", "align J", "Overlap, centred", "Overlap, moved and aligned"),
        *("Flagged", "Overlap, those aligned", "Ceiling"),
    )
    random = np.random.default_rng(0)
    for paths in groups(data / "classes"):
        masks = [truth(path) for path in paths]
        centred = [
            similarity(*np.mean(np.nonzero(m), axis=1)[::-1], 1.5 * m.sum() ** 0.5) for m in masks
        ]
        moves = [
            similarity(
                *(np.divide(m.shape[::-1], 2) + random.uniform(-25, 25, 2)),
                0.62 * max(m.shape) * random.uniform(0.9, 1.3),
                random.uniform(-180, 180),
            )
            for m in masks
        ]
        poses = poses_after(paths, moves, 440)
        kept = [(mask, pose) for mask, pose in zip(masks, poses) if pose is not None]
        ceiling = fitted_to_truth(masks, [pose @ similarity(0, 0, 1.3) for pose in centred])
        row(
            paths[0].parents[1].name,
            *(mean_j(run(paths), paths) for run in (coseg.cosegment, coseg.congeal)),
            *(mutual_overlap(masks, centred), mutual_overlap(masks, poses)),
            *(len(masks) - len(kept), mutual_overlap(*zip(*kept)), mutual_overlap(masks, ceiling)),
        )


def mean_j(result, paths):
    return np.mean(list(map(score, result.masks, paths)))


def figures(data):
    """On the first stack: entropy against key-point error, and J against a planted tilt."""
    paths = groups(data / "stacks")[0]
    pictures = [rgb(path) for path in paths]
    header("Key-point error, px", "Entropy before", "Entropy after")
    for error in (0, 5, 10, 20, 30):
        starts = [similarity(*point) for point in key_points(paths, error)]
        ends = entropy.congeal(pictures, starts)[0]
        row(
            error,
            *(f"{edge_entropy(pictures, p, entropy.SIDE).mean():.3f}" for p in (starts, ends)),
        )

    print()
    header("Tilt, degrees", "entropy J", "auto J")
    points, random = key_points(paths), np.random.default_rng(0)
    for degrees in (0, 15, 30, 45):
        tilts = [_tilt(point, np.radians(degrees), random.uniform(0, 360)) for point in points]
        views = [
            cv2.warpPerspective(p, t, p.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
            for p, t in zip(pictures, tilts)
        ]
        masks = [
            cv2.warpPerspective(truth(p).astype(np.float32), t, v.shape[1::-1]) > 0.5
            for p, t, v in zip(paths, tilts, views)
        ]
        results = [
            coseg.congeal(views, method=method, keypoints=points) for method in ("entropy", "auto")
        ]
        row(
            degrees, *(100 * np.mean(list(map(jaccard, result.masks, masks))) for result in results)
        )


def _tilt(point, angle, direction):
    """The plane turned about an axis through the key point, seen from four window radii away."""
    frame = similarity(*point[:3], direction)
    return (
        frame @ [[np.cos(angle), 0, 0], [0, 1, 0], [np.sin(angle) / 4, 0, 1]] @ np.linalg.inv(frame)
    )


def speed(data):
    """The whole command with key points, on the first stack and on ten copies of it."""
    paths = groups(data / "stacks")[0]
    yardstick = time_grabcut(paths)
    header("Method", "20 images, s", "Times faster than cv2.grabCut", "200 images, s")
    with tempfile.TemporaryDirectory() as folder:
        lines = ["image,x,y,scale,angle"]
        for copy, (path, point) in itertools.product(range(10), zip(paths, key_points(paths))):
            name = f"{copy}-{path.stem}.png"
            cv2.imwrite(f"{folder}/{name}", cv2.add(cv2.imread(str(path)), (copy,) * 3))
            lines.append(",".join(map(str, (name, *point))))
        Path(folder, "points.csv").write_text("\n".join(lines))
        for method in ("entropy", "auto"):
            options = ("--method", method, "--keypoints")
            few = min(
                time_command("align", *paths, *options, paths[0].parents[1] / "keypoints.csv")
                for _ in range(2)
            )
            row(
                method,
                few,
                yardstick / few,
                time_command("align", folder, *options, f"{folder}/points.csv"),
            )
