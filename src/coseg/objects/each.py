"""Each picture by itself: the object is what stands out in it, or what its guidance points at."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

from coseg.core.method import NO_REST, Earlier, Learned, Rest
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.objects.method import ObjectMethod


@dataclass(frozen=True, kw_only=True)
class NothingShared(Learned):
    """Stands in for an object where nothing is learned from the group."""

    method = "each"


class EachMethod:
    sample_size = 0

    def __init__(self, objects: ObjectMethod) -> None:
        self._objects = objects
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
        return method.predict(shared, picture)
