"""Covering what the object model found with SAM's segments."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.metrics import jaccard
from coseg.core.resize import bounding_window, box_of, resize_mask
from coseg.outlines.outliner import enlarge
from coseg.outlines.prompter import Prompter, Segment, depth_in, spread_points
from coseg.outlines.settings import ShapeSettings

NOTHING = -32.0
"""The logit where SAM has no segment."""


@dataclass
class Shapes:
    """SAM's opinion of a picture, on the grid of its answers."""

    logits: Array
    trust: Array
    """From 0, where SAM was not asked or saw something else altogether, to 1."""
    segments: list[Segment] = field(default_factory=list)

    @classmethod
    def empty(cls, prompter: Prompter) -> "Shapes":
        return cls(np.full(prompter.grid, NOTHING, np.float32), np.zeros(prompter.grid, np.float32))

    def add(self, segment: Segment) -> None:
        np.maximum(self.logits, segment.logits, out=self.logits)
        self.segments.append(segment)

    @property
    def quality(self) -> float:
        if not self.segments:
            return 1.0
        areas = [each.mask.sum() + 1 for each in self.segments]
        return float(np.average([each.quality for each in self.segments], weights=areas))


def cover(prompter: Prompter, scores: Array, draft: Mask, settings: ShapeSettings) -> Shapes:
    """Ask for each large piece by its box, and then click on what the answers leave out."""
    shapes = Shapes.empty(prompter)
    wanted = np.clip(enlarge(scores, prompter.grid), -1, 1)
    patch = (wanted.size / scores.size) ** 0.5
    rough = resize_mask(draft, prompter.grid)
    wanted = np.where(rough, np.maximum(wanted, 0.1), np.minimum(wanted, -settings.against))
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(rough.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    asked = [n + 1 for n in np.argsort(-areas, kind="stable")[: settings.most_prompts] if areas[n] > patch**2]
    if 2 * stats[asked, cv2.CC_STAT_AREA].sum() <= areas.sum():
        return shapes  # A crowd of small copies is not worth SAM's time.

    for number in asked:
        piece = pieces == number
        x0, y0, x1, y1 = box_of(bounding_window(piece))
        h, w = piece.shape
        i = settings.shrink * patch
        frame = (x0 + i * (x0 > 0), y0 + i * (y0 > 0), x1 - i * (x1 < w), y1 - i * (y1 < h))
        points = spread_points(np.minimum(depth_in(piece), 2 * patch) * wanted, settings.points)
        answers = prompter.ask(points, frame)
        near = np.where(rough & ~piece, 0, wanted)
        total = near[piece].sum()
        merits = [each.quality + settings.choose * near[each.mask].sum() / total for each in answers]
        best = answers[int(np.argmax(merits))] if settings.choose else answers[0]
        if near[best.mask].sum() > 0:
            shapes.add(best)

    left = np.isin(pieces, asked)
    for _ in range(settings.most_prompts - len(asked)):
        is_new = shapes.logits <= 0
        depth = depth_in(left & is_new) * wanted
        if depth.max() < settings.least_depth * patch * 0.5:
            break
        (point,) = spread_points(depth, 1)
        answers = prompter.ask([point])
        gains = [(wanted[each.mask & is_new] - settings.accept).sum() * each.quality for each in answers]
        x, y = int(point[0]), int(point[1])
        if max(gains) > 0:
            shapes.add(answers[int(np.argmax(gains))])
        cv2.circle(left.view(np.uint8), (x, y), round(2 * patch), 0, -1)

    nearest = _nearest_piece(rough, pieces)
    weight, found = np.abs(wanted), shapes.logits > 0
    both, either = (np.bincount(nearest[m], weight[m], count) for m in (found & rough, found | rough))
    trust = np.zeros(count, np.float32)
    trust[asked] = np.interp(both / (either + 1e-6), (settings.t0, settings.t1), (0, 1))[asked]
    shapes.trust = trust[nearest]
    return shapes


def _nearest_piece(rough: Mask, pieces: Array) -> Array:
    sources = cv2.distanceTransformWithLabels(
        (~rough).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return np.append(0, pieces[rough])[sources]
