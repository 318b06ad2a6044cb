"""The energy as a distance between two images (section 4 of the paper)."""

import math
from dataclasses import replace

import numpy as np

from coseg.core.choices import Part
from coseg.papers.rother2006.energy import bin_distance
from coseg.papers.rother2006.group import Member, match_group
from coseg.papers.rother2006.settings import HistogramSettings


def energy_distance(
    first: Member, second: Member, bin_count: int, settings: HistogramSettings, part: Part
) -> float:
    """Energy per pixel, for two images of equally many pixels.

    The subjects' distance is the least of the energy found and those of the two trivial answers.
    The backgrounds' is the histogram term of what the cosegmentation leaves over.
    """
    pair = (first, second)

    def mismatch(*regions: np.ndarray | slice) -> float:
        counts = [
            np.bincount(m.bins[region].ravel(), minlength=bin_count)
            for m, region in zip(pair, regions)
        ]
        shares = [count / (count.sum() or 1) for count in counts]
        return float(
            bin_distance(shares[0], shares[1], settings.divergence).sum() / (2 * settings.spread)
        )

    whole = mismatch(slice(None), slice(None))
    if whole == 0 or math.isinf(settings.background_penalty):
        return whole if part == "subject" else 0.0
    found = match_group(pair, bin_count, replace(settings, estimate_sizes=False))
    if part == "background":
        return mismatch(~found.masks[0], ~found.masks[1])
    pixels = (first.bins.size + second.bins.size) / 2
    return min(found.energy / pixels, whole, 2 * settings.background_penalty)
