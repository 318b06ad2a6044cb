"""The submodular-supermodular procedure (Narasimhan and Bilmes 2005; section 3.1 of the paper)."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.choices import Ordering
from coseg.core.kernel import kernel
from coseg.core.resize import signed_distance
from coseg.papers.rother2006.energy import Descent, Energy

ITERATION_LIMIT = 50
_BLOCK = 10


def descend(descent: Descent, ordering: Ordering) -> tuple[Array, bool]:
    """Cut under upper bounds until the energy stays. Returns the last bound, and whether it did."""
    random = np.random.default_rng(0)
    for _ in range(ITERATION_LIMIT):
        mask = descent.mask
        priority = signed_distance(mask) if ordering == "distance" else _random_blocks(mask, random)
        slopes = upper_bound(descent.energy, priority)
        descent.iterations += 1
        if not descent.offer(descent.energy.minimise(slopes)):
            return slopes, True
    return slopes, False


def upper_bound(energy: Energy, priority: Array) -> Array:
    """What each pixel adds to the histogram term when pixels join in falling order of priority.

    The sum of these is exact for every start of that order, and too high for any other mask.
    """
    ranks = ranks_in_bins(energy, priority)
    return energy.bin_cost(ranks + 1, energy.bins) - energy.bin_cost(ranks, energy.bins)


def ranks_in_bins(energy: Energy, priority: Array) -> Array:
    """For each pixel, how many of its bin come before it. Ties go in raster order."""
    # One integer key sorts several times faster than a stable sort of floats.
    bits = (-priority.astype(np.float32)).ravel().view(np.int32).astype(np.int64)
    keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) << 32 | np.arange(bits.size)
    order = np.sort(keys) & 0xFFFFFFFF
    return _ranks(energy.bins.ravel(), order, len(energy.totals)).reshape(priority.shape)


def greedy_mask(energy: Energy) -> Mask:
    """The greedy start of section 3.3: from each bin, as many pixels as the target has.

    The paper leaves open which. Those among other wanted pixels make the better start.
    """
    wanted = np.minimum(energy.target / energy.totals, 1).astype(np.float32)[energy.bins]
    priority = cv2.GaussianBlur(wanted, (0, 0), max(1.0, wanted.size**0.5 / 60))
    return ranks_in_bins(energy, priority) < np.rint(energy.target)[energy.bins]


def _random_blocks(mask: Mask, random: np.random.Generator) -> Array:
    rows, columns = (np.arange(length) // _BLOCK for length in mask.shape)
    blocks = random.random((rows[-1] + 1, columns[-1] + 1))
    return blocks[rows[:, None], columns] + 2 * mask


@kernel
def _ranks(bins: Array, order: Array, bin_count: int) -> Array:
    seen = np.zeros(bin_count, np.int32)
    ranks = np.empty(len(bins), np.int32)
    for pixel in order:
        ranks[pixel] = seen[bins[pixel]]
        seen[bins[pixel]] += 1
    return ranks
