"""Which instances of a picture are aligned, and which pixels are theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from coseg.alignment.classes import ClassModel
from coseg.alignment.draft import Draft
from coseg.alignment.glimpse import Eye, Glimpse
from coseg.alignment.settings import SETTINGS
from coseg.alignment.touching import labels_of, neighbours
from coseg.core.arrays import Array, Mask
from coseg.core.resize import resize_mask
from coseg.core.segmentation import Instance, Segmentation
from coseg.outlines.instances import instances_of, nearest_labels


@dataclass(frozen=True, eq=False)
class Copy:
    """One copy of the object, in a picture's overview."""

    mask: Mask
    glimpse: Glimpse | None = None
    """In the template's window, if it fits."""
    merit: float = -np.inf

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


def find_copies(
    draft: Draft, model: ClassModel, eye: Eye, hint: Array | None, *, each: bool
) -> list[Copy]:
    """The draft's pieces, with touching copies parted, the best fit first.

    Only those that might be the best are tried, unless `each` is wanted. `hint` is a rough pose
    of the main piece.
    """
    waiting = list(draft.pieces if each else draft.meant)
    copies = _untried(draft.pieces, waiting)
    for _ in range(SETTINGS.most_instances if each else SETTINGS.candidates):
        largest = max((copy.area for copy in copies if copy.glimpse), default=0)
        if not waiting or (not each and waiting[0].sum() < SETTINGS.lesser * largest):
            break
        subject = draft.subject(waiting.pop(0))
        is_main = subject.mask is draft.meant[0]
        placed = model.place(eye, subject, hint if is_main else None)
        if not placed.fits and (is_main or each):
            placed = model.set_upright(eye, subject, placed)
        if others := neighbours(eye, model, subject, placed):
            parts = [subject.mask & ~np.any(others, axis=0), *others]
            first, *rest = meant = parts if each else draft.singled_out(parts)
            copies += _untried(parts, meant)
            waiting = sorted([*waiting, *rest], key=lambda mask: -mask.sum())
            placed = model.place(eye, subject := draft.subject(first))
        fitted = Copy(subject.mask, placed.glimpse, model.merit(subject, placed.glimpse))
        copies.append(fitted if placed.fits else Copy(subject.mask))
    return sorted([*copies, *map(Copy, waiting)], key=lambda copy: -copy.merit)


def _untried(pieces: Sequence[Mask], tried: Sequence[Mask]) -> list[Copy]:
    return [Copy(piece) for piece in pieces if not any(piece is each for each in tried)]


def with_poses(found: Segmentation, copies: Sequence[Mask], poses: Sequence[Array]) -> Segmentation:
    """Give each pose to the instance that holds its copy. The first pose is the picture's own."""
    instances, free = list(found.instances), set(range(len(found.instances)))
    masks = [resize_mask(each.mask, copies[0].shape) for each in instances if copies]
    given = []
    for copy, pose in zip(copies, poses):
        shared = {index: np.count_nonzero(masks[index] & copy) for index in sorted(free)}
        if any(shared.values()):
            free.remove(index := max(shared, key=lambda index: shared[index]))
            instances[index] = replace(instances[index], transform=pose)
            given.append(pose)
    return replace(found, instances=tuple(instances), transform=given[0] if given else None)


def parted(found: Segmentation, copies: Sequence[Mask]) -> Segmentation:
    """Divide the instances that hold most of several copies."""
    instances: list[Instance] = []
    for whole in found.instances:
        mask = resize_mask(whole.mask, copies[0].shape)
        held = [copy for copy in copies if mask[copy].mean() > 0.5]
        if len(held) < 2 or whole.given:
            instances.append(whole)
            continue
        owners = nearest_labels(labels_of(held))
        owners = cv2.resize(owners, found.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        instances += [
            replace(each, label=whole.label, confidence=whole.confidence)
            for each in instances_of(owners * whole.mask)
        ]
    if len(instances) == len(found.instances):
        return found
    return replace(found, instances=tuple(replace(e, id=n) for n, e in enumerate(instances, 1)))
