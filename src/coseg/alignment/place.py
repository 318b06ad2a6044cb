"""One picture's poses and mask, given what alignment has learned."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from coseg.alignment import rigid
from coseg.alignment.classes import ClassModel
from coseg.alignment.draft import Draft
from coseg.alignment.glimpse import Eye
from coseg.alignment.instances import find_copies, parted, with_poses
from coseg.alignment.model import CommonPose
from coseg.alignment.settings import SETTINGS
from coseg.alignment.stretch import Stretcher
from coseg.alignment.touching import firmness, is_cut_off
from coseg.alignment.upright import Upright
from coseg.core.arrays import Array, Mask
from coseg.core.metrics import jaccard
from coseg.core.morphology import grown
from coseg.core.picture import Picture
from coseg.core.poses import project, radius_of
from coseg.core.resize import resize_mask
from coseg.core.segmentation import Segmentation
from coseg.objects.method import ObjectMethod
from coseg.outlines.finish import Outline, finish
from coseg.papers.moore2008.confidence import cut_with_odds


@dataclass(frozen=True)
class Placer:
    """The transforms in its answers are still poses in the picture's overview."""

    method: ObjectMethod
    eye: Eye
    learned: CommonPose
    each: bool = False

    def place(self, picture: Picture) -> Segmentation:
        learned = self.learned
        draft = Draft(self.method, learned.objects, picture)
        if learned.rigid:
            return self._on_pixels(draft, learned.rigid)
        if learned.family and learned.upright:
            return self._turned(draft, learned.family, learned.upright)
        return self._on_features(draft, learned.family) if learned.family else draft.plain

    def _on_pixels(self, draft: Draft, model: rigid.RigidModel) -> Segmentation:
        overview, most = draft.overview, SETTINGS.most_instances if self.each else 1
        placed = model.copies(overview, self.learned.poses.get(overview.digest), most)
        if not placed:
            return draft.plain
        poses = [pose for pose, _ in placed]
        if self.learned.kind == "outline":
            copies = [rigid_mask(overview, model, pose) for pose in poses]
            found = finish(draft.picture, Outline(min(placed[0][1], 1), np.any(copies, axis=0)))
        else:
            copies = [project(model.shape, pose, overview.shape, 0) > 0.5 for pose in poses]
            others = [p for p in draft.pieces if not np.any(copies, axis=0)[p].any()]
            found = self._with_shape(draft, model.shape, poses, copies, others)
        return with_poses(parted(found, copies), copies, poses)

    def _on_features(self, draft: Draft, family: ClassModel) -> Segmentation:
        hint = self.learned.poses.get(draft.overview.digest)
        copies = find_copies(draft, family, self.eye, hint, each=self.each)
        glimpses = [copy.glimpse for copy in copies[: None if self.each else 1] if copy.glimpse]
        if not glimpses:
            return draft.plain
        masks = [copy.mask for copy in copies]
        own, others = masks[: len(glimpses)], masks[len(glimpses) :]
        stretched = Stretcher(family).pose
        poses = [stretched(draft.subject(m), seen) for m, seen in zip(own, glimpses)]
        found = parted(self._with_shape(draft, family.shape, poses, own, others), masks)

        # The final outlines are truer than the draft's, so they have the last word on the poses.
        outlines = [resize_mask(each.mask, draft.overview.shape) for each in found.instances]
        for index, (mask, seen) in enumerate(zip(own, glimpses)):
            final = max(outlines, key=lambda each: np.count_nonzero(each & mask), default=mask)
            if mask[final].sum() > 0.5 * final.sum():
                poses[index] = stretched(draft.subject(final), seen)
        return with_poses(found, own, [pose @ family.frame for pose in poses])

    def _with_shape(
        self,
        draft: Draft,
        shape: Array,
        poses: Sequence[Array],
        own: Sequence[Mask],
        others: Sequence[Mask],
    ) -> Segmentation:
        """Cut with the group's shape as one more term. What the user has marked is left alone."""
        if draft.picture.guidance.given:
            return draft.plain
        expected = np.max([project(shape, pose, own[0].shape, 0) for pose in poses], axis=0)
        firm = firmness(shape)
        prior = SETTINGS.shape_weight * firm * np.minimum(expected - 0.5, 0)
        reach = SETTINGS.slack * radius_of(poses[0])
        near = grown(np.any(own, axis=0), reach / 2)
        for mask in others:
            if expected[mask].mean() < 0.25:  # Otherwise it is a part that the draft cut off.
                is_lesser = not self.each and mask.sum() < SETTINGS.lesser * own[0].sum()
                goes = firm == 1 and is_lesser and is_cut_off(mask)
                prior[grown(mask, reach) & ~near] = SETTINGS.ruled_out if goes else 0
        return found if (found := draft.cut(prior)).present else draft.plain

    def _turned(self, draft: Draft, family: ClassModel, upright: CommonPose) -> Segmentation:
        """Each piece is turned upright, where the network sees better, and placed there."""
        inner, shape = replace(self, learned=upright, each=False), draft.overview.shape

        def placed(views: Iterable[Upright]) -> Iterator[tuple[Upright, Segmentation]]:
            answers = ((view, inner.place(view.picture)) for view in views)
            return (answer for answer in answers if answer[1].transform is not None)

        answers = [*islice(placed(self._views(draft, family)), None if self.each else 1)]
        if not (answers := answers or [*islice(placed(self._whole_views(draft, family)), 1)]):
            return draft.plain

        copies: list[Mask] = []
        poses = []
        mask, shown = np.zeros(shape, bool), np.zeros(shape, bool)
        for view, second in answers:
            own = next(each for each in second.instances if each.transform is not None)
            copy = view.put_back(own.mask, shape)
            if copy.any() and all(jaccard(copy, other) < 0.5 for other in copies):
                copies.append(copy)
                poses.append(view.matrix @ second.transform)
            mask |= view.put_back(second.mask, shape)
            shown |= view.put_back(np.ones(second.shape, bool), shape)
        if draft.picture.guidance.given or not copies:
            return with_poses(draft.plain, copies, poses)
        for piece in (resize_mask(each.mask, shape) for each in draft.plain.instances):
            if piece.any() and shown[piece].mean() < 0.5:
                mask |= piece
        found = finish(draft.picture, Outline(answers[0][1].score, mask))
        return with_poses(parted(found, copies), copies, poses)

    def _views(self, draft: Draft, family: ClassModel) -> Iterator[Upright]:
        """Of the pieces that are wanted, the likeliest first."""
        large = (p for p in draft.meant if p.sum() >= SETTINGS.lesser * draft.meant[0].sum())
        pieces = draft.pieces if self.each else islice(large, SETTINGS.candidates)
        seen = [(s, family.roughly(self.eye, s)) for s in map(draft.subject, pieces)]
        for subject, glimpse in sorted(seen, key=lambda pair: -pair[1].fit(family.features)):
            yield Upright.of(subject, family, glimpse.pose)

    def _whole_views(self, draft: Draft, family: ClassModel) -> Iterator[Upright]:
        """The object may be missed or mistaken at its own angle, and show at another."""
        if draft.picture.guidance.given:
            return
        whole = draft.subject(np.ones(draft.overview.shape, bool))
        part = replace(whole, mask=draft.pieces[0]) if draft.pieces else whole
        angle = family.way_up(self.eye.all_round(part), 0)
        for turn in (0,) if draft.pieces else (0, 180, 60, 240, 120, 300):
            yield Upright.around(replace(whole, angle=angle + turn))


def rigid_mask(overview: Picture, model: rigid.RigidModel, pose: Array) -> Mask:
    return cut_with_odds(overview, 8 * (model.shape - 0.5), pose, smoothness=1.5)
