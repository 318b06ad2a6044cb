"""The energy of one image against a target histogram: equation 14 of Rother et al. 2006."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from coseg.core.arrays import Array, Bins, Mask
from coseg.core.choices import Divergence
from coseg.core.guidance import Guidance
from coseg.graphcut.edges import Edges, boundary_cost
from coseg.graphcut.grid import GridCut


class Cut(Protocol):
    def solve(self, cost: Array) -> Mask: ...


@dataclass(frozen=True)
class Parts:
    histogram: float
    """Equation 13."""
    background: float
    """The first sum of equation 6."""
    boundary: float
    """The second."""

    @property
    def total(self) -> float:
        return self.histogram + self.background + self.boundary


@dataclass(frozen=True)
class Match:
    mask: Mask
    parts: Parts
    trace: tuple[float, ...]
    """The energy at the start and after each step that was kept. It never rises."""
    stopped: str
    """Why: "converged" or "iteration limit"."""
    iterations: int

    @property
    def energy(self) -> float:
        return self.parts.total


def bin_distance(first: Array, second: Array, divergence: Divergence) -> Array:
    """The distance between two unnormalised histograms, bin by bin. Both kinds are convex.

    Jensen-Shannon is taken in bits, so that a pixel without a partner costs 1 in both.
    """
    if divergence == "l1":
        return np.abs(first - second)
    mean = np.maximum((first + second) / 2, 1e-300)
    one, other = (count * np.log2(np.maximum(count, 1e-300) / mean) for count in (first, second))
    return one + other


class Energy:
    """weight * histogram distance + penalty per background pixel + edges cut.

    `aim` changes the target and keeps the cut, whose flow then serves the next solves.
    """

    def __init__(
        self,
        bins: Bins,
        edges: Edges,
        *,
        background_penalty: float = 0.0,
        divergence: Divergence = "l1",
        guidance: Guidance | None = None,
        cut: Callable[[Edges], Cut] = GridCut,
    ) -> None:
        self.edges, self.divergence = edges, divergence
        self.background_penalty = background_penalty
        self.guidance = guidance or Guidance()
        self._cut = cut(edges)
        # Most of a fine histogram is empty, so only the bins that occur are carried along.
        totals = np.bincount(bins.ravel())
        self._used = np.flatnonzero(totals)
        self.bins = (np.cumsum(totals > 0, dtype=np.int32) - 1)[bins]
        self.totals = totals[self._used]
        self.aim(np.zeros(len(totals)))

    def aim(self, target: Array, weight: float = 1.0) -> Energy:
        self.target, self.weight = target[self._used].astype(np.float64), weight
        self._unreachable = float(np.delete(target, self._used).sum())
        return self

    def counts(self, mask: Mask) -> Array:
        return np.bincount(self.bins[mask], minlength=len(self.totals))

    def histogram(self, mask: Mask, bin_count: int) -> Array:
        """The foreground's histogram over the caller's own bins (h in section 2)."""
        histogram = np.zeros(bin_count)
        histogram[self._used] = self.counts(mask)
        return histogram

    def bin_cost(self, counts: Array, bins: Array | slice = slice(None)) -> Array:
        return self.weight * bin_distance(counts, self.target[bins], self.divergence)

    def parts(self, mask: Mask) -> Parts:
        outside = mask.size - np.count_nonzero(mask)
        return Parts(
            float(self.bin_cost(self.counts(mask)).sum() + self.weight * self._unreachable),
            self.background_penalty * outside if outside else 0.0,
            boundary_cost(self.edges, mask),
        )

    def minimise(self, slopes: Array) -> Mask:
        """The best mask when a cost per foreground pixel (y) stands in for the histogram term."""
        return self._cut.solve(self.guidance.constrain(slopes - self.background_penalty))


class Descent:
    """Keeps the best mask so far. Solvers propose; this accepts."""

    def __init__(self, energy: Energy, mask: Mask) -> None:
        self.energy = energy
        self.mask = energy.guidance.enforce(mask.copy())
        self.parts = energy.parts(self.mask)
        self.iterations = 0
        self._trace = [self.parts.total]

    def offer(self, mask: Mask, parts: Parts | None = None) -> bool:
        parts = parts or self.energy.parts(mask)
        if not parts.total < self.parts.total - 1e-9:
            return False
        self.mask, self.parts = mask, parts
        self._trace.append(parts.total)
        return True

    def result(self, converged: bool) -> Match:
        stopped = "converged" if converged else "iteration limit"
        return Match(self.mask, self.parts, tuple(self._trace), stopped, self.iterations)
