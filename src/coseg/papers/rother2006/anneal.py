"""`solver="auto"`: the bound of SSP, averaged over ever less uncertain orderings.

SSP gives the pixels that fit into their bin's target a reward and the others a penalty, by a
hard ranking, and so never strays far from its start. Superdifferential cuts (Taniai, Matsushita
and Naemura 2015) soften the ranking by pooling pixels of similar depth. Here every pixel gets a
probability of fitting, sigmoid(depth / temperature + offset), with one offset per bin chosen so
that the bin expects its target. At infinite temperature this is the bin's share of the target,
which needs no start; at zero it is SSP. A few trust region steps end the search, and of every cut
only the pieces that lower the energy are kept.
"""

import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.kernel import kernel
from coseg.papers.rother2006 import ssp, trgc
from coseg.papers.rother2006.energy import Descent, Energy
from coseg.papers.rother2006.fuse import offer_in_pieces
from coseg.papers.rother2006.geodesic import Depth

_TEMPERATURES = np.geomspace(20, 0.5, 10, dtype=np.float32)
_LEAST_GAIN = 1e-3
_BOUND_STEPS = 4
_TRUST_STEPS = (0.5, 0.25, 0.125)


def descend(descent: Descent, image: Rgb | None) -> bool:
    """Returns whether the upper bounds had stopped lowering the energy."""
    energy, shape = descent.energy, descent.mask.shape
    depth_of, ranking = Depth(shape, image), SoftRanking(energy)

    def cut(slopes: Array) -> bool:
        descent.iterations += 1
        return offer_in_pieces(descent, energy.minimise(slopes))

    cut(ranking.slopes(np.zeros(shape, np.float32)))
    for temperature in _TEMPERATURES:
        before, mask = descent.parts.total, descent.mask
        has_outline = mask.any() and not mask.all()
        cut(
            ranking.slopes(depth_of(mask if has_outline else ssp.greedy_mask(energy)) / temperature)
        )
        if before - descent.parts.total <= _LEAST_GAIN * abs(before):
            break

    converged = False
    for _ in range(_BOUND_STEPS):
        bound = ssp.upper_bound(energy, depth_of(descent.mask))
        if converged := not cut(bound):
            break
    for alpha in _TRUST_STEPS:
        cut((1 - alpha) * bound + alpha * trgc.one_pixel_slopes(energy, descent.mask))
    return converged


class SoftRanking:
    def __init__(self, energy: Energy) -> None:
        self._bins = energy.bins
        totals = energy.totals
        self._wanted = wanted = np.minimum(energy.target, totals)
        self._share = wanted / totals
        least = energy.bin_cost(wanted)
        self._reward = (least - energy.bin_cost(0 * wanted)) / np.maximum(wanted, 1e-9)
        self._penalty = (energy.bin_cost(totals) - least) / np.maximum(totals - wanted, 1e-9)
        self._mixed = np.flatnonzero(((self._share > 0) & (self._share < 1))[self._bins])

    def slopes(self, logits: Array) -> Array:
        fits = self._share[self._bins]
        bins = self._bins.ravel()[self._mixed]
        odds = np.exp(np.clip(logits.ravel()[self._mixed], -40, 40))
        fits.ravel()[self._mixed] = _balance(odds, bins, self._wanted)
        return self._penalty[self._bins] + fits * (self._reward - self._penalty)[self._bins]


@kernel
def _balance(odds: Array, bins: Array, wanted: Array) -> Array:
    """Probabilities with these odds times a factor per bin, whose sums are as wanted."""
    count = len(wanted)
    low, high, offset = np.full(count, -50.0), np.full(count, 50.0), np.zeros(count)
    chances = np.empty(len(odds))
    unsettled = np.arange(len(odds))
    settled = np.zeros(count, np.bool_)
    for _ in range(30):
        factor, total, slope = np.exp(offset), np.zeros(count), np.zeros(count)
        kept = 0
        for pixel in unsettled:
            which = bins[pixel]
            if not settled[which]:
                chance = 1 - 1 / (1 + odds[pixel] * factor[which])
                chances[pixel] = chance
                total[which] += chance
                slope[which] += chance * (1 - chance)
                unsettled[kept] = pixel
                kept += 1
        unsettled = unsettled[:kept]
        if kept == 0:
            break
        # Newton's method, falling back on bisection where it would leave the bracket.
        for which in range(count):
            error = total[which] - wanted[which]
            settled[which] |= abs(error) < 0.02 + 0.02 * slope[which]
            if not settled[which]:
                (high if error > 0 else low)[which] = offset[which]
                step = offset[which] - error / (slope[which] + 1e-12)
                inside = low[which] < step < high[which]
                offset[which] = step if inside else (low[which] + high[which]) / 2
    return chances
