"""`coseg align --method auto`: pixels where they agree, deep features where they do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coseg.arrays import Array, Mask
from coseg.congealing import classes, rigid
from coseg.congealing.confidence import cut_with_odds
from coseg.congealing.template import Template
from coseg.congealing.window import project
from coseg.cut.lift import lift_mask
from coseg.files.objects import StoredObject
from coseg.guidance import Found, Map, Picture
from coseg.methods import Finder, Learned, pixel_digest
from coseg.methods.deep import DeepMethod
from coseg.methods.stacks import aligned, before_and_after
from coseg.metrics import jaccard
from coseg.resize import resize_mask

_EXAMPLES = 2
_SHAPE_WEIGHT = 1.0
_LEAST_OVERLAP = 0.55


class AlignMethod:
    """`kind` in the header says where a stored object's poses and masks come from.

    outline: both from pixels. rigid: poses from pixels, masks from the object model and the
    shape. class: poses from masks and deep features, masks as for rigid.
    """

    def __init__(self, deep: DeepMethod) -> None:
        self._deep = deep
        self.settings = {**deep.settings, "method": "align"}
        self.sample_size = deep.sample_size

    def learn(self, pictures: Sequence[Picture], map_: Map) -> Learned:
        kind, model = "outline", rigid.learn_rigid(pictures, None, map_)
        if model:
            # The object model is still wanted, for pictures that will not align.
            examples = [
                Picture(
                    pictures[index].rgb,
                    replace(
                        pictures[index].guidance,
                        example=self._outline(pictures[index], model[0], pose),
                    ),
                )
                for index, pose in list(model[1].items())[:_EXAMPLES]
            ]
            stored = self._deep.learn(examples, map_).object
        else:
            stored = self._deep.learn(pictures, map_).object
            find = self._deep.finder(replace(stored, header={**stored.header, "pick": 1}))
            masks = [found.mask for found in map_(find, pictures)]
            pictures = [picture for picture, mask in zip(pictures, masks) if mask.any()]
            masks = [mask for mask in masks if mask.any()]
            if not masks:
                return Learned(StoredObject({**stored.header, "method": "align", "things": 0}, {}))
            kind, model = "rigid", rigid.learn_rigid(pictures, masks, map_)

        arrays = dict(stored.arrays)
        if model and (kind == "outline" or len(model[1]) >= 0.7 * len(pictures)):
            template, poses = model[0].template, model[1]
            arrays |= {"shape": model[0].shape, "radius": np.array(model[0].radius)}
            arrays |= {
                f"pose-{pixel_digest(pictures[index])}": pose for index, pose in poses.items()
            }
        else:
            images, keys = [p.rgb for p in pictures], [p.pose for p in pictures]
            found, placed = classes.learn_class(images, masks, keys, self._deep.backbone, map_)
            kind, template, poses = "class", found.template, dict(enumerate(placed))
            arrays |= {"features": found.features, "axes": found.axes}
        arrays |= {"template": template.mean, "agreement": template.weights}
        header = {**stored.header, "method": "align", "kind": kind, "things": 1}
        figures = before_and_after([pictures[index] for index in poses], list(poses.values()))
        return Learned(StoredObject(header, arrays), figures)

    def finder(self, stored: StoredObject) -> Finder:
        find = self._deep.finder(stored)
        if not stored.header["things"]:
            return lambda picture: aligned(find(picture), picture, None)
        arrays, kind = stored.arrays, stored.header["kind"]
        template = Template(
            arrays["template"].astype(np.float32), arrays["agreement"].astype(np.float32)
        )
        if kind == "class":
            family = classes.ClassModel(arrays["features"], arrays["axes"], template)
            return lambda picture: self._find_member(picture, family, find)
        model = rigid.RigidModel(
            template, arrays["shape"].astype(np.float32), float(arrays["radius"])
        )

        def find_rigid(picture: Picture) -> Found:
            overview = picture.shrunk()
            pose, fit = model.place(overview, arrays.get(f"pose-{pixel_digest(overview)}"))
            if fit < rigid.ALIGNED:
                return aligned(find(picture), picture, None)
            if kind == "rigid":
                found = self._with_shape(picture, find(picture), model.shape, pose, find)
                return aligned(found, picture, pose)
            mask = lift_mask(self._outline(overview, model, pose), picture.rgb)
            return aligned(Found(picture.guidance.enforce(mask, True, False), fit), picture, pose)

        return find_rigid

    def _find_member(self, picture: Picture, family: classes.ClassModel, find: Finder) -> Found:
        found, overview = find(picture), picture.shrunk()
        mask = resize_mask(found.mask, overview.shape)
        if not mask.any():
            return aligned(found, picture, None)
        pose, fit = family.place(overview.rgb, mask, self._deep.backbone, overview.pose)
        if fit < classes.ALIGNED:
            return aligned(found, picture, None)
        return aligned(self._with_shape(picture, found, family.shape, pose, find), picture, pose)

    def _with_shape(
        self, picture: Picture, found: Found, shape: Array, pose: Array, find: Finder
    ) -> Found:
        """Look again with the shape as one more term, unless it fails to explain the first mask."""
        expected = project(shape, pose, picture.shrunk().shape, 0)
        if jaccard(expected > 0.5, resize_mask(found.mask, expected.shape)) < _LEAST_OVERLAP:
            return found
        prior = _SHAPE_WEIGHT * (np.minimum(2 * expected**0.5, 1.3) - 1)
        return find(replace(picture, prior=prior))

    @staticmethod
    def _outline(overview: Picture, model: rigid.RigidModel, pose: Array) -> Mask:
        return cut_with_odds(overview, 8 * (model.shape - 0.5), pose, smoothness=1.5)
