"""From a picture's boxes, clicks and strokes to the regions that they mean, class by class."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.guidance import BACKGROUND, Guidance
from coseg.core.labelling import Labelling
from coseg.core.resize import Box, touched
from coseg.core.segmentation import union_of
from coseg.objects.classes.scores import Taught
from coseg.objects.view import View
from coseg.outlines.copies import Copy
from coseg.outlines.fused import SamOutliner
from coseg.outlines.outliner import Outliner, Sighting, enlarge
from coseg.outlines.prompter import Point, Prompter, Segment, depth_in, spread_points
from coseg.outlines.select import likeness, select
from coseg.outlines.settings import ShapeSettings
from coseg.outlines.shapes import SURE

_POINTS_OF_A_STROKE, _MOST_STROKES = 3, 12


@dataclass
class Scene:
    """One picture with its guidance, on the grid on which its instances are told apart."""

    view: View
    outliner: Outliner
    classes: tuple[str, ...]
    side: int
    """SAM sees the picture at this size."""

    @cached_property
    def prompter(self) -> Prompter | None:
        if not isinstance(self.outliner, SamOutliner):
            return None
        return Prompter(self.outliner.sam, self.view.picture.rgb, self.side)

    @property
    def grid(self) -> Shape:
        return self.prompter.grid if self.prompter else self.view.picture.shape

    @property
    def labelling(self) -> Labelling:
        picture = self.view.picture
        return picture.guidance.labelling or Labelling(picture.shape)

    def beliefs(self, of_patches: Array) -> Array:
        """(classes, rows, columns), raised and lowered to agree with the guidance."""
        beliefs = np.array([enlarge(b.reshape(self.view.shape), self.grid) for b in of_patches.T])
        for kind, region in self.pointed:
            beliefs[:, region] = 0
            beliefs[kind, region] = 1
        for kind, label in enumerate(self.classes):
            beliefs[kind, self._refused(label)] = 0
            if self.labelling.closes(label) or label in dict(self.labelling.boxes):
                beliefs[kind] = 0
        return beliefs

    def taught(self) -> Taught:
        labelling, view, guidance = self.labelling, self.view, self.view.picture.guidance
        shares = np.zeros((len(view), len(self.classes)), np.float32)
        is_open = np.ones(shares.shape, bool)
        regions = [*self.pointed, *((each.kind, each.segment.mask) for each in self.boxed)]
        for kind, label in enumerate(self.classes):
            if own := [each for each in labelling.instances if each.label == label]:
                shares[:, kind] = view.covered(union_of(own, labelling.shape))
            is_open[:, kind] = not labelling.closes(label)
            is_open[view.covered(self._refused(label)) > 0.3, kind] = False
        for kind, region in regions:
            shares[:, kind] = np.maximum(shares[:, kind], view.covered(region))
        if guidance.example is not None:  # A retouched mask says where the classes are, not which.
            inside = view.covered(guidance.example)[:, None]
            shares = np.minimum(shares, inside) if self.classes[1:] else inside
            is_open = (inside > 0.5) & np.ones_like(is_open)
        return Taught(view, shares, is_open & (shares.sum(1, keepdims=True) < 0.1))

    @cached_property
    def boxed(self) -> list[Copy]:
        """One instance for each box."""
        return [
            Copy(self.classes.index(label), self._in_box(label, box), 1.0, box)
            for label, box in self.labelling.boxes
        ]

    @cached_property
    def pointed(self) -> list[tuple[int, Mask]]:
        """The region that each click or stroke means, unless a box or an earlier one holds it."""
        regions: list[tuple[int, Mask]] = []
        for kind, label in enumerate(self.classes):
            held = np.zeros(self.grid, bool)
            for each in self.boxed:
                held |= each.segment.mask & (each.kind == kind)
            for points in self._points(label, is_on=True):
                if not all(held[int(y), int(x)] for x, y, _ in points):
                    regions.append((kind, self._clicked(points + self._against(label)).mask))
                    held |= regions[-1][1]
        return regions

    def strokes(self, label: str, shape: Shape, *, is_on: bool) -> Mask:
        """A class's strokes and clicks of one kind. What is on another class is off this one."""
        labelling = self.labelling

        def counts(name: str, side: bool) -> bool:
            return side == is_on if name == label else side and not is_on

        painted = [each for each, side in labelling.strokes if counts(each.label, side)]
        mask = np.zeros(shape, bool)
        if painted:
            mask = touched(union_of(painted, labelling.shape), shape)
        for name, (x, y, side) in labelling.clicks:
            if counts(name, side):
                mask[y * shape[0] // labelling.shape[0], x * shape[1] // labelling.shape[1]] = True
        if not is_on and (unnamed := self.view.picture.guidance.strokes) is not None:
            mask |= touched(unnamed == BACKGROUND, shape)
        return mask

    def _points(self, label: str, *, is_on: bool) -> list[list[Point]]:
        """A few for each stroke."""
        mask = self.strokes(label, self.grid, is_on=is_on)
        if not mask.any():
            return []
        count, pieces = cv2.connectedComponents(mask.view(np.uint8))
        return [
            [(x, y, is_on) for x, y, _ in spread_points(depth_in(pieces == n), _POINTS_OF_A_STROKE)]
            for n in range(1, min(count, _MOST_STROKES + 1))
        ]

    def _against(self, label: str) -> list[Point]:
        return [point for points in self._points(label, is_on=False) for point in points]

    def _refused(self, label: str) -> Mask:
        """What strokes and clicks off a class mean. It never includes what was pointed at."""
        if label not in self._refusals:
            own = [p for points in self._points(label, is_on=True) for p in points]
            region = self.strokes(label, self.grid, is_on=False)
            for points in self._points(label, is_on=False):
                inverse = [(x, y, not side) for x, y, side in (*points, *own)]
                region |= self._clicked(inverse).mask
            for kind, pointed in self.pointed:
                region &= ~pointed if self.classes[kind] == label else True
            self._refusals[label] = region
        return self._refusals[label]

    @cached_property
    def _refusals(self) -> dict[str, Mask]:
        return {}

    def _clicked(self, points: list[Point]) -> Segment:
        shares = np.divide(points, [*self.grid[::-1], 1])
        return self._selected(Guidance(clicks=shares), points)

    def _in_box(self, label: str, box: Box) -> Segment:
        frame = np.divide(box, self.labelling.shape[::-1] * 2).clip(0, 1)
        points = [p for side in (True, False) for ps in self._points(label, is_on=side) for p in ps]
        shares = np.reshape(points, (-1, 3)) / [*self.grid[::-1], 1]
        x0, y0, x1, y1 = frame * (self.grid[::-1] * 2)
        inside = np.zeros(self.grid, bool)
        inside[int(y0) : int(np.ceil(y1)), int(x0) : int(np.ceil(x1))] = True
        guidance = Guidance(boxes=inside, frames=frame[None], clicks=shares)
        segment = self._selected(guidance, [((x0 + x1) / 2, (y0 + y1) / 2, True)])
        logits = np.where(inside, segment.logits, -SURE)
        return replace(
            segment, logits=logits if logits.max() > 0 else np.where(inside, SURE, -SURE)
        )

    def _selected(self, guidance: Guidance, points: list[Point]) -> Segment:
        features, settings = self.view.deep.reshape(*self.view.shape, -1), ShapeSettings()
        if self.prompter:
            nothing = np.zeros(self.view.shape, np.float32)
            sighting = Sighting(nothing, nothing, features)
            return select(self.prompter, sighting, guidance, settings).segments[0]
        # Without SAM, it is what is more like the points on it than like those off it.
        alike = [
            [likeness(features, p, self.grid, settings) for p in points if p[2] == side]
            for side in (1, 0)
        ]
        scores = np.max(alike[0], axis=0) - np.max([np.zeros(self.grid), *alike[1]], axis=0)
        scores = cv2.resize(3 * scores, self.view.shape[::-1], interpolation=cv2.INTER_AREA)
        mask = self.outliner.prepare(self.view.picture.rgb).cut(
            scores, Guidance(boxes=guidance.boxes)
        )
        return Segment(np.where(mask, SURE, -SURE).astype(np.float32), 1.0)
