"""Replaying the editor's changes on the instances that it showed. Each touches only its region."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.boxes import area_of, around, common, pixels_in, redrawn, united
from coseg.core.edits import Edit
from coseg.core.guidance import OBJECT, Guidance, Stroke
from coseg.core.morphology import dilated
from coseg.core.picture import Picture
from coseg.core.resize import Box, as_bytes, window_of
from coseg.core.segmentation import Instance, Segmentation
from coseg.outlines.instances import as_given, instances_of, nearest_labels
from coseg.outlines.lift import lift_mask

Instances = tuple[Instance, ...]
_DOUBT_AFTER_EDIT, _MOST_DOUBT = 0.4, 0.6
_LAST_STEP: WeakKeyDictionary[Edit, tuple[Instances, Instances]] = WeakKeyDictionary()
"""What each edit was last applied to, and what came of it. A new edit then costs only itself."""


@dataclass(frozen=True)
class Edited:
    base: Callable[[], Segmentation]
    edits: tuple[Edit, ...]
    is_accepted: bool
    read: Callable[[], Picture]
    """Gives the picture at full size."""

    def answer(self, picture: Picture | None = None) -> Segmentation:
        """`picture` spares reading it."""
        base = self.base()
        instances, doubt = base.instances, 1 - base.score
        for edit in self.edits:
            shown = instances
            if edit.is_exclusive:
                found = {each.id for each in base.instances}
                instances = tuple(each for each in instances if each.id not in found)
            before, after = _LAST_STEP.get(edit, (None, ()))
            if before != instances:
                picture = picture or (self.read() if edit.region else None)
                after = applied(edit, instances, picture)
                _LAST_STEP[edit] = instances, after
            if edit.region:
                doubt = _doubt_after(doubt, shown, after)
            instances = after
        if self.is_accepted:
            return Segmentation(base.shape, as_given(instances), 1.0)
        return Segmentation(base.shape, instances, round(1 - doubt, 4))


def _doubt_after(doubt: float, before: Instances, after: Instances) -> float:
    """An edit takes a picture's worst error. The larger that was, the larger the next will be."""
    least, most = sorted(sum(each.area for each in state) for state in (before, after))
    return min(_DOUBT_AFTER_EDIT * doubt + 1 - (least + 1) / (most + 1), _MOST_DOUBT)


def applied(edit: Edit, instances: Instances, picture: Picture | None = None) -> Instances:
    """Only an edit with a region needs the picture."""
    chosen = [each for each in instances if each.id in edit.instances or each.label == edit.was]
    rest = sorted(set(instances) - set(chosen), key=lambda each: each.id)
    if edit.region:
        assert picture
        rest = _painted(edit, instances, picture)
    elif edit.tool == "split":
        for each in chosen:
            first = max(edit.into, *(other.id + 1 for other in (*rest, *chosen)))
            rest += _split(each, edit, first)
    elif edit.tool == "merge" and chosen:
        largest = max(chosen, key=lambda each: each.area)
        box = around([each.box for each in chosen])
        rest += _shaped(largest, np.any([pixels_in(each, box) for each in chosen], axis=0), box)
    elif edit.label:
        rest += [replace(each, label=edit.label) for each in chosen]
    return tuple(sorted(rest, key=lambda each: each.id))


def encode_region(region: Mask) -> str:
    png = cv2.imencode(".png", as_bytes(region), [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
    return base64.b64encode(png.tobytes()).decode()


def drawn(points: Sequence[Sequence[float]] | Array, radius: float, shape: Shape) -> Mask:
    """The pixels under a line."""
    line = Stroke(OBJECT, radius, tuple((x, y) for x, y in points))
    strokes = Guidance().with_lines((line,), shape).strokes
    return np.zeros(shape, bool) if strokes is None else strokes > 0


def _painted(edit: Edit, instances: Instances, picture: Picture) -> list[Instance]:
    assert edit.region and edit.window
    box, window = edit.window, window_of(edit.window)
    small = cv2.imdecode(np.frombuffer(base64.b64decode(edit.region), "u1"), cv2.IMREAD_GRAYSCALE)
    region = lift_mask(np.asarray(small) > 0, picture.rgb[window])
    if edit.points:
        region |= drawn(np.subtract(edit.points, box[:2]), edit.radius, region.shape)
    if edit.label and picture.guidance.opaque is not None:
        region &= picture.guidance.opaque[window]

    result, target = [], None
    for each in instances:
        if edit.label and each.id == edit.into:
            target = each
        elif not area_of(common(each.box, box)):
            result.append(each)
        elif each.label == edit.label and edit.tool != "box":
            region &= ~pixels_in(each, box)
            result.append(each)
        else:
            both = around([each.box, box])
            pixels = pixels_in(each, both)
            pixels[window_of(tuple(np.subtract(box, both[:2] * 2)))] &= ~region
            # A box outlines an instance anew, and the old one's crumbs should not stay round it.
            if edit.tool != "box" or 2 * np.count_nonzero(pixels) > each.area:
                result += _shaped(each, pixels, both)
    if edit.label is None or not region.any():
        return [*result, *filter(None, [target])]
    new = Instance.of(edit.into, region, picture.shape, box[:2], label=edit.label)
    if target is None:
        return [*result, new]
    return [*result, united(target, new)]


def _split(instance: Instance, edit: Edit, first_id: int) -> Iterator[Instance]:
    """Along the line as drawn, if that cuts it through, and else along the line's extension."""
    crop, points = instance.crop, np.subtract(edit.points, instance.box[:2], dtype=float)
    line = drawn(points, 1, crop.shape)
    sides = _sides(crop, line)
    if len(np.unique(sides[crop])) < 2:
        along = points[-1] - points[0]
        along *= 2 * sum(instance.shape) / max(np.hypot(*along), 1e-9)
        line = drawn([points[0] - along, *points, points[-1] + along], 1, crop.shape)
        sides = _sides(np.ones_like(crop), line)
    parts = sorted(instances_of(np.maximum(sides, 1) * crop), key=lambda each: -each.area)
    for number, part in enumerate(parts):
        box = tuple(int(each) for each in np.add(part.box, instance.box[:2] * 2))
        twin = replace(instance, id=first_id + number - 1) if number else instance
        yield from _shaped(twin, part.crop, box)  # type: ignore[arg-type]


def _sides(region: Mask, line: Mask) -> Array:
    """Each pixel's nearest among the pieces into which a line cuts a region."""
    cut = (region & ~line).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cut, connectivity=4)
    pieces, areas = np.asarray(labels, np.int32), stats[:, cv2.CC_STAT_AREA]
    beside = np.setdiff1d(pieces[dilated(line & region)], 0)
    # A line along a ragged outline also cuts off crumbs.
    beside = beside[100 * areas[beside] >= areas[beside].max(initial=0)]
    return nearest_labels(pieces * np.isin(pieces, beside))


def _shaped(instance: Instance, pixels: Mask, box: Box) -> list[Instance]:
    """The instance with other pixels, which cover a box. Without any, there is none."""
    return [redrawn(instance, pixels, box[:2])] if pixels.any() else []
