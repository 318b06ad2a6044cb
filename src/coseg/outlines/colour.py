"""From scores on patches to an outline on pixels, by local colour models and graph cuts."""

from dataclasses import asdict, dataclass, field

import numpy as np

from coseg.core.arrays import Array, Bins, Mask, Rgb, Shape, sigmoid
from coseg.core.colour import to_lab
from coseg.core.guidance import Guidance
from coseg.core.kernel import kernel
from coseg.core.kmeans import learn_words, nearest_words
from coseg.core.resize import signed_distance
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut
from coseg.outlines.barrier import continuation
from coseg.outlines.outliner import Cut, Sighting, enlarge, probability
from coseg.outlines.settings import OutlineSettings

_PALETTE = 64


@dataclass(frozen=True)
class ColourOutliner:
    """Outlines from the scores and the colours near the boundary. It needs no network."""

    constants: OutlineSettings = field(default_factory=OutlineSettings)

    @property
    def settings(self) -> dict[str, object]:
        return asdict(self.constants)

    def prepare(self, image: Rgb) -> ColourCut:
        return ColourCut(image, self.constants)


class ColourCut:
    """Keeps a picture's edges and flow, so that cuts after the first are cheap."""

    def __init__(self, image: Rgb, settings: OutlineSettings) -> None:
        self._lab, self._settings = to_lab(image), settings
        floor, gain = settings.edge_floor, settings.edge_gain
        self._cut = GridCut(contrast_edges(self._lab, EIGHT, floor=floor, gain=gain))

    def outline(self, sighting: Sighting, guidance: Guidance) -> Cut:
        return Cut(self.cut(sighting.scores, guidance), probability(sighting.scores))

    def cut(self, scores: Array, guidance: Guidance) -> Mask:
        rough = Rough(scores, guidance, self._lab.shape, self._settings)
        if rough.is_trivial:
            return rough.mask
        colours = LocalColours(self._lab, rough.depth > -2, scores.shape, self._settings)
        mask, inside = rough.mask, self._likely_inside(rough)
        for spill in self._settings.spill:
            evidence = colours.evidence(inside, ~mask, spill)
            mask = self._cut.solve(guidance.constrain(-rough.prior - evidence))
            if not mask.any():
                return rough.mask
            inside = mask
        return mask

    def _likely_inside(self, rough: Rough) -> Array:
        # Scores spill furthest over plain sky or water. Colours met there are not the object's.
        plain = continuation(self._lab, ~rough.mask, self._settings.flat_colour, 1 / rough.patch)
        return rough.mask * sigmoid(4 * (rough.depth - self._settings.pull)) * (1 - 0.95 * plain)


class Rough:
    """What the scores alone say about each pixel."""

    def __init__(
        self, scores: Array, guidance: Guidance, shape: Shape, settings: OutlineSettings
    ) -> None:
        smooth = enlarge(scores, shape)
        self.mask = guidance.enforce(smooth > 0)
        self.is_trivial = bool(self.mask.all() or not self.mask.any())
        self.patch = (smooth.size / scores.size) ** 0.5
        """A patch's side in pixels."""
        self.depth = depth = signed_distance(self.mask) / np.float32(self.patch)
        self.prior = np.clip(depth - settings.pull, -8, settings.depth_cap)
        """In log odds."""
        self.prior += settings.score_weight * np.clip(smooth, -1, 1)


class LocalColours:
    """Histograms over a palette made for this picture, one around every patch."""

    def __init__(self, lab: Array, relevant: Mask, grid: Shape, settings: OutlineSettings) -> None:
        palette = learn_words(lab, _PALETTE, among=relevant)
        self._bins = nearest_words(lab, palette)
        gaps = ((palette[:, None] - palette) ** 2).sum(2)
        spread = np.median(np.sort(gaps, axis=1)[:, 1]) + 9
        mixing = np.exp(-np.minimum(gaps / spread, 30))
        self._mixing = (mixing / mixing.sum(1, keepdims=True)).astype(np.float32)
        self._blurs = [_gaussian_matrix(length, settings.colour_reach) for length in grid]
        self._grid, self._cap = grid, settings.colour_cap

    def evidence(self, inside: Array, outside: Array, spill: float) -> Array:
        """Each pixel's log odds for the object, given weights that say where the two lie."""
        behind = self._histograms(outside)
        front = np.maximum(self._histograms(inside) - spill * behind, 0)
        front /= front.sum(2, keepdims=True) + 1e-6
        floor = 0.02 / _PALETTE
        odds = np.log((front + floor) / (behind + floor))
        return np.clip(_look_up(odds, self._bins), -self._cap, self._cap)

    def _histograms(self, weights: Array) -> Array:
        rows, columns = self._grid
        counts = _count(self._bins, weights.astype(np.float32), rows, columns) @ self._mixing
        overall = counts.sum((0, 1))
        down, across = self._blurs
        local = across @ (down @ counts.reshape(rows, -1)).reshape(counts.shape)
        local *= rows * columns / self._bins.size
        local += 0.1 * overall / (overall.sum() + 1e-6) + 1e-9
        return local / local.sum(2, keepdims=True)


def _gaussian_matrix(length: int, spread: float) -> Array:
    gaps = np.subtract.outer(np.arange(length), np.arange(length)) / spread
    return (np.exp(-np.minimum(0.5 * gaps**2, 25)) / (spread * 2.5066)).astype(np.float32)


@kernel
def _count(bins: Bins, weights: Array, rows: int, columns: int) -> Array:
    height, width = bins.shape
    counts = np.zeros((rows, columns, _PALETTE), np.float32)
    column_of = np.arange(width) * columns // width
    for y in range(height):
        row = counts[y * rows // height]
        for x in range(width):
            row[column_of[x], bins[y, x]] += weights[y, x]
    return counts


@kernel
def _look_up(table: Array, bins: Bins) -> Array:
    """Each pixel's entry for its bin, interpolated between the patches around it."""
    rows, columns, _ = table.shape
    height, width = bins.shape
    values = np.empty((height, width), np.float32)
    for y in range(height):
        down = min(max((y + 0.5) * rows / height - 0.5, 0), rows - 1.001)
        above, below, down = table[int(down)], table[int(down) + 1], down - int(down)
        for x in range(width):
            right = min(max((x + 0.5) * (columns / width) - 0.5, 0), columns - 1.001)
            left, colour = int(right), bins[y, x]
            first = above[left, colour] + down * (below[left, colour] - above[left, colour])
            second = above[left + 1, colour] + down * (
                below[left + 1, colour] - above[left + 1, colour]
            )
            values[y, x] = first + (right - left) * (second - first)
    return values
