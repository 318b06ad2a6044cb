"""The default way to align: on pixels where they agree, and on deep features where they do not."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from coseg.alignment import rigid
from coseg.alignment.congealing import learn_class
from coseg.alignment.draft import Draft
from coseg.alignment.glimpse import Eye, Subject
from coseg.alignment.model import CommonPose
from coseg.alignment.place import Placer, rigid_mask
from coseg.alignment.settings import SETTINGS
from coseg.alignment.upright import Upright, are_upright, learn_turns
from coseg.core.arrays import Array, Mask
from coseg.core.guidance import Guidance
from coseg.core.method import NO_REST, Earlier, Rest
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.objects.method import ObjectMethod
from coseg.objects.model import SharedObjects
from coseg.papers.moore2008.stacks import aligned, before_and_after

_EXAMPLES = 2
_MOSTLY_RIGID = 0.7
_LEAST_TURNED = 4

Poses = list[tuple[Picture, Array]]


class AlignMethod:
    def __init__(self, objects: ObjectMethod, *, each: bool = False) -> None:
        """`each`: whether to align every instance that fits, and not only the best."""
        self._objects, self.eye, self._each = objects, Eye(objects.backbone), each
        self.settings = {
            **objects.settings,
            "method": "align",
            "alignment": asdict(SETTINGS),
            "instances": "each" if each else "best",
        }
        self.sample_size = objects.sample_size
        self.is_picking = False
        """Whether the group's other objects must be found, even if a rigid one aligns at once."""

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> CommonPose:
        is_led = self.is_picking or earlier.picked or any(each.guidance.given for each in pictures)
        objects = self._objects.learn(pictures, map_, earlier, rest) if is_led else None
        found = self._learn_on_pixels(pictures, objects, map_)
        if found is None:
            objects = objects or self._objects.learn(pictures, map_, earlier, rest)
            found = self._learn_on_masks(pictures, objects, map_, is_picked=bool(earlier.picked))
        learned, poses = found
        if learned.rigid:
            learned = replace(learned, poses={picture.digest: pose for picture, pose in poses})
        return replace(learned, figures=before_and_after(*zip(*poses)) if poses else {})

    def check(self, learned: CommonPose) -> None:
        self._objects.check(learned.objects)
        learned.check_width(self._objects.backbone.width)

    def predict(self, learned: CommonPose, picture: Picture) -> Segmentation:
        found = Placer(self._objects, self.eye, learned, self._each).place(picture)
        return aligned(picture, found)

    def _learn_on_pixels(
        self, pictures: Sequence[Picture], objects: SharedObjects | None, map_: Map
    ) -> tuple[CommonPose, Poses] | None:
        """`objects` is what the user means, if they have said. Another rigid thing will not do."""
        if not (learned := rigid.learn_rigid(pictures, None, map_)):
            return None
        model, poses = learned[0], [(pictures[index], pose) for index, pose in learned[1].items()]
        examples = [(p, rigid_mask(p, model, pose)) for p, pose in poses[:_EXAMPLES]]
        if objects is None:  # The object model is still wanted, for pictures that will not align.
            taught = [Picture(p.rgb, replace(p.guidance, example=mask)) for p, mask in examples]
            objects = _alone(self._objects.learn(taught, map_, Earlier()))
        elif all(jaccard(self._objects.predict(objects, p).mask, m) < 0.5 for p, m in examples):
            return None
        return CommonPose.of("outline", objects, rigid=model), poses

    def _learn_on_masks(
        self, pictures: Sequence[Picture], objects: SharedObjects, map_: Map, *, is_picked: bool
    ) -> tuple[CommonPose, Poses]:
        holding, subjects, masks = self._subjects(pictures[: SETTINGS.sample], objects, map_)
        if not subjects:
            return CommonPose.of("none", objects), []
        learned = rigid.learn_rigid(holding, masks, map_)
        if learned and len(learned[1]) >= _MOSTLY_RIGID * len(holding):
            poses = [(holding[index], pose) for index, pose in learned[1].items()]
            return CommonPose.of("rigid", objects, rigid=learned[0]), poses
        if len(subjects) < _LEAST_TURNED or are_upright(self.eye, subjects, map_):
            family, placed, rough = learn_class(self.eye, subjects, map_)
            hints = {picture.digest: pose for picture, pose in zip(holding, rough)}
            return CommonPose.of("class", objects, family=family, poses=hints), [
                *zip(holding, placed)
            ]
        return self._learn_turned(holding, subjects, objects, map_, is_picked=is_picked)

    def _learn_turned(
        self,
        pictures: Sequence[Picture],
        subjects: Sequence[Subject],
        objects: SharedObjects,
        map_: Map,
        *,
        is_picked: bool,
    ) -> tuple[CommonPose, Poses]:
        """Turn the pictures upright, and learn the object and its pose again on those views."""
        turns, rough = learn_turns(self.eye, subjects, map_)
        views = [Upright.of(subject, turns, pose) for subject, pose in zip(subjects, rough)]
        shown = [
            view.picture.guided(Guidance(view.taken(subject.mask)))
            if picture.guidance.given or (is_picked and number < _EXAMPLES)
            else view.picture
            for number, (picture, subject, view) in enumerate(zip(pictures, subjects, views))
        ]
        again = self._objects.learn(shown, map_, Earlier())
        holding, standing, _ = self._subjects(shown, again, map_)
        if not standing:
            return CommonPose.of("none", objects), []
        family, placed, _ = learn_class(self.eye, standing, map_, were_turned=True)
        numbers = {id(picture): number for number, picture in enumerate(shown)}
        poses = [
            (pictures[number], views[number].matrix @ pose)
            for number, pose in zip((numbers[id(each)] for each in holding), placed)
        ]
        upright = CommonPose.of("class", again, family=family)
        return CommonPose.of("turned", objects, family=turns, upright=upright), poses

    def _subjects(
        self, pictures: Sequence[Picture], objects: SharedObjects, map_: Map
    ) -> tuple[list[Picture], list[Subject], list[Mask]]:
        """The pictures that hold the object, the main instance of each, and its whole mask."""

        def main(picture: Picture) -> tuple[Picture, Subject, Mask] | None:
            draft = Draft(self._objects, objects, picture)
            if not draft.pieces:
                return None
            return picture, draft.subject(draft.meant[0]), np.any(draft.pieces, axis=0)

        found = list(filter(None, map_(main, pictures)))
        return [f[0] for f in found], [f[1] for f in found], [f[2] for f in found]


def _alone(objects: SharedObjects) -> SharedObjects:
    """Without the runners-up, which two pictures may share by chance."""
    own = (replace(objects.model, id=1),) if objects.model else ()
    return replace(objects, objects=own, ids=(1,) * len(own), chosen=1)
