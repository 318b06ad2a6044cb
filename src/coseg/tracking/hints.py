"""What the guidance on one frame says, given the objects that were tracked into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.boxes import (
    box_overlap,
    gap_between,
    overlap,
    pixels_in,
    redrawn,
    shared_area,
    united,
)
from coseg.core.guidance import BACKGROUND, OBJECT, Guidance
from coseg.core.morphology import dilated
from coseg.core.picture import Picture
from coseg.core.pieces import pieces_touching
from coseg.core.resize import Box, bounding_window, coverage, resize_mask
from coseg.core.segmentation import Instance, Segmentation, union_of
from coseg.objects.each import EachMethod, NothingShared
from coseg.objects.find import guided_scores
from coseg.objects.method import ObjectMethod
from coseg.outlines.instances import conformed, instances_of
from coseg.outlines.outliner import Sighting
from coseg.tracking.settings import TrackSettings

_CONTEXT = 32
_REACH = 3  # Pixels by which a change may miss the mark that asks for it.


@dataclass(frozen=True)
class Verdict:
    settled: Mapping[int, Instance | None] = field(default_factory=dict)
    """The objects that the guidance speaks of, with None for one that it calls absent."""
    unnamed: Sequence[Instance] = ()
    """What boxes and clicks point at beside the tracked objects. Their numbers mean nothing yet."""


@dataclass(frozen=True)
class Hints:
    """Reads guidance as it is read on a still, and tells which object each part is about."""

    objects: ObjectMethod
    settings: TrackSettings

    def read(
        self, picture: Picture, tracked: Sequence[Instance], last_seen: Mapping[int, Box]
    ) -> Verdict:
        """`last_seen` has every object so far, whether it is in this frame or not."""
        guidance = picture.guidance
        if guidance.example is not None:
            return Verdict(_finished(guidance, tracked, last_seen))
        settled, unnamed = self._boxed(picture, tracked)
        now = {each.id: each for each in tracked} | settled
        unnamed += self._clicked(picture, [*now.values(), *unnamed])
        if not (last_seen or unnamed):
            return Verdict(unnamed=self._selected(picture, guidance, as_one=True))
        if guidance.strokes is None:
            return Verdict(settled, unnamed)
        # Strokes act on all objects together, and each change goes to the object that it is at.
        first = max(last_seen, default=0) + 1
        unnamed = [replace(each, id=n) for n, each in enumerate(unnamed, first)]
        before = [*now.values(), *unnamed]
        mask = self._mended(picture, union_of(before, picture.shape))
        after = {each.id: each for each in _divided(mask, before, last_seen)}
        marked = {each.id for each in before if guidance.strokes[each.window][each.crop].any()}
        changed = {i for i in last_seen if overlap(now.get(i), after.get(i)) < 1}
        return Verdict(
            {id_: after.get(id_) for id_ in {*settled, *marked, *changed} if id_ < first},
            [each for each in after.values() if each.id >= first],
        )

    def _boxed(
        self, picture: Picture, tracked: Sequence[Instance]
    ) -> tuple[dict[int, Instance], list[Instance]]:
        settled: dict[int, Instance] = {}
        boxes: list[Box] = []
        for box in boxes_of(picture):
            free = [each for each in tracked if each.id not in settled]
            best = max(free, key=lambda each: box_overlap(each.box, box), default=None)
            if best and box_overlap(best.box, box) > self.settings.fits:
                settled[best.id] = redrawn(best, pixels_in(best, box), box[:2])
            else:
                boxes.append(box)
        guidance = Guidance().with_boxes(tuple(boxes), picture.shape)
        if guidance.boxes is None:
            return settled, []
        unnamed = []
        for new in self._selected(picture, _with_marks(guidance, picture.guidance, guidance.boxes)):
            free = [each for each in tracked if each.id not in settled]
            old = max(free, key=lambda each: overlap(each, new), default=None)
            if old and 2 * shared_area(old, new) > min(old.area, new.area):
                box = boxes[min(new.id, len(boxes)) - 1]
                # A track that lies within the box lacks a part, but is right as far as it goes.
                is_inside = pixels_in(old, box).sum() > self.settings.agreed * old.area
                whole = united(old, new) if is_inside else replace(new, id=old.id)
                settled[old.id] = redrawn(whole, pixels_in(whole, box), box[:2])
            else:
                unnamed.append(new)
        return settled, unnamed

    def _clicked(self, picture: Picture, taken: Sequence[Instance]) -> list[Instance]:
        """An object for each click that is in no box, and on no object yet."""
        given, found = picture.guidance, []
        covered = union_of(taken, picture.shape) | (False if given.boxes is None else given.boxes)
        clicks = [
            (int(x * picture.shape[1]), int(y * picture.shape[0]), bool(is_on))
            for x, y, is_on in given.clicks.tolist()
        ]
        for x, y, is_on in clicks:
            if is_on and not covered[y, x]:
                own = ((x, y, True), *(each for each in clicks if not each[2]))
                guidance = Guidance().with_clicks(own, picture.shape)
                found += self._selected(picture, guidance, as_one=True)
                covered |= union_of(found, picture.shape)
        return found

    def _selected(
        self, picture: Picture, guidance: Guidance, *, as_one: bool = False
    ) -> list[Instance]:
        alone = Picture(picture.rgb, replace(guidance, opaque=picture.guidance.opaque))
        found: Segmentation = EachMethod(self.objects).predict(NothingShared(ids=(1,)), alone)
        return [Instance.of(1, found.mask)] if as_one and found.present else [*found.instances]

    def _mended(self, picture: Picture, mask: Mask) -> Mask:
        """The mask, with those changes that reach a stroke or a click which contradicts it."""
        strokes = picture.guidance.strokes
        wrong = np.where(mask, BACKGROUND, OBJECT) == np.asarray(strokes)
        if not wrong.any():
            return mask
        size = mask[bounding_window(mask | wrong)].size ** 0.5
        window = bounding_window(mask | wrong, max(_CONTEXT, round(size * self.settings.margin)))
        marks = _with_marks(Guidance(), picture.guidance, np.ones_like(mask))
        view = self.objects.view(Picture(picture.rgb, marks).cropped(window))
        scores = 2 * coverage(mask[window], view.shape) - 1
        mended = guided_scores(scores, view, self.objects.constants)
        sighting = Sighting(mended, scores, view.deep.reshape(*view.shape, -1))
        prepared = self.objects.outliner.prepare(view.picture.rgb)
        before, after = (
            resize_mask(prepared.outline(*arguments).mask, mask[window].shape)
            for arguments in (
                (replace(sighting, scores=scores), Guidance()),
                (sighting, view.picture.guidance),
            )
        )
        result, near = mask.copy(), dilated(wrong[window], _REACH)
        changed = pieces_touching(dilated(before != after, _REACH) & (after != mask[window]), near)
        result[window] ^= changed
        return marks.enforce(result)


def boxes_of(picture: Picture) -> list[Box]:
    corners = np.rint(picture.guidance.frames * (picture.shape[::-1] * 2)).astype(int)
    return [(left, top, right, bottom) for left, top, right, bottom in corners.tolist()]


def _with_marks(guidance: Guidance, given: Guidance, region: Mask) -> Guidance:
    """With those strokes and clicks of the given guidance that lie in a region."""
    if given.strokes is None or not (strokes := given.strokes * region).any():
        return guidance
    columns, rows = (given.clicks[:, :2] * region.shape[::-1]).astype(int).T
    return replace(guidance, strokes=strokes, clicks=given.clicks[region[rows, columns]])


def _finished(
    guidance: Guidance, tracked: Sequence[Instance], last_seen: Mapping[int, Box]
) -> dict[int, Instance | None]:
    assert guidance.example is not None
    mask, labels = guidance.enforce(guidance.example.copy()), guidance.instances
    if labels is None:
        found = _divided(mask, tracked, last_seen)
    else:
        numbered = instances_of(labels * mask)
        found = _divided(mask, numbered, {})
    given: dict[int, Instance | None] = {i.id: replace(i, given=True) for i in found}
    # A label image of new objects alone brings those in, and is silent on the others.
    is_old = (
        each.id in last_seen or any(overlap(each, old) > 1 / 2 for old in tracked) for each in found
    )
    is_addition = labels is not None and given and not any(is_old)
    return given if is_addition else dict.fromkeys(last_seen) | given


def _divided(
    mask: Mask, instances: Sequence[Instance], last_seen: Mapping[int, Box]
) -> list[Instance]:
    """A mask of all objects together, as objects. A loose piece goes to the nearest."""
    boxes = {**last_seen, **{each.id: each.box for each in instances}}
    if len(boxes) < 2:
        return [Instance.of(next(iter(boxes), 1), mask)] if mask.any() else []
    parts = conformed(instances, mask, "", first_id=max(boxes) + 1)
    found = {each.id: each for each in parts if each.id in boxes}
    for piece in (each for each in parts if each.id not in boxes):
        # Where two are as near, one that has nothing yet is the likelier.
        id_ = min(boxes, key=lambda n: (gap_between(boxes[n], piece.box), n in found))
        new = Instance.of(id_, piece.mask)
        found[id_] = united(found[id_], new) if id_ in found else new
    return [*found.values()]
