"""Dividing pictures into training and validation, so that validation holds nothing already seen."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.errors import ReadError
from coseg.core.files import digest
from coseg.core.resize import resize
from coseg.core.segmentation import Segmentation
from coseg.reading.sources import Source, natural_key

_SIDE = 16
_COPY, _NEXT_FRAME = 0.93, 0.8
"""Correlations of thumbnails. Pictures that follow each other by name need the lower one."""


@dataclass(frozen=True)
class Member:
    name: str
    key: str
    """Orders the draw. It follows the content, so most pictures keep their side as others come."""
    thumbnail: Array
    classes: frozenset[str]
    is_frame: bool

    @classmethod
    def of(cls, source: Source, found: Segmentation, seed: int) -> Member:
        thumbnail = np.zeros((_SIDE, _SIDE, 3), np.float32)
        with suppress(ReadError):  # It has left the folder, and keeps its exports for now.
            thumbnail += resize(source.read_pixels(64 * _SIDE**2).rgb, (_SIDE, _SIDE))
        return cls(
            source.name,
            digest(seed, thumbnail.tobytes()),
            unit((thumbnail - thumbnail.mean((0, 1))).ravel()),
            frozenset(each.label for each in found.instances),
            source.moment is not None,
        )


def validation_set(members: Sequence[Member], share: float) -> set[str]:
    """The names of about `share` of the pictures, and of each class's. Every class is trained."""
    if not share or len(members) < 2:
        return set()
    members = sorted(members, key=lambda each: natural_key(each.name))
    wanted = min(max(1, round(share * len(members))), len(members) - 1)
    groups = sorted(_related(members), key=lambda group: min(each.key for each in group))
    totals = Counter(name for each in members for name in each.classes)
    chosen: set[str] = set()
    taken: Counter[str] = Counter()
    # First only what keeps each class near its share; then whatever else fits.
    for limit in (share, 1.0):
        for group in groups:
            counts = Counter(name for each in group for name in each.classes)
            is_fair = all(
                taken[name] + count <= min(max(1, round(limit * totals[name])), totals[name] - 1)
                for name, count in counts.items()
            )
            if is_fair and group[0].name not in chosen and len(chosen) + len(group) <= wanted:
                chosen.update(each.name for each in group)
                taken += counts
    if 2 * len(chosen) < wanted:  # The groups that are left are all larger than the share.
        left = [group for group in groups if group[0].name not in chosen]
        if len(left) > 1:
            chosen.update(each.name for each in min(left, key=len))
        elif not chosen:  # One clip or burst. A single cut parts the fewest neighbours.
            chosen.update(each.name for each in members[-wanted:])
    return chosen


def _related(members: Sequence[Member]) -> list[list[Member]]:
    """The groups that chains of near-copies, mirrored or not, and of neighbouring frames form."""
    thumbnails = np.array([each.thumbnail for each in members])
    mirrored = thumbnails.reshape(-1, _SIDE, _SIDE, 3)[:, :, ::-1].reshape(thumbnails.shape)
    labels = np.arange(len(members))
    for start in range(0, len(members), 256):
        block = thumbnails[start : start + 256]
        likeness = np.maximum(block @ thumbnails.T, block @ mirrored.T)
        for index, row in enumerate(likeness, start):
            linked = row > _COPY
            if index and (members[index].is_frame or row[index - 1] > _NEXT_FRAME):
                linked[index - 1] = True
            if (labels[linked] != labels[index]).any():
                labels[np.isin(labels, labels[linked])] = labels[index]
    groups: dict[int, list[Member]] = {}
    for label, member in zip(labels.tolist(), members):
        groups.setdefault(label, []).append(member)
    return list(groups.values())
