"""With no guidance: what a clip is about. Every frame shares the scenery, so motion must help."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.errors import ReadError
from coseg.core.guidance import Guidance
from coseg.core.method import Learned
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.core.pieces import pieces_touching
from coseg.core.resize import bounding_window, coverage, resize, resize_mask
from coseg.core.segmentation import Instance, Segmentation
from coseg.core.workers import Map
from coseg.objects.each import EachMethod, NothingShared
from coseg.objects.method import ObjectMethod
from coseg.objects.model import SharedObjects, centred
from coseg.objects.regions import objectness
from coseg.outlines.instances import trimmed
from coseg.outlines.lift import lift_mask
from coseg.outlines.outliner import Sighting
from coseg.tracking.footage import Footage
from coseg.tracking.motion import Motion
from coseg.tracking.settings import SubjectSettings

_SETTINGS = SubjectSettings()


def moving_sample(footage: Footage) -> dict[int, Picture]:
    """Frames from all over the clip, each with a prior that favours what moves."""
    sample, count = {}, footage.count
    for number in np.unique(np.linspace(0, count - 1, _SETTINGS.sample).round().astype(int)):
        neighbour = abs(number - 1) if count > 1 else 0
        pair = {n: footage.read(n) for n in sorted({number, neighbour})}
        if (frame := pair[number]) and (other := pair[neighbour]):
            sample[int(number)] = with_motion(frame.overview, other.overview)
    if not sample:
        raise ReadError("Too few of the frames can be read.")
    return sample


def with_motion(frame: Picture, neighbour: Picture) -> Picture:
    """The frame with a prior from -1 to 0 against what keeps still. It is flat if all does."""
    speed = Motion(neighbour.rgb, frame.rgb, _SETTINGS.flow_pixels).independent(frame.shape)
    still = _SETTINGS.still
    typical = max(float(np.quantile(speed, 0.97)), still)
    return replace(frame, prior=np.minimum((speed + still) / (typical / 2 + still), 1) - 1)


@dataclass(frozen=True)
class Subject:
    objects: ObjectMethod
    learned: SharedObjects
    is_chosen: bool
    """Whether the user chose the object. If not, it is one, and so is what moves with it."""

    def clearest(
        self, footage: Footage, sample: Mapping[int, Picture], map_: Map
    ) -> tuple[int, Segmentation]:
        """The frame to start from, where looks and motion agree best, and the subject in it."""
        guesses = dict(zip(sample, map_(self._guess, sample.values())))
        areas = {number: alike.sum() for number, (alike, _) in guesses.items()}
        usual = np.median([area for area in areas.values() if area] or [1])
        merits = {n: min(areas[n] / usual, 1) * jaccard(*guesses[n]) for n in sample}
        best = sorted(sorted(sample, key=lambda n: -merits[n])[: _SETTINGS.outlined])
        pictures = {number: footage.read(number) or sample[number] for number in best}
        found = dict(zip(best, map_(self._predict, pictures.values())))

        def merit(n: int) -> tuple[bool, float]:
            share = _moving_share(found[n].mask, sample[n].prior)
            return found[n].present, merits[n] * found[n].score * share

        number = max(best, key=merit)
        if self.is_chosen and not found[number].present:
            return next(iter(self._anywhere(footage)), (number, found[number]))
        mask = _moving_pieces(found[number].mask, sample[number].prior)
        if self.is_chosen or not mask.any():
            return number, replace(found[number], instances=trimmed(found[number].instances, mask))
        moving = pieces_touching(
            resize(np.asarray(sample[number].prior), mask.shape) > -1 / 4, mask
        )
        wholes = map_(partial(self._whole, pictures[number], mask), (guesses[number][1], moving))
        whole = max(wholes, key=np.count_nonzero)
        return number, replace(found[number], instances=(Instance.of(1, whole),))

    def _predict(self, picture: Picture) -> Segmentation:
        return self.objects.predict(self.learned, picture)

    def _guess(self, picture: Picture) -> tuple[Mask, Mask]:
        """On patches: what looks like the object, and what stands out and moves at that place."""
        view, settings, model = (
            self.objects.view(picture),
            self.objects.constants,
            self.learned.model,
        )
        scores = centred(model.scores(view, settings)) if model else np.zeros(len(view))
        alike = _moving_pieces(scores.reshape(view.shape) > 0, picture.prior)
        return alike, pieces_touching(objectness(view, settings).reshape(view.shape) > 1 / 2, alike)

    def _anywhere(self, footage: Footage) -> Iterable[tuple[int, Segmentation]]:
        """For an object that passes so quickly that the sample missed it."""
        for number in range(0, footage.count, _SETTINGS.scan_step):
            if (picture := footage.read(number)) and (found := self._predict(picture)).present:
                yield number, found

    def _whole(self, picture: Picture, mask: Mask, moving: Mask) -> Mask:
        """With what moves along, such as a rider's scooter, if the two make a clear outline."""
        both = mask | resize_mask(moving, mask.shape)
        window = bounding_window(both, round(_SETTINGS.margin * both.sum() ** 0.5))
        view = self.objects.view(Picture(picture.rgb[window]))
        scores = 2 * coverage(both[window], view.shape) - 1
        sighting = Sighting(scores, scores, view.deep.reshape(*view.shape, -1), is_alone=True)
        cut = self.objects.outliner.prepare(view.picture.rgb).outline(sighting, Guidance())
        whole = mask.copy()
        whole[window] |= lift_mask(cut.mask, picture.rgb[window])
        whole = pieces_touching(whole, mask)
        is_clear = cut.quality is not None and cut.belief > _SETTINGS.clear_whole
        return whole if is_clear and whole.sum() > _SETTINGS.least_gain * mask.sum() else mask


def is_picked(learned: Learned) -> bool:
    """Whether the object is another than the likeliest, which only the user can bring about."""
    return learned.chosen in learned.ids[1:]


class SharedOrOwn(ObjectMethod):
    """For a summary: a picture that lacks the group's object gives what stands out in it."""

    def __init__(self, shared: ObjectMethod) -> None:
        vars(self).update(vars(shared))
        self._each = EachMethod(shared)

    def predict(self, learned: SharedObjects, picture: Picture) -> Segmentation:
        found = super().predict(learned, picture)
        if found.present or picture.guidance.given:
            return found
        return self._each.predict(NothingShared(ids=(1,)), picture)


def _moving_pieces(mask: Mask, prior: Array | None) -> Mask:
    """Drop the pieces that matter far less, by size and motion, than the main one."""
    if prior is None:
        return mask
    pieces = np.asarray(cv2.connectedComponents(mask.view(np.uint8))[1], np.int32)
    weights = np.bincount(pieces.ravel(), ((resize(prior, mask.shape) + 1) ** 2).ravel())
    weights[0] = 0
    return mask & (weights >= _SETTINGS.least_share * weights.max())[pieces]


def _moving_share(mask: Mask, prior: Array | None) -> float:
    """Of what a track would start from. Parked things of its kind may touch it in one frame."""
    if prior is None or not mask.any():
        return 1.0
    return float(resize(prior, mask.shape)[_moving_pieces(mask, prior)].mean()) + 1
