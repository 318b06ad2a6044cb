"""Strokes and clicks as corrections: each adds or removes one of SAM's segments, where it lies."""

from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.guidance import BACKGROUND, OBJECT, Guidance
from coseg.core.morphology import dilated
from coseg.core.pieces import pieces_touching
from coseg.core.resize import touched
from coseg.outlines.outliner import Sighting, enlarge
from coseg.outlines.prompter import Point, Prompter, Segment, cell_of, depth_in, spread_points
from coseg.outlines.select import clicks_of, is_meant, likeness
from coseg.outlines.settings import ShapeSettings
from coseg.outlines.shapes import SURE, Shapes

_MOST_MARKS = 32  # Further ones still act through the scores, and on their own pixels.


@dataclass(frozen=True)
class Mark:
    """One stroke or click, on the grid of SAM's answers."""

    cells: Mask
    is_on: bool
    click: Point | None = None


def marks_of(guidance: Guidance, grid: Shape) -> list[Mark]:
    """The strokes, the largest first, and then the clicks in their order."""
    if guidance.strokes is None:
        return []
    clicks = []
    for click in clicks_of(guidance, grid):
        clicks.append(Mark(np.zeros(grid, bool), click[2], click))
        clicks[-1].cells[cell_of(click, grid)] = True
    by_clicks = dilated(np.any([np.zeros(grid, bool), *(each.cells for each in clicks)], axis=0))
    strokes = []
    for label in (OBJECT, BACKGROUND):
        cells = touched(guidance.strokes == label, grid) & ~by_clicks
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
        largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:_MOST_MARKS]
        strokes += [Mark(pieces == number, label == OBJECT) for number in largest]
    return strokes + clicks


def correct(
    shapes: Shapes,
    found: Mask,
    marks: list[Mark],
    prompter: Prompter,
    sighting: Sighting,
    settings: ShapeSettings,
) -> None:
    """Change `shapes` wherever a mark contradicts `found`, the mask without marks."""
    for mark in marks:
        sign, wrong = (1, ~found) if mark.is_on else (-1, found)
        if not (mark.cells & wrong).any():
            continue
        if mark.click:
            wanted = likeness(sighting.features, mark.click, prompter.grid, settings)
        else:
            wanted = sign * enlarge(sighting.scores, prompter.grid).clip(-1, 1)
        opposed = np.any([0 * found, *(m.cells for m in marks if m.is_on != mark.is_on)], axis=0)
        if not (change := _best_change(mark, wrong, opposed, wanted, prompter, settings)):
            continue
        segment, region = change
        near = dilated(region)
        agreed = np.maximum(sign * shapes.logits, np.minimum(segment.logits, SURE))
        shapes.logits[near], shapes.trust[near] = sign * agreed[near], 1
        shapes.settled[region] = sign
        found = found ^ region


def confined(before: Mask, after: Mask, strokes: Array) -> Mask:
    """The stroked mask, less the changes that go far beyond the strokes that caused them."""
    result = after.copy()
    for label, change in ((OBJECT, after & ~before), (BACKGROUND, before & ~after)):
        depth, stroked = depth_in(change), (strokes == label) & change
        pieces = np.asarray(cv2.connectedComponents(change.view(np.uint8))[1], np.int32)
        for number in np.unique(pieces[stroked]):
            piece = pieces == number
            if not is_meant(depth * piece, stroked):
                away = cv2.distanceTransform((~stroked).view(np.uint8), cv2.DIST_L2, 5)
                undone = piece & (away > depth[piece & stroked].max())
                result[undone] = before[undone]
    return result


def _best_change(
    mark: Mark,
    wrong: Mask,
    opposed: Mask,
    wanted: Array,
    prompter: Prompter,
    settings: ShapeSettings,
) -> tuple[Segment, Mask] | None:
    """SAM's best reading of what lies under the mark, and the part of it that would change."""
    best, most = None, 0.0
    for segment in prompter.ask(spread_points(depth_in(mark.cells & wrong), settings.points)):
        region = _attached(segment.mask & wrong, mark.cells)
        if (region & opposed).any() or not is_meant(depth_in(region), mark.cells):
            continue
        if (gain := wanted[region].sum()) > most:
            best, most = (segment, region), gain
    return best


def _attached(region: Mask, cells: Mask) -> Mask:
    """The part of a region at these cells, without the slivers that trail along an outline."""
    core = ~dilated(~region) | (region & cells)
    return region & dilated(pieces_touching(core, cells & region), 2)
