"""Objects that lie at any angle: telling that they do, and turning their pictures upright."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from coseg.alignment.classes import ClassModel
from coseg.alignment.congealing import Group, agreed
from coseg.alignment.glimpse import Eye, Glimpse, Subject, oddities, with_flips
from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, Mask, unit
from coseg.core.picture import OVERVIEW_PIXELS, Picture
from coseg.core.poses import angle_of, around, project, similarity
from coseg.core.workers import Map

_ASKED = (6, 16)  # If the first few all stand upright, no more are asked.
_MARGIN = 0.08


def are_upright(eye: Eye, subjects: Sequence[Subject], map_: Map) -> bool:
    """Whether quarter turns make most less like the others, and less like upright pictures."""
    seen: list[list[Glimpse]] = []
    for count in _ASKED:
        seen += map_(partial(eye.glance, turns=range(0, 360, 90)), subjects[len(seen) : count])
        both = np.array([[unit(g.vector + g.flipped().vector) for g in each] for each in seen])
        agreeing = np.einsum("ntc,nc->nt", both, both[:, 0].sum(0) - both[:, 0]).argmax(1) == 0
        if agreeing.all():
            return True
    # The second sign counts half, since it also sees the scene behind a turned object.
    standing = [np.linalg.norm(oddities(each), axis=1).argmax() == 0 for each in seen]
    return bool((2 * agreeing.mean() + np.mean(standing)) / 3 >= SETTINGS.upright_share)


def learn_turns(eye: Eye, subjects: Sequence[Subject], map_: Map) -> tuple[ClassModel, list[Array]]:
    """A coarse model whose window is upright, and the subjects' poses in it."""
    options = list(map_(eye.all_round, subjects))
    odd = np.array([oddities(each) for each in options])
    flips, turns = _standing(options, odd)
    up, tops = _way_up(odd, turns)
    # Things seen from above have no up, and then the summaries agree with the parts only by chance.
    agreeing = np.mean((tops - turns + 1) % SETTINGS.turns <= 2)
    cost = SETTINGS.turn_cost * float(np.interp(agreeing, (3 / SETTINGS.turns, 1), (0, 1)))

    subjects = [
        replace(s, angle=angle_of(o[top].pose)) for s, o, top in zip(subjects, options, tops)
    ]
    starts = [with_flips([each[turn]])[flip] for each, turn, flip in zip(options, turns, flips)]
    group = Group(subjects, options, starts, cost, map_, is_any_way_up=True)
    poses = [each.pose for each in group.glimpses]
    return replace(group.model, shape=group.shape(poses), up=up), poses


def _standing(options: Sequence[list[Glimpse]], odd: Array) -> tuple[Array, Array]:
    """For each subject, a flip and a turn at which all agree and stand upright.

    To the network, turned views of a thing are all much alike, and the upright one stands out.
    """
    count = SETTINGS.turns
    flips, turns = np.divmod(agreed([with_flips(each) for each in options]), count)
    shifted = (turns[:, None] + np.outer(1 - 2 * flips, np.arange(count))) % count
    oddness = np.take_along_axis(np.linalg.norm(odd, axis=2), shifted, 1)
    return flips, shifted[:, oddness.sum(0).argmax()]


def _way_up(odd: Array, turns: Array) -> tuple[Array, Array]:
    """What upright views have in common, and the turn of each that the others call upright."""
    for _ in range(2):
        own = odd[range(len(odd)), turns]
        turns = np.einsum("ntc,nc->nt", odd, own.sum(0) - own).argmax(1)
    return unit(own.sum(0)), turns


@dataclass(frozen=True)
class Upright:
    picture: Picture
    matrix: Array
    """From its pixels to those of the picture it was taken from."""

    @classmethod
    def of(cls, subject: Subject, model: ClassModel, pose: Array) -> Upright:
        """A view that also holds what the group's shape expects, since a turned object is often
        found only in part."""
        expected = project(model.shape, pose, subject.mask.shape, 0) > 0.5
        whole = replace(subject, mask=subject.mask | expected, angle=angle_of(pose @ model.frame))
        return cls.around(whole)

    @classmethod
    def around(cls, subject: Subject) -> Upright:
        """A tight view of a subject, turned by its angle."""
        turn = similarity(0, 0, 1, subject.angle)
        points = np.argwhere(subject.mask)[:, ::-1] @ turn[:2, :2]
        low, high = np.quantile(points, [0.002, 0.998], axis=0)
        longest = (high - low).max()
        size = np.maximum(high - low + 2 * _MARGIN * longest, max(longest / 3, 16))
        step = max(1, (size.prod() / (0.9 * OVERVIEW_PIXELS)) ** 0.5)
        left, top = (low + high - size) / 2
        matrix = turn @ similarity(left, top, step)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        width, height = np.ceil(size / step).astype(int)
        view = cv2.warpAffine(
            subject.rgb, matrix[:2], (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        key = np.linalg.solve(matrix, around(subject.mask) @ turn)
        return cls(Picture(view, pose=key), matrix)

    def taken(self, mask: Mask) -> Mask:
        """A mask of the whole picture, in this view."""
        return _warped(mask, np.linalg.inv(self.matrix), self.picture.shape)

    def put_back(self, mask: Mask, shape: tuple[int, ...]) -> Mask:
        return _warped(mask, self.matrix, shape)


def _warped(mask: Mask, matrix: Array, shape: tuple[int, ...]) -> Mask:
    return cv2.warpAffine(mask.astype(np.float32), matrix[:2], (shape[1], shape[0])) > 0.5
