"""The objects that boxes and clicks point at."""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.guidance import Guidance
from coseg.core.morphology import dilated
from coseg.core.pieces import holes_in
from coseg.core.resize import bounding_window, box_of
from coseg.outlines.outliner import Sighting, enlarge
from coseg.outlines.prompter import (
    Frame,
    Point,
    Prompter,
    Segment,
    cell_of,
    depth_in,
)
from coseg.outlines.settings import ShapeSettings
from coseg.outlines.shapes import SURE, Shapes, blend

_RIM = 5  # In cells.
_MOST_CLICKS = 32  # Of those before a click, when its effect is judged.


def select(
    prompter: Prompter, sighting: Sighting, guidance: Guidance, settings: ShapeSettings
) -> Shapes:
    """One object for each box. Without boxes, the one object that the clicks describe."""
    shapes, clicks = Shapes.empty(prompter.grid), clicks_of(guidance, prompter.grid)
    shapes.trust[:] = 1
    for x0, y0, x1, y1 in (guidance.frames * np.tile(prompter.grid[::-1], 2)).tolist():
        inside = [each for each in clicks if x0 <= each[0] < x1 and y0 <= each[1] < y1]
        segment = _boxed(prompter, (x0, y0, x1, y1), inside, sighting, settings)
        if tighter := _tightened(segment, (x0, y0, x1, y1), sighting, settings):
            segment = _boxed(prompter, tighter, inside, sighting, settings)
        shapes.add(segment)
    if not shapes.segments:
        shapes.add(_clicked(prompter, clicks, sighting.features, settings))
    return shapes


def clicks_of(guidance: Guidance, grid: Shape) -> list[Point]:
    return [
        (x * grid[1], y * grid[0], bool(is_on))
        for x, y, is_on in guidance.clicks.tolist()
        if 0 <= x < 1 and 0 <= y < 1
    ]


def likeness(features: Array, point: Point, grid: Shape, settings: ShapeSettings) -> Array:
    """Positive where the picture is of a kind with the point, by its deep features."""
    rows, columns, _ = features.shape
    row, column = cell_of(point, grid)
    similar = features @ features[row * rows // grid[0], column * columns // grid[1]]
    return enlarge(similar - np.interp(settings.alike, (0, 1), (similar.mean(), 1)), grid)


def is_meant(depth: Array, marked: Mask | tuple[int, int]) -> bool:
    """Whether marked cells, or one cell, mean all of a region, given the depths within that.

    People mark the middle of what they mean. A mark on a handle does not mean the whole jug.
    """
    under = np.extract(depth[marked] > 0, depth[marked])
    return bool(under.size and 2 * np.median(under) >= depth.max())


def _boxed(
    prompter: Prompter,
    frame: Frame,
    clicks: Sequence[Point],
    sighting: Sighting,
    settings: ShapeSettings,
) -> Segment:
    """Of SAM's readings, those that it is sure of and that reach the box's sides."""
    answers = prompter.ask(clicks, frame)
    merits = [each.quality + _fit(each, frame) + sum(map(each.obeys, clicks)) for each in answers]
    segment = blend(answers, merits, settings.tolerance)
    allowed = [each for each in answers if all(map(each.obeys, clicks))]
    return _with_contents(segment, allowed, sighting.unstroked)


def _with_contents(segment: Segment, readings: Sequence[Segment], scores: Array) -> Segment:
    """Fill its holes where the scores and another reading both find the object.

    SAM may read a box round a cup as the cup without its coffee. No reading fills the handle.
    """
    is_hole = holes_in(segment.mask)
    fullest = np.max([each.logits for each in (segment, *readings)], axis=0)
    is_filled = is_hole & (fullest > 0) & (enlarge(scores, is_hole.shape) > 0)
    return Segment(np.where(is_filled, fullest.clip(max=SURE), segment.logits), segment.quality)


def _tightened(
    segment: Segment, frame: Frame, sighting: Sighting, settings: ShapeSettings
) -> Frame | None:
    """A frame round the thing inside, if this one is so wide that SAM took the ground for it."""
    inside = np.zeros_like(segment.mask)
    left, top, right, bottom = map(round, frame)
    inside[top:bottom, left:right] = True
    things = [enlarge(each, inside.shape) > 0 for each in sighting.things]
    thing = next((each & inside for each in things if (each & inside).any()), None)
    if thing is None or thing[segment.mask].sum() > settings.ground * segment.mask.sum():
        return None
    rim = inside & (depth_in(inside) < _RIM)
    if segment.quality > settings.sure and segment.mask[rim].mean() < 1 / 2:
        return None  # A plain thing, such as a chair, that the box fits.
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(thing.view(np.uint8))
    return box_of(bounding_window(pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()))


def _fit(segment: Segment, frame: Frame) -> float:
    """The IoU of a frame and the segment's own box."""
    corners = np.reshape([frame, box_of(bounding_window(segment.mask))], (2, 2, 2))
    both = np.maximum(corners[:, 1].min(0) - corners[:, 0].max(0), 0).prod()
    return float(both / (np.diff(corners, axis=1).prod(2).sum() - both + 1e-9))


def _clicked(
    prompter: Prompter, clicks: Sequence[Point], features: Array, settings: ShapeSettings
) -> Segment:
    """SAM's own estimate prefers parts, so deep features choose among one click's readings."""
    answers = [_without_copies(each, clicks) for each in prompter.ask(clicks)]
    if len(clicks) != 1:
        *earlier, last = clicks or [(0.0, 0.0, True)]
        if last[2] or not any(each[2] for each in earlier):
            return answers[0]
        # A click off the object's edge can make SAM drop most of it. Such a click is left to trim
        # the earlier answer where it lies.
        before = _clicked(prompter, earlier[-_MOST_CLICKS:], features, settings)
        depth = depth_in(before.mask & ~answers[0].mask)
        is_fair = not depth.any() or is_meant(depth, cell_of(last, depth.shape))
        return answers[0] if is_fair else before
    wanted = likeness(features, clicks[0], prompter.grid, settings)
    return max(answers, key=lambda each: (each.obeys(clicks[0]), wanted[each.mask].sum()))


def _without_copies(segment: Segment, clicks: Sequence[Point]) -> Segment:
    """Drop the pieces that hold no click and are large enough to be another copy.

    Smaller ones stay: they are mostly parts of the object beyond something that hides it.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats(segment.mask.view(np.uint8))
    pieces, areas = np.asarray(labels, np.int32), np.append(0, stats[1:, cv2.CC_STAT_AREA])
    clicked = [pieces[cell_of(each, pieces.shape)] for each in clicks if each[2]]
    if not areas[clicked].any():
        return segment
    is_copy = 2 * areas > areas[clicked].max()
    is_copy[clicked] = False
    dropped = dilated(is_copy[pieces])
    return Segment(np.where(dropped, -SURE, segment.logits), segment.quality)
