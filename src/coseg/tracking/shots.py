"""Shots and key frames, from a few numbers for each frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.picture import Picture
from coseg.core.resize import resize, shrink

_LEAST_CUT = 12.0  # Mean change in grey levels.
_CUT_RATIO = 3.0  # A cut changes this much more than the frames around it, which a pan does not.
_AROUND = 5
_THUMBNAIL = 12, 16


@dataclass(frozen=True)
class Glance:
    thumbnail: Array
    sharpness: float

    @classmethod
    def at(cls, image: Rgb) -> Glance:
        small = shrink(image, 80_000)
        detail = cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.CV_32F)
        return cls(_thumbnail(small), float(np.abs(detail).mean()))


def find_shots(glances: Sequence[Glance]) -> list[range]:
    cuts = _cuts([each.thumbnail for each in glances])
    return [range(*ends) for ends in pairwise([0, *cuts, len(glances)])]


class CutWatch:
    """Finds the cuts in frames as they are tracked, without reading ahead."""

    def __init__(self, read: Callable[[int], Picture | None], count: int) -> None:
        self._read, self._count = read, count
        self._thumbnails: dict[int, Array] = {}

    def read(self, number: int) -> Picture | None:
        if picture := self._read(number):
            self._thumbnails[number] = _thumbnail(picture.rgb)
        return picture

    def first_after_cuts(self, frames: range) -> list[int]:
        """Those of these frames that follow a cut, going in their direction."""
        window = range(frames.start - (_AROUND + 1) * frames.step, frames.stop, frames.step)
        within = (n for n in window if 0 <= n < self._count)
        numbers = [n for n in within if n in self._thumbnails or self.read(n)]
        cuts = _cuts([self._thumbnails[n] for n in numbers])
        return [numbers[place] for place in cuts if numbers[place] in frames]


def _thumbnail(image: Rgb) -> Array:
    step = max(min(image.shape[:2]) // 100, 1)
    return resize(np.ascontiguousarray(image[::step, ::step]), _THUMBNAIL)


def _cuts(thumbnails: Sequence[Array]) -> list[int]:
    """The places at which a new shot begins."""
    changes = np.array([cv2.absdiff(*pair).mean() for pair in pairwise(thumbnails)])

    def is_cut(place: int) -> bool:
        sides = changes[max(place - _AROUND, 0) : place], changes[place + 1 :][:_AROUND]
        usual = np.median(np.concatenate([*sides, [0]]))
        return bool(changes[place] > _CUT_RATIO * usual)

    return [place + 1 for place in np.flatnonzero(changes > _LEAST_CUT).tolist() if is_cut(place)]


def key_frames(glances: Sequence[Glance], shots: Sequence[range], count: int) -> list[int]:
    """Each shot gets one, the longest first, and long shots get those that are left over."""
    shots = [shot for shot in shots if len(shot) > 2] or shots  # Shorter ones are flashes.
    shares = dict.fromkeys(sorted(shots, key=len, reverse=True)[:count], 1)
    while sum(shares.values()) < min(count, sum(map(len, shares))):
        shares[max(shares, key=lambda shot: len(shot) / (shares[shot] + 1))] += 1
    chosen = []
    for shot, share in shares.items():
        for part in np.array_split(shot, share):
            middle = part[len(part) // 4 : len(part) - len(part) // 4].tolist() if len(part) else []
            chosen += sorted(middle, key=lambda number: glances[number].sharpness)[-1:]
    return sorted(chosen)


def with_given(chosen: Sequence[int], given: Sequence[int], shots: Sequence[range]) -> list[int]:
    """Each given frame takes the place of the nearest chosen one in its shot, if there is any."""
    left = set(chosen) - set(given)
    for number in set(given) - set(chosen):
        shot = next(shot for shot in shots if number in shot)
        left -= set(sorted(left.intersection(shot), key=lambda n: (abs(n - number), n))[:1])
    return sorted({*left, *given})
