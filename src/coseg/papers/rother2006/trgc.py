"""Trust region graph cuts (section 3.2 of the paper)."""

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.papers.rother2006.energy import Descent, Energy

ITERATION_LIMIT = 100
_SMALLEST_STEP = 1e-3


def descend(descent: Descent, slopes: Array, limit: int = ITERATION_LIMIT) -> bool:
    """Go on from a mask and the slopes (y) that it minimises. Returns whether it converged."""
    for _ in range(limit):
        descent.iterations += 1
        better = _halving_search(descent, slopes, one_pixel_slopes(descent.energy, descent.mask))
        if better is None:
            return True
        slopes = better
    return False


def one_pixel_slopes(energy: Energy, mask: Mask) -> Array:
    """The histogram term with each pixel in, less that with it out (y tilde)."""
    counts = energy.counts(mask)
    now = energy.bin_cost(counts)
    to_stay = now - energy.bin_cost(np.maximum(counts - 1, 0))
    to_join = energy.bin_cost(counts + 1) - now
    return np.where(mask, to_stay[energy.bins], to_join[energy.bins])


def _halving_search(descent: Descent, slopes: Array, desired: Array) -> Array | None:
    """The best blend of the two slopes, if any lowers the energy. Its mask is accepted."""
    start, start_energy = descent.mask, descent.parts.total
    best, previous, alpha = None, np.inf, 1.0
    while alpha >= _SMALLEST_STEP:  # Rule (b)
        blend = (1 - alpha) * slopes + alpha * desired
        mask = descent.energy.minimise(blend)
        if np.array_equal(mask, start):  # Rule (a)
            break
        parts = descent.energy.parts(mask)
        if parts.total > previous and previous < start_energy:  # Rule (c)
            break
        if descent.offer(mask, parts):
            best = blend
        previous, alpha = parts.total, alpha / 2
    return best
