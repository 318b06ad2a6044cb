"""Each picture by itself: the object is what stands out in it, or what its guidance points at."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

from coseg.core.method import NO_REST, Earlier, Learned, Rest
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.objects.method import ObjectMethod
from coseg.objects.model import SharedObjects
from coseg.objects.view import View


@dataclass(frozen=True, kw_only=True)
class NothingShared(Learned):
    """Stands in for an object where nothing is learned from the group."""

    method = "each"


class EachMethod:
    sample_size = 0

    def __init__(self, objects: ObjectMethod) -> None:
        self._objects = ObjectMethod(
            objects.backbone, objects.outliner, replace(objects.constants, alone=True)
        )
        self.settings = {**objects.settings, "method": "each"}

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> NothingShared:
        return NothingShared(ids=(1,))

    def check(self, learned: NothingShared) -> None:
        """It works with any network."""

    def predict(self, learned: NothingShared, picture: Picture) -> Segmentation:
        method = copy(self._objects)  # Learning keeps its views, and threads must not share them.
        shared = method.learn([picture.overview], map, Earlier())
        if shared.objects and not picture.guidance.given:
            shared = shared.choosing(_most_seen(shared, method.view(picture)))
        return method.predict(shared, picture)


def _most_seen(shared: SharedObjects, view: View) -> int:
    """The object that draws the most attention. With no group to tell, a whole beats its parts."""
    return max(shared.objects, key=lambda o: view.attention[o.classifier.scores(view) > 0].sum()).id
