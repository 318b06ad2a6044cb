"""Figure 8 of Rother et al. 2006: tracking within a trimap made from the previous mask."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Bins, Mask, Rgb
from coseg.core.colour import rgb_bins
from coseg.core.guidance import BACKGROUND, OBJECT, Guidance
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.core.resize import bounding_window, resize_mask, signed_distance
from coseg.core.segmentation import Segmentation
from coseg.graphcut.edges import FOUR, Edges, contrast_edges
from coseg.outlines.finish import Outline, finish
from coseg.papers.rother2006.energy import Energy
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.solve import solve

LEVELS = 16
_BAND = 0.025  # How far the outline may move between frames, as a share of the diagonal.


@dataclass(frozen=True)
class TrimapTracker:
    settings: HistogramSettings

    def follow(
        self, start: Picture, mask: Mask, frames: Iterable[Picture]
    ) -> Iterator[Segmentation]:
        before = start.shrunk(self.settings.pixels)
        mask = resize_mask(mask, before.shape)
        for frame in frames:
            small = frame.shrunk(self.settings.pixels)
            found = small.guidance.enforce(self._step(before, mask, small))
            score = 1.0 if frame.guidance.example is not None else jaccard(found, mask)
            yield finish(frame, Outline(score, found))
            before, mask = small, found

    def _step(self, before: Picture, previous: Mask, frame: Picture) -> Mask:
        mask = np.zeros(frame.shape, bool)
        if not previous.any() or frame.guidance.example is not None:
            return mask
        band = round(_BAND * math.hypot(*frame.shape))
        window = bounding_window(previous, 2 * band)
        previous, frame = previous[window], frame.cropped(window)
        depth = signed_distance(previous)
        labels = np.select([depth > band, depth < -band], [OBJECT, BACKGROUND]).astype(np.uint8)
        trimap = Guidance(strokes=frame.guidance.enforce(labels, OBJECT, BACKGROUND))
        old, new = rgb_bins(before.rgb[window], LEVELS), rgb_bins(frame.rgb, LEVELS)
        settings = self.settings
        edges = contrast_edges(frame.rgb, FOUR, floor=settings.edge_floor, gain=settings.edge_gain)
        mask[window] = self.cut(old, previous, new, frame.rgb, edges, trimap)
        return mask

    def cut(
        self, old: Bins, previous: Mask, new: Bins, image: Rgb, edges: Edges, trimap: Guidance
    ) -> Mask:
        """The region of the new frame that matches the previous mask's histogram."""
        penalty = self.settings.background_penalty
        energy = Energy(new, edges, background_penalty=penalty, guidance=trimap)
        energy = energy.aim(np.bincount(old[previous], minlength=LEVELS**3))
        return solve(energy, self.settings.solver, image=image, start=previous).mask
