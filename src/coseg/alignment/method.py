"""The default way to align: on pixels where they agree, and on deep features where they do not."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from coseg.alignment import classes, rigid
from coseg.alignment.model import CommonPose
from coseg.alignment.place import Placer, rigid_mask
from coseg.alignment.upright import Upright, agreement_of, are_turned, way_up
from coseg.core.arrays import Array
from coseg.core.method import NO_REST, Earlier, Rest
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.objects.method import ObjectMethod
from coseg.papers.moore2008.stacks import aligned, before_and_after

_EXAMPLES = 2
_NO_USUAL_ANGLE = 0.6

Poses = dict[int, Array]


class AlignMethod:
    def __init__(self, objects: ObjectMethod) -> None:
        self._objects = objects
        self.settings = {**objects.settings, "method": "align"}
        self.sample_size = objects.sample_size

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> CommonPose:
        learned, poses = self._learn_on_pixels(pictures, map_) or self._learn_on_masks(
            pictures, map_
        )
        placed = [pictures[index] for index in poses]
        return replace(
            learned,
            backbone=self._objects.backbone.identity,
            poses={p.digest: pose for p, pose in zip(placed, poses.values()) if learned.rigid},
            figures=before_and_after(placed, [*poses.values()]) if poses else {},
        )

    def check(self, learned: CommonPose) -> None:
        self._objects.check(learned.objects)

    def predict(self, learned: CommonPose, picture: Picture) -> Segmentation:
        return aligned(picture, *Placer(self._objects, learned).place(picture))

    def _learn_on_pixels(
        self, pictures: Sequence[Picture], map_: Map
    ) -> tuple[CommonPose, Poses] | None:
        if not (learned := rigid.learn_rigid(pictures, None, map_)):
            return None
        model, poses = learned
        # The object model is still wanted, for pictures that will not align.
        examples = [
            Picture(p.rgb, replace(p.guidance, example=rigid_mask(p, model, poses[index])))
            for index in list(poses)[:_EXAMPLES]
            for p in [pictures[index]]
        ]
        objects = self._objects.learn(examples, map_, Earlier())
        return CommonPose(kind="outline", ids=(1,), objects=objects, rigid=model), poses

    def _learn_on_masks(
        self, pictures: Sequence[Picture], map_: Map, *, upright: bool = False
    ) -> tuple[CommonPose, Poses]:
        objects, backbone = self._objects.learn(pictures, map_, Earlier()), self._objects.backbone
        found = map_(partial(self._objects.predict, objects), pictures)
        masks = {index: each.mask for index, each in enumerate(found) if each.present}
        if not masks:
            return CommonPose(kind="none", ids=(), objects=objects), {}
        holding = [pictures[index] for index in masks]
        learned = None if upright else rigid.learn_rigid(holding, [*masks.values()], map_)
        if learned and len(learned[1]) >= 0.7 * len(holding):
            poses = {list(masks)[place]: pose for place, pose in learned[1].items()}
            return CommonPose(kind="rigid", ids=(1,), objects=objects, rigid=learned[0]), poses

        family, placed = classes.learn_class(holding, [*masks.values()], backbone, map_)
        if not upright and agreement_of(placed) < _NO_USUAL_ANGLE:
            axial = [pose @ np.linalg.inv(family.frame) for pose in placed]
            family = replace(family, frame=way_up(holding, axial, backbone, map_))
            placed = [pose @ family.frame for pose in axial]
        plain = CommonPose(kind="class", ids=(1,), objects=objects, family=family)
        if not upright and are_turned(placed):
            views = [Upright.around(*each) for each in zip(holding, masks.values(), placed)]
            inner, poses = self._learn_on_masks(
                [view.picture for view in views], map_, upright=True
            )
            if poses:
                poses = {list(masks)[i]: views[i].matrix @ poses[i] for i in poses}
                return replace(plain, kind="turned", upright=inner), poses
        return plain, dict(zip(masks, placed))
