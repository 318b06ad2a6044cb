"""`coseg.match_histogram`: find a coherent region that has a given histogram."""

import numpy as np
from numpy.typing import ArrayLike

from coseg.core import choices
from coseg.core.arrays import Mask, Rgb
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.guidance import Guidance
from coseg.graphcut.edges import Edges, checked_edges
from coseg.papers.rother2006 import anneal, ssp, trgc
from coseg.papers.rother2006.energy import Descent, Energy, Match


def match_histogram(
    bins: ArrayLike,
    target: ArrayLike,
    edges: Edges,
    *,
    image: Rgb | None = None,
    background_penalty: float = 0.0,
    solver: choices.Solver = "auto",
    ordering: choices.Ordering = "distance",
    divergence: choices.Divergence = "l1",
    strokes: ArrayLike | None = None,
    start: ArrayLike | None = None,
) -> Match:
    """Minimise histogram distance + penalty per background pixel + edges cut (equation 14).

    bins: (height, width) integers, each pixel's index into `target`.
    target: the wanted count of foreground pixels in each bin.
    edges: as for `GridCut`.
    image: the picture, from 0 to 255. With it, "auto" measures distances along its colours.
    solver: "ssp" and "trgc" are the paper's, and take `ordering`. "auto" is better and faster.
    divergence: "l1", or "js" for Jensen-Shannon.
    strokes: 1 where a pixel must be foreground, 2 where it must be background, else 0.
    start: a first mask, in place of the greedy one. The result is never worse than it.
    """
    check_choice("solver", solver, choices.Solver)
    check_choice("ordering", ordering, choices.Ordering)
    check_choice("divergence", divergence, choices.Divergence)
    bins, target, edges = np.asarray(bins), np.asarray(target, np.float64), checked_edges(edges)
    shape = next(iter(edges.values())).shape
    for name, array in (("bins", bins), ("image", image), ("strokes", strokes), ("start", start)):
        if array is not None and np.shape(array)[: 2 if name == "image" else None] != shape:
            raise UsageError(f"{name} has shape {np.shape(array)}, but the edges have {shape}.")
    if target.ndim != 1 or not np.all((target >= 0) & np.isfinite(target)):
        raise UsageError("target must be one row of counts, finite and not negative.")
    if bins.dtype.kind not in "iu" or bins.min() < 0 or bins.max() >= len(target):
        raise UsageError(f"bins must be integers from 0 to {len(target) - 1}, indices of target.")
    if np.isnan(background_penalty):
        raise UsageError("background_penalty is NaN.")

    guidance = Guidance(strokes=None if strokes is None else np.asarray(strokes))
    energy = Energy(
        bins.astype(np.intp),
        edges,
        background_penalty=background_penalty,
        divergence=divergence,
        guidance=guidance,
    )
    first = None if start is None else np.asarray(start, bool)
    return solve(energy.aim(target), solver, image=image, start=first, ordering=ordering)


def solve(
    energy: Energy,
    solver: choices.Solver,
    *,
    image: Rgb | None = None,
    start: Mask | None = None,
    ordering: choices.Ordering = "distance",
) -> Match:
    if np.isinf(energy.background_penalty):
        return Descent(energy, np.full(energy.bins.shape, energy.background_penalty > 0)).result(
            True
        )
    descent = Descent(energy, ssp.greedy_mask(energy) if start is None else start)
    if solver == "auto":
        return descent.result(anneal.descend(descent, image))
    slopes, converged = ssp.descend(descent, ordering)
    return descent.result(trgc.descend(descent, slopes) if solver == "trgc" else converged)
