"""One more image against a histogram that a group has already agreed on."""

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.papers.rother2006.energy import Match
from coseg.papers.rother2006.group import SIZE_LIMIT, Member
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.solve import solve


def match_common(member: Member, common: Array, settings: HistogramSettings) -> Match:
    """Equation 14, alternating with the estimate of this image's size c."""
    energy = member.energy(settings)
    size, best = 1.0, None
    for _ in range(3 if settings.estimate_sizes else 1):
        energy.aim(size * common, 1 / (2 * settings.spread * size))
        match = solve(
            energy, settings.solver, image=member.image, start=best.mask if best else None
        )
        if best and match.energy >= best.energy:
            break
        best = match
        size = float(np.clip(match.mask.sum() / max(common.sum(), 1), 1 / SIZE_LIMIT, SIZE_LIMIT))
    return best or match


def agreement(member: Member, mask: Mask, common: Array) -> float:
    """The share of the foreground's histogram that the common one also has, from 0 to 1."""
    histogram = np.bincount(member.bins[mask], minlength=len(common))
    return float(np.minimum(histogram / (histogram.sum() or 1), common / (common.sum() or 1)).sum())
