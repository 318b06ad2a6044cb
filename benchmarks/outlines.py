"""How true the outlines are: of products, and of one picture with a box, clicks or nothing."""

import cv2
import numpy as np
from PIL import Image

import coseg
from benchmarks.common import beside, groups, header, images, row, score, truth
from coseg.core.metrics import jaccard
from coseg.core.resize import bounding_window, box_of, signed_distance

QUALITIES = ("fast", "balanced", "best")


def products(data):
    """A mask is clean if no wrong pixel is over 2% of the object's diagonal from the outline."""
    header("--quality", "Clean, %", "J")
    for quality in QUALITIES:
        rows = [
            (100 * (_worst_error(mask, truth(path)) <= 0.02), score(mask, path))
            for paths in groups(data / "subjects")
            for path, mask in zip(paths, coseg.cosegment(paths, quality=quality).masks)
            if beside(path, "masks").exists()
        ]
        row(quality, *np.mean(rows, axis=0))


def boxes(data):
    """One COCO picture at a time, with the true box of its largest instance."""
    header("--quality", "J")
    for quality in QUALITIES:
        overlaps = [
            jaccard(_alone(path, quality, box={0: box_of(bounding_window(wanted))}), wanted)
            for path, wanted in _largest_instances(data)
        ]
        row(quality, 100 * np.mean(overlaps))


def clicks(data):
    """The same instances, with each click in the middle of the largest error."""
    header("--quality", "J after 1 click", "After 2", "After 3")
    for quality in QUALITIES:
        rows = [list(_clicking(*each, quality)) for each in _largest_instances(data)]
        row(quality, *100 * np.mean(rows, axis=0))


def alone(data):
    """Unrelated objects, each picture by itself and without guidance."""
    paths = images(data / "mattes/all")
    header("--quality", "J")
    for quality in QUALITIES:
        row(quality, np.mean([score(_alone(path, quality), path) for path in paths]))


def _alone(path, quality, **guidance):
    return coseg.cosegment([path], each=True, quality=quality, **guidance).masks[0]


def _worst_error(mask, wanted):
    left, top, right, bottom = box_of(bounding_window(wanted))
    distances = np.abs(signed_distance(np.pad(wanted, 1)))[1:-1, 1:-1]
    return distances[mask != wanted].max(initial=0) / np.hypot(right - left, bottom - top)


def _largest_instances(data):
    for path in (path for paths in groups(data / "coco") for path in paths[:4]):
        ids = np.asarray(Image.open(beside(path, "instances")))
        yield path, ids == np.bincount(ids[ids > 0]).argmax()


def _clicking(path, wanted, quality):
    mask, points = np.zeros_like(wanted), []
    for _ in range(3):
        errors = (np.pad(each, 1).view(np.uint8) for each in (wanted & ~mask, mask & ~wanted))
        depth = sum(cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in errors)[1:-1, 1:-1]
        y, x = map(int, np.unravel_index(depth.argmax(), depth.shape))
        points.append((x, y, bool(wanted[y, x])))
        mask = _alone(path, quality, point={0: points})
        yield jaccard(mask, wanted)
