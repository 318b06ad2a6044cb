"""SIFT features (Lowe 2004), and the similarity transform on which two sets of them agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, unit

_MOST = 6000
_RATIO = 0.85
_LEAST_INLIERS = 7
_TOLERANCE = 3.0


@dataclass(frozen=True)
class Corners:
    frames: Array
    """(count, 2) complex: the position x + iy, and size * exp(i angle)."""
    descriptors: Array

    @classmethod
    def of(cls, image: Rgb, mask: Mask | None = None) -> Corners:
        sift = cv2.SIFT.create(_MOST, contrastThreshold=0.01, enable_precise_upscale=True)
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        points, descriptors = sift.detectAndCompute(
            grey, None if mask is None else mask.view(np.uint8)
        )
        frames = [(complex(*p.pt), p.size * np.exp(1j * np.radians(p.angle))) for p in points]
        roots = unit(np.sqrt(descriptors)) if points else np.zeros((0, 128), np.float32)
        return cls(np.array(frames, complex).reshape(-1, 2), roots)

    @property
    def mirrored(self) -> Corners:
        """Those of the image with x negated. Each descriptor is mirrored about its own axis."""
        histograms = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1][..., -np.arange(8)]
        return Corners(-self.frames.conj(), histograms.reshape(-1, 128))


@dataclass(frozen=True)
class Similarity:
    matrix: Array
    """3x3, from the first image to the second."""
    inliers: Array
    """(count, 2): the x and y in the first image of the matches that agree."""


def find_similarity(first: Corners, second: Corners) -> Similarity | None:
    """Each match proposes a transform by its size and angle; the one that most agree with wins."""
    if min(len(first.frames), len(second.frames)) < _LEAST_INLIERS:
        return None
    table = first.descriptors @ second.descriptors.T
    rows, best = np.arange(len(table)), table.argmax(1)
    nearest = table[rows, best]
    mutual = nearest >= table.max(0)[best]
    table[rows, best] = 0
    clear = np.flatnonzero(mutual & (1 - nearest <= _RATIO**2 * (1 - table.max(1))))[:600]
    (source, source_frame), (target, target_frame) = (
        first.frames[clear].T,
        second.frames[best[clear]].T,
    )
    if len(source) < _LEAST_INLIERS:
        return None

    turns = target_frame / source_frame
    predicted = turns[:, None] * (source - source[:, None])
    close = np.abs(target - target[:, None] - predicted) <= _TOLERANCE + 0.15 * np.abs(predicted)
    alike = np.abs(turns / turns[:, None] - 1) < 0.35
    agreeing = (close & alike)[(close & alike).sum(1).argmax()]
    for tolerance in (4, 2, 1, 1):
        if len(np.unique(np.round(source[agreeing]))) < _LEAST_INLIERS:
            return None
        design = np.stack([source, np.ones_like(source)], axis=1)
        turn, shift = np.linalg.lstsq(design[agreeing], target[agreeing])[0]
        agreeing = np.abs(turn * source + shift - target) <= tolerance * _TOLERANCE
    matrix = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    return Similarity(np.array(matrix), np.stack([source.real, source.imag], 1)[agreeing])
