"""Figure 8 of Rother et al. 2006: tracking within a trimap made from the previous mask."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Bins, Mask
from coseg.core.colour import rgb_bins
from coseg.core.guidance import BACKGROUND, OBJECT, Found, Guidance, Picture
from coseg.core.metrics import jaccard
from coseg.core.resize import bounding_window, resize_mask, signed_distance
from coseg.graphcut.edges import FOUR, Edges, contrast_edges
from coseg.graphcut.grid import GridCut
from coseg.outlines.lift import lift_mask
from coseg.papers.rother2006.energy import Energy
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.solve import solve

_LEVELS = 16
_BAND = 0.025  # How far the outline may move between frames, as a share of the diagonal.


@dataclass(frozen=True)
class TrimapTracker:
    settings: HistogramSettings
    match: bool = True
    """If not, this is the figure's rival: a plain cut (Boykov and Jolly 2001) in the trimap."""

    def follow(self, start: Picture, mask: Mask, frames: Iterable[Picture]) -> Iterator[Found]:
        before = start.shrunk(self.settings.pixels)
        mask = resize_mask(mask, before.shape)
        for frame in frames:
            small = frame.shrunk(self.settings.pixels)
            found = small.guidance.enforce(self._step(before, mask, small), True, False)
            full = frame.guidance.enforce(lift_mask(found, frame.rgb), True, False)
            yield Found(full, 1.0 if frame.guidance.example is not None else jaccard(found, mask))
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
        old, new = rgb_bins(before.rgb[window], _LEVELS), rgb_bins(frame.rgb, _LEVELS)
        settings = self.settings
        edges = contrast_edges(frame.rgb, FOUR, floor=settings.edge_floor, gain=settings.edge_gain)
        if self.match:
            energy = Energy(
                new, edges, background_penalty=settings.background_penalty, guidance=trimap
            ).aim(np.bincount(old[previous], minlength=_LEVELS**3))
            mask[window] = solve(energy, settings.solver, image=frame.rgb, start=previous).mask
        else:
            mask[window] = _plain_cut(old, previous, new, edges, trimap)
        return mask


def _plain_cut(old: Bins, previous: Mask, new: Bins, edges: Edges, trimap: Guidance) -> Mask:
    inside, outside = (
        np.bincount(old[side], minlength=_LEVELS**3) + 0.1 for side in (previous, ~previous)
    )
    cost = np.log(outside / outside.sum() / (inside / inside.sum()))[new]
    return GridCut(edges).solve(trimap.constrain(cost))
