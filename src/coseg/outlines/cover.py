"""Covering what the object model found with SAM's segments."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.pieces import holes_in, pieces_touching
from coseg.core.resize import bounding_window, box_of, resize_mask
from coseg.outlines.outliner import enlarge
from coseg.outlines.prompter import Prompter, Segment, depth_in, spread_points
from coseg.outlines.settings import ShapeSettings
from coseg.outlines.shapes import Shapes, blend


def cover(prompter: Prompter, scores: Array, draft: Mask, settings: ShapeSettings) -> Shapes:
    """Ask SAM about each large piece of a draft mask, and trust it as far as it agrees."""
    shapes, draft = Shapes.empty(prompter.grid), resize_mask(draft, prompter.grid)
    smooth, patch = enlarge(scores, draft.shape), (draft.size / scores.size) ** 0.5
    least = settings.overruled
    wanted = np.where(draft, smooth.clip(least, 1), smooth.clip(-1, -least))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(draft.view(np.uint8))
    pieces, areas = np.asarray(labels, np.int32), np.append(0, stats[1:, cv2.CC_STAT_AREA])
    largest = np.argsort(-areas, kind="stable")[: settings.most_pieces]
    asked = largest[areas[largest] > patch**2]
    if 2 * areas[asked].sum() <= areas.sum():
        return shapes  # A crowd of small copies: SAM is not even run.
    for number in asked:
        piece = pieces == number
        own = np.where(draft & ~piece, 0, wanted)
        segment = _segment_of(prompter, piece, own, patch, settings)
        if own[segment.mask].sum() > 0:
            shapes.add(segment)

    found, nearest = shapes.logits > 0, _nearest_piece(draft, pieces)
    # A label on a bottle scores like the gap in a handle. Only SAM can tell them apart.
    hollow = pieces_touching(holes_in(draft), holes_in(draft | (smooth > 0)))
    filled = hollow & ~pieces_touching(hollow, hollow & ~found)
    wanted[filled] = 0
    both, either = (
        np.bincount(nearest[region], np.abs(wanted[region]), count)
        for region in (found & draft, found | draft)
    )
    trust = np.zeros(count, np.float32)
    trust[asked] = np.interp(both / (either + 1e-6), settings.trusted_overlap, (0, 1))[asked]
    away = cv2.distanceTransform((~found).view(np.uint8), cv2.DIST_L2, 3)
    shapes.trust = trust[nearest] * np.exp(-(np.minimum(away / (settings.reach * patch), 5) ** 2))
    shapes.settled[filled] = shapes.trust[filled]
    return shapes


def _segment_of(
    prompter: Prompter, piece: Mask, wanted: Array, patch: float, settings: ShapeSettings
) -> Segment:
    """A box alone gives the cleanest outline. Points bring in the parts that it leaves out."""
    slack = settings.slack * patch * np.array([-1, -1, 1, 1])
    frame = np.clip(box_of(bounding_window(piece)) + slack, 0, len(piece)).tolist()
    points = spread_points(np.minimum(depth_in(piece), 2 * patch) * wanted, settings.points)
    answers = prompter.ask((), tuple(frame)) + prompter.ask(points, tuple(frame))
    total = wanted[piece].sum()
    merits = [each.quality + wanted[each.mask].sum() / total for each in answers]
    return blend(answers, merits, settings.tolerance)


def _nearest_piece(draft: Mask, pieces: Array) -> Array:
    sources = cv2.distanceTransformWithLabels(
        (~draft).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return np.append(0, pieces[draft])[np.asarray(sources, np.int32)]
