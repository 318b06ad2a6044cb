"""Boxes, and instances compared within them, so that work follows an object's size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from coseg.core.arrays import Mask, Shape
from coseg.core.resize import Box, window_of
from coseg.core.segmentation import Instance


def area_of(box: Box) -> int:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes)
    return min(lefts), min(tops), max(rights), max(bottoms)


def common(a: Box, b: Box) -> Box:
    """Its area is 0 if they do not meet."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def widened(box: Box, margin: int, shape: Shape) -> Box:
    wide = (box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin)
    return common(wide, (0, 0, shape[1], shape[0]))


def holds(outer: ArrayLike, inner: Box) -> bool:
    return bool((np.subtract(outer, inner) * (1, 1, -1, -1) < 0.5).all())


def box_overlap(a: Box, b: Box) -> float:
    both = area_of(common(a, b))
    return both / (area_of(a) + area_of(b) - both)


def pixels_in(instance: Instance, box: Box) -> Mask:
    pixels = np.zeros((box[3] - box[1], box[2] - box[0]), bool)
    if area_of(both := common(instance.box, box)):
        there, here = (window_of(tuple(np.subtract(both, b[:2] * 2))) for b in (instance.box, box))
        pixels[here] = instance.crop[there]
    return pixels


def shared_area(a: Instance, b: Instance) -> int:
    if not area_of(both := common(a.box, b.box)):
        return 0
    return int(np.count_nonzero(pixels_in(a, both) & pixels_in(b, both)))


def overlap(a: Instance | None, b: Instance | None) -> float:
    """The IoU, which is 1 if both are absent."""
    if a is None or b is None:
        return float(a is b)
    both = shared_area(a, b)
    return both / (a.area + b.area - both)


def redrawn(instance: Instance, pixels: Mask, corner: tuple[int, int]) -> Instance:
    new = Instance.of(instance.id, pixels, instance.shape, corner)
    return replace(instance, box=new.box, area=new.area, packed=new.packed)


def stacked(instances: Sequence[Instance]) -> tuple[Instance, ...]:
    """In the order of their numbers. Each has lost the pixels of those that were listed before."""
    kept: list[Instance] = []
    for each in instances:
        if covering := [other for other in kept if shared_area(each, other)]:
            pixels = each.crop & ~np.any([pixels_in(other, each.box) for other in covering], axis=0)
            kept += [redrawn(each, pixels, each.box[:2])] if pixels.any() else []
        else:
            kept.append(each)
    return tuple(sorted(kept, key=lambda each: each.id))


def united(own: Instance, other: Instance) -> Instance:
    """The first, with the pixels of both."""
    box = around([own.box, other.box])
    return redrawn(own, pixels_in(own, box) | pixels_in(other, box), box[:2])


def gap_between(a: Box, b: Box) -> float:
    left, top, right, bottom = common(a, b)
    return float(np.hypot(max(left - right, 0), max(top - bottom, 0)))
