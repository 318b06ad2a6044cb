"""`coseg align --method auto`: pixels where they agree, deep features where they do not.

`kind` in a stored object's header says where poses and masks come from:

- outline: both from pixels.
- rigid: poses from pixels, masks from the object model and the shape.
- class: poses from masks and deep features, masks as for rigid.
- turned: a class at all angles. Deep features suffer from that, so each picture is first turned
  by a class model, and a second class model is learned on the turned pictures.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from coseg.alignment import classes, rigid
from coseg.alignment.template import Template
from coseg.alignment.upright import Upright, agreement_of, are_turned, way_up
from coseg.core.arrays import Array, Mask
from coseg.core.guidance import Found, Map, Picture
from coseg.core.method import Finder, Learned, pixel_digest
from coseg.core.metrics import jaccard
from coseg.core.poses import project, similarity
from coseg.core.resize import resize_mask
from coseg.objects.method import DeepMethod
from coseg.outlines.lift import lift_mask
from coseg.papers.moore2008.confidence import cut_with_odds
from coseg.papers.moore2008.stacks import aligned, before_and_after
from coseg.workspace.object_file import StoredObject

_EXAMPLES = 2
_LEAST_OVERLAP = 0.55
_NO_USUAL_ANGLE = 0.6
_INNER = "upright-"

Poses = dict[int, Array]
Placer = Callable[[Picture], tuple[Found, Array | None]]
"""Gives the pose in the picture's overview, or None if it does not align."""


class AlignMethod:
    def __init__(self, deep: DeepMethod) -> None:
        self._deep = deep
        self.settings = {**deep.settings, "method": "align"}
        self.sample_size = deep.sample_size

    def learn(self, pictures: Sequence[Picture], map_: Map) -> Learned:
        kind, arrays, poses = self._learn_outline(pictures, map_) or self._learn_on_masks(
            pictures, map_
        )
        header = {
            "method": "align",
            "model": self._deep.backbone.identity,
            "kind": kind,
            "things": int(bool(poses)),
        }
        figures = before_and_after([pictures[i] for i in poses], [*poses.values()]) if poses else []
        return Learned(StoredObject(header, arrays), figures)

    def finder(self, stored: StoredObject) -> Finder:
        self._deep.check_model(stored)
        place = self._placer(stored.header["kind"], stored.arrays)
        return lambda picture: aligned(picture, *place(picture))

    def _learn_outline(
        self, pictures: Sequence[Picture], map_: Map
    ) -> tuple[str, dict[str, Array], Poses] | None:
        if not (learned := rigid.learn_rigid(pictures, None, map_)):
            return None
        model, poses = learned
        # The object model is still wanted, for pictures that will not align.
        examples = [
            Picture(
                pictures[i].rgb,
                replace(pictures[i].guidance, example=_outline(pictures[i], model, poses[i])),
            )
            for i in list(poses)[:_EXAMPLES]
        ]
        things = self._deep.learn(examples, map_).object.arrays
        return "outline", things | _rigid_arrays(model, poses, pictures), poses

    def _learn_on_masks(
        self, pictures: Sequence[Picture], map_: Map, *, upright: bool = False
    ) -> tuple[str, dict[str, Array], Poses]:
        arrays = self._deep.learn(pictures, map_).object.arrays
        found = map_(self._deep.finder_of(arrays), pictures)
        masks = {index: each.mask for index, each in enumerate(found) if each.mask.any()}
        if not masks:
            return "none", arrays, {}
        holding = [pictures[index] for index in masks]
        learned = None if upright else rigid.learn_rigid(holding, [*masks.values()], map_)
        if learned and len(learned[1]) >= 0.7 * len(holding):
            poses = {list(masks)[place]: pose for place, pose in learned[1].items()}
            return "rigid", arrays | _rigid_arrays(learned[0], poses, pictures), poses

        family, placed = classes.learn_class(holding, [*masks.values()], self._deep.backbone, map_)
        if not upright and agreement_of(placed) < _NO_USUAL_ANGLE:
            axial = [pose @ np.linalg.inv(family.frame) for pose in placed]
            family = replace(family, frame=way_up(holding, axial, self._deep.backbone, map_))
            placed = [pose @ family.frame for pose in axial]
        arrays |= {"features": family.features, "axes": family.axes, "frame": family.frame}
        arrays |= {"template": family.template.mean, "agreement": family.template.weights}
        if not upright and are_turned(placed):
            views = [Upright.around(*each) for each in zip(holding, masks.values(), placed)]
            _, inner, poses = self._learn_on_masks(
                [view.picture for view in views], map_, upright=True
            )
            if poses:
                arrays |= {_INNER + name: array for name, array in inner.items()}
                return "turned", arrays, {list(masks)[i]: views[i].matrix @ poses[i] for i in poses}
        return "class", arrays, dict(zip(masks, placed))

    def _placer(self, kind: str, arrays: dict[str, Array]) -> Placer:
        find = self._deep.finder_of(arrays)
        if kind == "none":
            return lambda picture: (find(picture), None)
        template = Template(
            *(arrays[name].astype(np.float32) for name in ("template", "agreement"))
        )
        if kind in ("class", "turned"):
            inner = {
                name.removeprefix(_INNER): a
                for name, a in arrays.items()
                if name.startswith(_INNER)
            }
            family = classes.ClassModel(
                arrays["features"], arrays["axes"], template, arrays["frame"]
            )
            if kind == "turned":
                return self._turned_placer(family, find, self._placer("class", inner))
            return self._class_placer(family, find)
        model = rigid.RigidModel(
            template, arrays["shape"].astype(np.float32), float(arrays["radius"])
        )

        def place(picture: Picture) -> tuple[Found, Array | None]:
            overview = picture.shrunk()
            pose, fit = model.place(overview, arrays.get(f"pose-{pixel_digest(overview)}"))
            if fit < rigid.ALIGNED:
                return find(picture), None
            if kind == "rigid":
                return _with_shape(picture, find(picture), model.shape, pose, find), pose
            mask = lift_mask(_outline(overview, model, pose), picture.rgb)
            return Found(picture.guidance.enforce(mask, True, False), fit), pose

        return place

    def _class_placer(self, family: classes.ClassModel, find: Finder) -> Placer:
        def place(picture: Picture) -> tuple[Found, Array | None]:
            found, overview = find(picture), picture.shrunk()
            if not (mask := resize_mask(found.mask, overview.shape)).any():
                return found, None
            pose, fit = family.place(overview, mask, self._deep.backbone)
            if fit < classes.ALIGNED:
                return found, None
            return _with_shape(picture, found, family.shape, pose, find), pose

        return place

    def _turned_placer(self, family: classes.ClassModel, find: Finder, inner: Placer) -> Placer:
        def first_look(overview: Picture, mask: Mask) -> Upright | None:
            """The object may be missed at its own angle, and show at another."""
            for degrees in range(0, 360, 60):
                if degrees:
                    view = Upright.around(overview, mask | True, similarity(0, 0, 1, degrees))
                    mask = view.put_back(find(view.picture).mask, mask)
                if mask.any():
                    pose = family.place(overview, mask, self._deep.backbone)[0]
                    return Upright.around(overview, mask, pose)
            return None

        def place(picture: Picture) -> tuple[Found, Array | None]:
            found, overview = find(picture), picture.shrunk()
            mask = resize_mask(found.mask, overview.shape)
            if not (view := first_look(overview, mask)):
                return found, None
            second, pose = inner(view.picture)
            if pose is None:
                return found, None
            full = lift_mask(view.put_back(second.mask, mask), picture.rgb)
            found = Found(picture.guidance.enforce(full, True, False), second.score)
            return found, view.matrix @ pose

        return place


def _rigid_arrays(
    model: rigid.RigidModel, poses: Poses, pictures: Sequence[Picture]
) -> dict[str, Array]:
    return {
        "template": model.template.mean,
        "agreement": model.template.weights,
        "shape": model.shape,
        "radius": np.array(model.radius),
        **{f"pose-{pixel_digest(pictures[index])}": pose for index, pose in poses.items()},
    }


def _outline(overview: Picture, model: rigid.RigidModel, pose: Array) -> Mask:
    return cut_with_odds(overview, 8 * (model.shape - 0.5), pose, smoothness=1.5)


def _with_shape(picture: Picture, found: Found, shape: Array, pose: Array, find: Finder) -> Found:
    """Look again with the shape as one more term, unless it fails to explain the first mask."""
    expected = project(shape, pose, picture.shrunk().shape, 0)
    if jaccard(expected > 0.5, resize_mask(found.mask, expected.shape)) < _LEAST_OVERLAP:
        return found
    # From -1 where the group never has the object, to a little above 0 where it usually does.
    return find(replace(picture, prior=np.minimum(2 * np.maximum(expected, 0) ** 0.5, 1.3) - 1))
