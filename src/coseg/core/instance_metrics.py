"""How well instances match the true ones: COCO's mask AP, and F1 at an overlap of one half."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array
from coseg.core.boxes import overlap
from coseg.core.segmentation import Instance

_OVERLAPS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True)
class Matches:
    """Of one class in one picture."""

    confidences: Array
    hits: Array
    """(instances, 10): whether each matches a true one, at overlaps from 0.5 to 0.95."""
    wanted: int

    @classmethod
    def of(cls, found: Sequence[Instance], truth: Sequence[Instance]) -> Matches:
        """The most confident chooses first, and each true instance is matched once."""
        found = sorted(found, key=lambda each: -each.confidence)
        boxes = np.reshape([each.box for each in truth], (-1, 4))
        hits = np.zeros((len(found), len(_OVERLAPS)), bool)
        is_free = np.ones((len(truth), len(_OVERLAPS)), bool)
        for each, row in zip(found, hits):
            meets = ((boxes[:, :2] < each.box[2:]) & (boxes[:, 2:] > each.box[:2])).all(1)
            pairs = [(overlap(each, truth[n]), n) for n in np.flatnonzero(meets).tolist()]
            for shared, other in sorted(pairs, reverse=True):
                is_new = (shared >= _OVERLAPS) & is_free[other] & ~row
                row |= is_new
                is_free[other] &= ~is_new
        return cls(np.array([each.confidence for each in found]), hits, len(truth))


def average_precisions(matches: Sequence[Matches]) -> Array:
    """For each overlap: the best precision at 101 levels of recall, averaged."""
    order = np.argsort(-np.concatenate([each.confidences for each in matches]), kind="stable")
    hits = np.cumsum(np.concatenate([each.hits for each in matches])[order], axis=0).T
    precisions = hits / np.arange(1, len(order) + 1)
    best = np.pad(np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
    recalls, levels = hits / max(sum(each.wanted for each in matches), 1), np.linspace(0, 1, 101)
    return np.array([b[np.searchsorted(r, levels)].mean() for b, r in zip(best, recalls)])


def f1(matches: Sequence[Matches]) -> float:
    total = sum(len(each.hits) + each.wanted for each in matches)
    return 2 * sum(int(each.hits[:, 0].sum()) for each in matches) / total if total else 1.0
