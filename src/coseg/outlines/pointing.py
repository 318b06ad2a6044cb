"""The region that a click, a stroke or a box means, given the mask that is shown.

All of it is at working size, and none of it depends on a learned object.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.colour import to_lab
from coseg.core.guidance import Guidance
from coseg.core.morphology import grown
from coseg.core.pieces import pieces_touching
from coseg.core.resize import Box, bounding_window, resize, resize_mask, touched
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut
from coseg.outlines.barrier import continuation
from coseg.outlines.fused import SamOutliner
from coseg.outlines.outliner import Outliner, Sighting, enlarge
from coseg.outlines.prompter import Prompter, Segment, cell_of, depth_in, spread_points
from coseg.outlines.select import likeness, select
from coseg.outlines.settings import ShapeSettings
from coseg.outlines.shapes import blend


@dataclass(frozen=True)
class PointingSettings:
    """Lengths are in pixels at working size."""

    cap: float = 4.0
    """On SAM's logits, so that an edge of the picture can draw an outline to itself."""
    edges: tuple[float, float] = (0.8, 7.0)
    """The price of an outline: anywhere, and more where the picture has no edge."""
    unsure: float = 0.4
    """A click's reading is passed over if SAM rates it this much below another."""
    sliver: int = 2
    """What a change would leave beside itself goes with it, if it is no deeper than this."""
    reach: float = 0.75
    """A stroke changes nothing further away than this share of its own length."""
    tolerance: float = 0.05
    """Readings of a stroke whose merit is within about this of the best are averaged."""
    spread: float = 12.0
    """A stroke stands for the colours round it within this Lab distance."""
    colour: float = 3.0
    """How much that counts for or against a pixel, in log odds."""
    far: float = 4.0
    """How much it counts against a pixel that it lies at the end of the stroke's reach."""
    width: float = 1.5
    """A stroke explains what lies within so many times its own depth in the error."""


class Pointing:
    """One picture, ready for any number of gestures. Creating it runs SAM's encoder."""

    def __init__(self, image: Rgb, features: Array, outliner: Outliner) -> None:
        """`features` are (rows, columns, width) unit vectors."""
        self.shape, self._features, self._lab = image.shape[:2], features, to_lab(image)
        self._settings, self._shapes = PointingSettings(), ShapeSettings()
        floor, gain = self._settings.edges
        self._edges = contrast_edges(self._lab, EIGHT, floor=floor, gain=gain)
        self._sam, self._grid = None, self.shape
        if isinstance(outliner, SamOutliner):
            self._sam = Prompter(outliner.sam, image, outliner.shapes.selecting_side)
            self._grid = self._sam.grid
            self._sam.ask([(0.5, 0.5, True)])  # The first answer runs the encoder.
        else:
            self._colours = outliner.prepare(image)

    def clicked(self, x: float, y: float, shown: Mask, size: int = 0) -> Mask:
        """The thing at a point. `size` takes a reading so many steps larger, or smaller."""
        point = (x * self._grid[1] / self.shape[1], y * self._grid[0] / self.shape[0], True)
        at = np.zeros(self.shape, bool)
        at[cell_of((x, y, True), self.shape)] = True
        side = shown if shown[at].any() else ~shown
        alike = likeness(self._features, point, self._grid, self._shapes)
        if self._sam:
            readings = sorted(self._sam.ask([point])[1:], key=lambda each: each.mask.sum())
            # SAM's own estimate prefers parts, so deep features choose.
            wanted = alike * resize_mask(side, self._grid)
            least = max(each.quality for each in readings) - self._settings.unsure
            merits = [(r.obeys(point), r.quality > least, wanted[r.mask].sum()) for r in readings]
            best = merits.index(max(merits))
            logits = readings[np.clip(best + size, 0, len(readings) - 1)].logits
            region = self._cut(logits, 0, at)
        else:
            scores = resize(3 * alike + size / 4, self._features.shape[:2])
            region = self._colours.cut(scores, Guidance()) | at
        return self._with_slivers(pieces_touching(region, at), side)

    def boxed(self, box: Box) -> Mask:
        """The one thing that fills a box."""
        guidance = Guidance().with_boxes((box,), self.shape)
        assert guidance.boxes is not None
        if self._sam:
            nothing = np.zeros(self._features.shape[:2], np.float32)
            sighting = Sighting(nothing, nothing, self._features)
            logits = select(self._sam, sighting, guidance, self._shapes).logits
            region = self._cut(logits, 0, np.zeros(self.shape, bool))
        else:
            # Without SAM, it is what is more like the box's inside than like the rest.
            inside = touched(guidance.boxes, self._features.shape[:2])
            rest = self._features[~inside].sum(0) / max(np.count_nonzero(~inside), 1)
            scores = self._features @ (self._features[inside].mean(0) - rest)
            region = self._colours.cut(4 * scores, guidance)
        region &= guidance.boxes
        return region if region.any() else guidance.boxes

    def stroked(self, stroke: Mask, wrong: Mask, is_on: bool) -> Mask:
        """The error that a stroke lies in. `wrong` holds all pixels that it might change."""
        seeds, settings = stroke & wrong, self._settings
        if not seeds.any():
            return seeds
        rows, columns = bounding_window(seeds)
        reach = settings.reach * np.hypot(rows.stop - rows.start, columns.stop - columns.start) + 2
        window = bounding_window(seeds, round(reach) + 1)
        away = _distances(~seeds[window])
        near = np.zeros(self.shape, bool)
        near[window] = away <= reach
        bias = np.full(self.shape, -np.inf, np.float32)
        alike = continuation(
            self._lab[window], seeds[window], settings.spread, settings.spread / reach
        )
        bias[window] = settings.colour * (2 * alike - 1) - settings.far * (away / reach) ** 2
        bias[~near] = -np.inf
        bias[~wrong] = 0
        logits = self._reading(seeds, wrong, near, is_on) if self._sam else np.zeros((1, 1))
        region = self._cut(logits, bias, seeds, near) & wrong
        return self._with_slivers(pieces_touching(region, seeds), wrong) & near

    def _reading(self, seeds: Mask, wrong: Mask, near: Mask, is_on: bool) -> Array:
        """SAM's logits for the error under a stroke."""
        assert self._sam
        cells = touched(seeds, self._grid)
        wrong, near = resize_mask(wrong, self._grid) | cells, resize_mask(near, self._grid)
        points = spread_points(depth_in(cells), self._shapes.points)
        readings = list(self._sam.ask(points))
        # The error may be no thing of its own. Then it is the gap between the object and the mask.
        held = pieces_touching(~wrong if is_on else wrong, near) & ~cells
        if held.any():
            depth = depth_in(held)
            inside = spread_points(
                depth if is_on else depth * _distances(~cells), self._shapes.points
            )
            answers = self._sam.ask([*inside, *((x, y, is_on) for x, y, _ in points)])
            readings += [Segment(a.logits if is_on else -a.logits, a.quality) for a in answers]
        away = _distances(~cells)

        def merit(reading: Segment) -> float:
            region = pieces_touching(reading.mask & wrong, cells)
            # People stroke along the middle of what they mean.
            depth = depth_in(region)
            width = self._settings.width * depth[cells].max() + 1
            explained = (away[region] <= width).mean() if region.any() else 0
            return reading.quality + float(region[cells].mean() * (1 + explained))

        return blend(readings, list(map(merit, readings)), self._settings.tolerance).logits

    def _cut(
        self, logits: Array, bias: Array | float, seeds: Mask, within: Mask | None = None
    ) -> Mask:
        """One cut, in the window that matters, from logits on any grid and odds for each pixel."""
        odds = enlarge(logits, self.shape).clip(-self._settings.cap, self._settings.cap) + bias
        odds[seeds] = np.inf
        likely = odds > 0
        if within is not None:
            likely &= within
        window, region = bounding_window(likely, 6), np.zeros(self.shape, bool)
        if likely.any():
            edges = {offset: prices[window] for offset, prices in self._edges.items()}
            region[window] = GridCut(edges).solve(-odds[window])
        # A thin thing cannot pay for its outline.
        return region if 2 * region.sum() > likely.sum() else likely

    def _with_slivers(self, region: Mask, side: Mask) -> Mask:
        """SAM and the mask rarely agree on an outline to the pixel."""
        rest = side & ~region
        solid = grown(~grown(~rest, self._settings.sliver), self._settings.sliver + 1)
        return region | (rest & ~solid & grown(region & side, 2 * self._settings.sliver))


def _distances(region: Mask) -> Array:
    """From each pixel to the nearest one outside the region."""
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 5)
