"""coseg align on classes: directions, masks, carried points and time."""

import cv2
import numpy as np

import coseg
from benchmarks.alignment import poses_after
from benchmarks.common import groups, header, images, row, score, time_command, truth
from coseg.core.poses import MIRROR, similarity

REAL = ("pascal/aero", "pascal/bottle", "pascal/car", "pascal/mbike", "pascal/sheep")


def directions(data):
    """Each picture is turned by any angle, and half are mirrored.

    One is right if both axes of its crop lie within 15 degrees of the commonest ones.
    """
    header("Class", "Right, %", "Flagged", "Wrong, and not flagged")
    random = np.random.default_rng(1)
    for paths in groups(data / "classes"):
        sizes = [np.array(truth(path).shape[::-1]) for path in paths]
        moves = [
            similarity(*size / 2, np.hypot(*size) / 2, random.uniform(0, 360))
            @ (MIRROR if number % 2 else np.eye(3))
            for number, size in enumerate(sizes)
        ]
        poses = [pose for pose in poses_after(paths, moves, 400) if pose is not None]
        axes = np.array([np.linalg.inv(pose[:2, :2]) for pose in poses])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        alike = np.einsum("aij,bij->abj", axes, axes).min(2) > np.cos(np.radians(15))
        right = alike.sum(1).max()
        name = paths[0].parents[1].name
        row(name, 100 * right / len(paths), len(paths) - len(poses), len(poses) - right)


def shapes(data):
    """What the shape alone does for a mask: on aligned pictures with one true piece, and one found.

    Then no neighbour is left out, which is most of the gain on the parked cars.
    """
    header("Group", "Aligned", "Mirrored", "With one piece", "segment J", "align J")
    for paths in [*groups(data / "classes"), *(images(data / name)[:24] for name in REAL)]:
        plain, aligned = coseg.cosegment(paths), coseg.congeal(paths)
        single = [
            index
            for index, path in enumerate(paths)
            if aligned.aligned[index]
            and len(plain.segmentations[index].instances) == 1
            and cv2.connectedComponents(truth(path).view(np.uint8))[0] == 2
        ]
        row(
            paths[0].parents[1].name,
            *(f"{sum(aligned.aligned)} of {len(paths)}", sum(aligned.mirrored), len(single)),
            *(np.mean([score(r.masks[i], paths[i]) for i in single]) for r in (plain, aligned)),
        )


def tips(mask):
    """A right-facing aeroplane's nose and the top of its tail, from its true outline."""
    ys, xs = np.nonzero(mask)
    rear = xs < xs.min() + np.ptp(xs) / 4
    nose, tail = xs >= xs.max() - 1, rear & (ys <= ys[rear].min() + 1)
    return {"nose": (xs[nose].mean(), ys[nose].mean()), "tail": (xs[tail].mean(), ys[tail].mean())}


def points(data):
    """Points are marked in each of the first six aeroplanes in turn. Errors are in its lengths."""
    paths = images(data / "classes/airplanes")
    wanted = {path.name: tips(truth(path)) for path in paths}
    lengths = {path.name: np.ptp(np.nonzero(truth(path))[1]) for path in paths}
    result = coseg.congeal(paths)
    transforms = dict(zip(result.names, result.transforms))
    refined, plain = [], []
    for name in result.names[:6]:
        for found in (each for each in result.carry({name: wanted[name]}) if not each.given):
            moved = transforms[found.image] @ np.linalg.inv(transforms[name])
            places = (found.x, found.y), (moved @ [*wanted[name][found.name], 1])[:2]
            for errors, place in zip((refined, plain), places):
                error = np.hypot(*np.subtract(place, wanted[found.image][found.name]))
                errors.append(100 * error / lengths[found.image])
    header("", "Median error, %", "Within 5%, %")
    for label, errors in (("Transforms alone", plain), ("carry", refined)):
        row(label, np.median(errors), 100 * np.mean(np.less(errors, 5)))


def speed(data):
    """The whole commands on upright pictures."""
    header("Group", "segment, s", "align, s", "Ratio")
    for paths in [*groups(data / "classes"), images(data / "pascal/sheep")[:24]]:
        plain, aligned = (time_command(command, *paths) for command in ("segment", "align"))
        row(paths[0].parents[1].name, plain, aligned, f"{aligned / plain:.2f}")
