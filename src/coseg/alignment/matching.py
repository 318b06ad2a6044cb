"""Soft matches between two grids of features, and the similarity transform that most agree with."""

import numpy as np

from coseg.alignment.glimpse import cells
from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, unit
from coseg.core.poses import similarity

_SOLID = 0.35  # Of the longest feature vector. Fainter patches are mostly background.
_STRONGEST, _DRAWS, _LEAST_SPAN, _STEPS = 150, 250, 0.3, 5


class Matches:
    """Between the patches of a template and those of a window. Points are complex numbers."""

    def __init__(self, template: Array, seen: Array) -> None:
        (self._sources, ours), (self._targets, theirs) = solid(template), solid(seen)
        alike = unit(ours) @ unit(theirs).T
        odds = np.exp((alike - alike.max()) / SETTINGS.temperature)
        # A match counts as far as each of its ends prefers the other.
        mutual = odds / np.sqrt(odds.sum(1, keepdims=True) * odds.sum(0))
        self._weights = mutual * np.maximum(ours @ theirs.T, 1e-6)
        self._turn, self._shift = self._consensus()
        for _ in range(_STEPS):
            self._improve()

    @property
    def angle(self) -> float:
        return float(np.degrees(np.angle(self._turn)))

    def change(self, angle: float) -> Array:
        """From the template to the window, turned by this angle about the matches' centre."""
        turn = abs(self._turn) * np.exp(1j * np.radians(angle))
        shift = self._shift + (self._turn - turn) * self._centre
        return similarity(shift.real, shift.imag, abs(turn), angle)

    def _consensus(self) -> tuple[complex, complex]:
        """RANSAC on the strongest matches. Among touching copies it settles on one."""
        strongest = np.argsort(-self._weights, axis=None)[:_STRONGEST]
        rows, columns = np.unravel_index(strongest, self._weights.shape)
        sources, targets = self._sources[rows], self._targets[columns]
        pairs = np.random.default_rng(0).integers(0, len(rows), (2, _DRAWS))
        a, b = pairs[:, np.abs(sources[pairs[0]] - sources[pairs[1]]) > _LEAST_SPAN]
        turns = (targets[a] - targets[b]) / (sources[a] - sources[b])
        turns, shifts = np.append(1, turns), np.append(0, targets[a] - turns * sources[a])
        (least, most), angles = SETTINGS.scales, np.abs(np.degrees(np.angle(turns)))
        allowed = (least < np.abs(turns)) & (np.abs(turns) < most) & (angles < SETTINGS.most_turn)
        turns, shifts = turns[allowed, None], shifts[allowed, None]
        support = _agreement(turns * sources + shifts - targets, turns)
        best = np.argmax(support @ self._weights[rows, columns])
        return turns[best, 0], shifts[best, 0]

    def _improve(self) -> None:
        """One step of expectation-maximisation, on all matches."""
        errors = (self._turn * self._sources + self._shift)[:, None] - self._targets
        weights = self._weights * _agreement(errors, self._turn) + 1e-30
        weights /= weights.sum()
        rows, columns = weights.sum(1), weights.sum(0)
        self._centre, target = rows @ self._sources, columns @ self._targets
        ours, theirs = self._sources - self._centre, self._targets - target
        # The ratio of spreads, since least squares would shrink the window with every vague match.
        scale = ((columns @ np.abs(theirs) ** 2 + 1e-3) / (rows @ np.abs(ours) ** 2 + 1e-3)) ** 0.5
        angle = np.angle(ours.conj() @ weights @ theirs)
        self._turn = np.clip(scale, *SETTINGS.scales) * np.exp(1j * angle)
        self._shift = target - self._turn * self._centre


def solid(features: Array) -> tuple[Array, Array]:
    """The positions and the features of the patches that are on the object."""
    flat = features.reshape(len(features) ** 2, -1)
    lengths = np.linalg.norm(flat, axis=1)
    kept = lengths >= _SOLID * lengths.max()
    return cells(len(features))[kept], flat[kept]


def _agreement(errors: Array, turn: Array | complex) -> Array:
    return np.exp(-(errors.real**2 + errors.imag**2) / (2 * SETTINGS.tolerance**2 * np.abs(turn)))
