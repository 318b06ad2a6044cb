"""A tree of products or classes: each subfolder is a group of its own, and names its object."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

from coseg.core.errors import UsageError
from coseg.core.method import NO_REST, Earlier, Learned, Rest
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation, checked_class
from coseg.core.workers import Map
from coseg.objects.method import ObjectMethod
from coseg.objects.model import SharedObjects, peak_of
from coseg.outlines.finish import finish

_KEPT_PICTURES = 200  # Their features stay in memory from learning to cutting.


@dataclass(frozen=True, kw_only=True)
class FolderObjects(Learned):
    method = "folders"
    groups: Mapping[str, SharedObjects]
    """By class name. Each holds the one object of its subfolder, or none."""
    keys: Mapping[str, str]
    """They identify all that each was learned from."""

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.groups)

    def about(self, image: str) -> Self:
        if "/" not in image or (name := folder_of(image)) not in self.groups:
            return self
        return replace(self, ids=(1,), groups={name: self.groups[name]}, keys={})


def folder_of(image: str) -> str:
    """The class of the picture with this name."""
    if "/" not in image:
        raise UsageError(
            f"With `by_folder=True` each picture lies in a subfolder that names its class, and "
            f"{image} does not. Move it into one, or give the folder above it."
        )
    return checked_class(image.split("/")[0], image)


class FolderMethod:
    def __init__(self, objects: ObjectMethod) -> None:
        self._objects, self.sample_size = objects, objects.sample_size
        self.settings = {**objects.settings, "method": "folders"}
        self._learners: dict[str, ObjectMethod] = {}

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> SharedObjects:
        """The object of one subfolder."""
        learner = copy(self._objects)
        shared = learner.learn(pictures, map_, earlier, rest)
        if len(self._learners) < _KEPT_PICTURES:
            self._learners |= {picture.pixel_digest: learner for picture in pictures}
        kept = (replace(shared.model, id=1),) if shared.model else ()
        return replace(shared, objects=kept, ids=(1,) * len(kept), chosen=1, figures={})

    def check(self, learned: FolderObjects) -> None:
        for shared in learned.groups.values():
            self._objects.check(shared)

    def predict(self, learned: FolderObjects, picture: Picture) -> Segmentation:
        """A picture from none of the subfolders gets the class that it is most like."""
        method = self._learners.get(picture.pixel_digest, self._objects)
        looks = method.looks(picture)

        def peak(name: str) -> float:
            model = learned.groups[name].model
            return peak_of(model.scores(looks.whole.view, method.constants)) if model else -9.0

        name = max(learned.groups, key=peak)
        return finish(picture, method.outline(learned.groups[name], picture, looks)).labelled(name)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_learners": {}}
