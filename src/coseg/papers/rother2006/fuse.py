"""Take from a proposed mask only the changes that pay."""

import cv2
import numpy as np

from coseg.core.arrays import Mask
from coseg.papers.rother2006.energy import Descent


def offer_in_pieces(descent: Descent, proposal: Mask) -> bool:
    """Offer the proposal whole, then each connected change that lowers the energy on its own."""
    before = descent.mask
    improved = descent.offer(proposal)
    other = before if improved else proposal
    return descent.offer(_with_paying_pieces(descent, other)) or improved


def _with_paying_pieces(descent: Descent, other: Mask) -> Mask:
    energy, mask = descent.energy, descent.mask
    changed = mask ^ other
    count, pieces = cv2.connectedComponents(changed.view(np.uint8))
    ys, xs = np.divmod(np.flatnonzero(changed), mask.shape[1])
    piece, joins = pieces[ys, xs].astype(np.int64), other[ys, xs]
    signs = np.where(joins, 1, -1)
    gain = np.bincount(piece, signs * energy.background_penalty, count).astype(np.float64)

    cells, cell_of = np.unique(
        piece * len(energy.totals) + energy.bins[ys, xs], return_inverse=True
    )
    owners, bins = np.divmod(cells, len(energy.totals))
    counts = energy.counts(mask)[bins]
    after = energy.bin_cost(counts + np.bincount(cell_of, signs), bins)
    gain += np.bincount(owners, energy.bin_cost(counts, bins) - after, count)

    for (dy, dx), weights in energy.edges.items():
        for way in (1, -1):
            vs, us = ys + way * dy, xs + way * dx
            on = np.flatnonzero((vs >= 0) & (vs < mask.shape[0]) & (us >= 0) & (us < mask.shape[1]))
            on = on[pieces[vs[on], us[on]] != piece[on]]
            weight = weights[ys[on], xs[on]] if way > 0 else weights[vs[on], us[on]]
            heals = mask[vs[on], us[on]] == joins[on]
            gain += np.bincount(piece[on], np.where(heals, weight, -weight), count)
    return mask ^ (gain > 0)[np.asarray(pieces, np.int32)]
