"""Learning a class's common pose: each instance is matched to the mean of the others, in rounds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from coseg.alignment.classes import ClassModel
from coseg.alignment.glimpse import Eye, Glimpse, Subject, cells, with_flips
from coseg.alignment.settings import SETTINGS
from coseg.alignment.stretch import Stretcher
from coseg.core import poses as frames
from coseg.core.arrays import Array, unit
from coseg.core.workers import Map

_SEEDS, _ROUNDS = 8, 2
_FAINT, _SHOWN = 0.25, 0.12  # The template and the crops hold what so much of the group covers.
_LONG, _NEARLY_LEVEL = 2.0, 25  # A ratio of variances, and degrees.


def learn_class(
    eye: Eye, subjects: Sequence[Subject], map_: Map, *, were_turned: bool = False
) -> tuple[ClassModel, list[Array], list[Array]]:
    """The model of instances that stand roughly upright, their poses in the common window, and the
    rough poses at which the network has seen them."""
    rough = list(map_(eye.glance, subjects))
    sides = [with_flips(each) for each in rough]
    starts = [each[number] for each, number in zip(sides, agreed(sides))]
    cost = SETTINGS.turned_cost if were_turned else SETTINGS.turn_cost
    group = Group(subjects, rough, starts, cost, map_)
    # A tilt or an offset that is left over would pass for the way that they face.
    shape = group.shape([each.pose for each in group.glimpses])
    across = np.average(cells(len(shape)).real, weights=shape.ravel() + 1e-9)
    group.move(frames.similarity(across, 0, 1) @ (_levelled(shape) if were_turned else np.eye(3)))

    def both_sides(subject: Subject, glimpse: Glimpse) -> list[Glimpse]:
        pose = glimpse.pose @ frames.MIRROR if frames.is_mirrored(glimpse.pose) else glimpse.pose
        return [eye.see(subject, each, SETTINGS.grid) for each in (pose, pose @ frames.MIRROR)]

    pairs = group.each(lambda i: both_sides(subjects[i], group.glimpses[i]))
    differences = np.array([unit(plain.vector - mirrored.vector) for plain, mirrored in pairs])
    leans, least_lean = _leans(differences, group.weights)
    seen = [pair[int(lean is not None and lean < -least_lean)] for pair, lean in zip(pairs, leans)]
    group.adopt(seen)
    for _ in range(_ROUNDS):
        group.adopt(group.each(lambda i: group.without(i).matched(subjects[i], seen[i])))

    # Misfits are left out, or each would find its own likeness in the model.
    surplus = np.array(group.each(lambda i: group.without(i).surplus(group.glimpses[i], leans[i])))
    group.adopt(group.glimpses, surplus >= min(0, np.median(surplus)))
    facing = None
    if leans[0] is not None:
        facing = (group.weights * np.array(leans) @ differences).reshape(seen[0].features.shape)

    poses, model = _stretched(group, subjects)
    frame = frames.framing(model.shape >= _SHOWN * model.shape.max())
    frame = frame @ group.level(poses, as_they_are=were_turned)
    model = replace(model, frame=frame, facing=facing, least_lean=least_lean)
    return model, [pose @ frame for pose in poses], [plain.pose for plain, _ in pairs]


def _stretched(group: Group, subjects: Sequence[Subject]) -> tuple[list[Array], ClassModel]:
    """The poses with two scales, and the model with the shape and the edges that they give."""

    def model_at(poses: Sequence[Array]) -> ClassModel:
        model = replace(group.model, shape=group.shape(poses))
        edges = list(map(Stretcher(model).edges, subjects, poses))
        return replace(model, edges=np.tensordot(group.weights, edges, 1))

    stretcher = Stretcher(model_at([each.pose for each in group.glimpses]))
    poses = group.each(lambda i: stretcher.pose(subjects[i], group.glimpses[i]))
    return poses, model_at(poses)


def _leans(differences: Array, weights: Array) -> tuple[list[float | None], float]:
    """How far each glimpse differs from its mirror image as most others do, if the objects face any
    way, and from which negative value it is to be mirrored.

    The leading eigenvector settles all signs at once, where one picture after another would stick.
    """
    alike = differences @ differences.T
    np.fill_diagonal(alike, 0)
    parts = np.linalg.eigh(alike * weights * weights[:, None])[1][:, -1] * weights
    facing = parts @ differences
    leans = np.array([own @ unit(facing - part * own) for own, part in zip(differences, parts)])
    if (usual := float(np.quantile(np.abs(leans), 0.75))) < SETTINGS.handed:
        return [None] * len(leans), 0.0
    # Where as many face one way as the other, nothing speaks for leaving a picture as it is.
    one_sided = abs(np.sign(leans).mean())
    least = max(SETTINGS.least_lean[0] * one_sided, SETTINGS.least_lean[1] - usual)
    return (leans if np.sum(leans > least) >= np.sum(leans < -least) else -leans).tolist(), least


def agreed(options: Sequence[Sequence[Glimpse]]) -> Array:
    """The number of one glimpse for each picture, such that all look as alike as they can."""
    count, choices = len(options), len(options[0])
    vectors = np.array([glimpse.vector for each in options for glimpse in each])
    alike, everyone = (vectors @ vectors.T).reshape(count, choices, count, choices), range(count)
    alike[everyone, :, everyone] = 0

    def settled(seed: int, choice: int) -> Array:
        chosen = alike[seed, choice].argmax(1)
        for index in [*everyone] * 3:
            chosen[index] = alike[index][:, everyone, chosen].sum(1).argmax()
        return chosen

    found = (settled(seed, choice) for seed in everyone[:_SEEDS] for choice in range(choices))
    return max(found, key=lambda chosen: alike[everyone, chosen][:, everyone, chosen].sum())


def _levelled(shape: Array) -> Array:
    """The turn that lays a long shape level or stands it up, if it is nearly so."""
    moments = cv2.moments(shape)
    axis = moments["mu20"] - moments["mu02"] + 2j * moments["mu11"]
    is_long = abs(axis) * (_LONG + 1) > (moments["mu20"] + moments["mu02"]) * (_LONG - 1)
    angle = (np.degrees(np.angle(axis)) / 2 + 45) % 90 - 45
    return frames.similarity(0, 0, 1, angle if is_long and abs(angle) < _NEARLY_LEVEL else 0)


class Group:
    """Instances, and the glimpses in which they agree best so far."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        options: Sequence[list[Glimpse]],
        starts: Sequence[Glimpse],
        turn_cost: float,
        map_: Map,
        *,
        is_any_way_up: bool = False,
    ) -> None:
        """Congeals them, each from one of its `options`."""
        self._subjects, self._map = subjects, map_
        self._model_of = partial(ClassModel, turn_cost=turn_cost, is_any_way_up=is_any_way_up)
        grid = SETTINGS.rough_grid if is_any_way_up else SETTINGS.grid
        self.adopt([each.moved(np.eye(3), grid) for each in starts])
        self._reframe()
        for _ in range(_ROUNDS):
            self.adopt(self.each(lambda i: self.without(i).best(subjects[i], options[i])))
            self._reframe()

    def each[Value](self, work: Callable[[int], Value]) -> list[Value]:
        return list(self._map(work, range(len(self._subjects))))

    def adopt(self, glimpses: list[Glimpse], counted: Array | bool = True) -> None:
        """Those that are like many others weigh most in the mean."""
        vectors = np.array([each.vector for each in glimpses])
        alike, weights = vectors @ vectors.T, np.full(len(glimpses), 1 / len(glimpses), np.float32)
        np.fill_diagonal(alike, 0)
        for _ in range(3):
            weights = np.maximum(alike @ weights / (1 - weights + 1e-6), 0.01) * counted
            weights = weights**SETTINGS.conformity / np.sum(weights**SETTINGS.conformity)
        self.glimpses, self.weights = glimpses, weights
        mean = (weights @ vectors).reshape(glimpses[0].features.shape)
        lengths = np.linalg.norm(mean, axis=2)
        self.model = self._model_of(mean, lengths / (lengths.max() + 1e-9))

    def move(self, change: Array) -> None:
        self.adopt([each.moved(change, self.model.grid) for each in self.glimpses])

    def without(self, index: int) -> ClassModel:
        """The model of the others, so that no picture confirms its own pose."""
        mean = self.model.features
        own = self.weights[index] * self.glimpses[index].vector.reshape(mean.shape)
        return replace(self.model, features=mean - own) if self.glimpses[1:] else self.model

    def shape(self, poses: Sequence[Array]) -> Array:
        shares = [s.share(pose, SETTINGS.shape_side) for s, pose in zip(self._subjects, poses)]
        return np.tensordot(self.weights, shares, 1)

    def level(self, poses: Sequence[Array], *, as_they_are: bool = False) -> Array:
        """The change of window that undoes any drift from the pictures' own proportions, and from
        the subjects' angles unless the poses' are to stay."""
        angles = map(frames.angle_of, poses) if as_they_are else (s.angle for s in self._subjects)
        return frames.undistorted(poses, list(angles))

    def _reframe(self) -> None:
        shape = cv2.resize(self.model.shape, (SETTINGS.shape_side,) * 2)
        change = frames.framing(shape >= _FAINT * shape.max())
        if self.model.turn_cost:
            change = change @ self.level([each.pose for each in self.glimpses])
        self.move(change)
