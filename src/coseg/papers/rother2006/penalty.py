"""Learning the background penalty from labelled pairs, which the paper leaves for later."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.papers.rother2006.group import Member, match_group
from coseg.papers.rother2006.settings import HistogramSettings

PENALTIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8)


def sweep_penalty(
    groups: Sequence[tuple[Sequence[Member], int, Sequence[Mask]]],
    settings: HistogramSettings,
    penalties: Sequence[float] = PENALTIES,
    map_: Map = map,
) -> dict[float, float]:
    """Mean J at each penalty, for groups given as (members, bin count, true masks).

    J is a step function of this one number, so a sweep is both the search and figure 4.
    """

    def score(group: tuple[Sequence[Member], int, Sequence[Mask]], penalty: float) -> float:
        members, bin_count, truths = group
        found = match_group(members, bin_count, replace(settings, background_penalty=penalty))
        return float(np.mean([jaccard(*pair) for pair in zip(found.masks, truths)]))

    return {
        penalty: float(np.mean(list(map_(lambda group, p=penalty: score(group, p), groups))))  # type: ignore[misc]
        for penalty in penalties
    }
