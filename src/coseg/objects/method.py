"""The default method: an object model on deep features, and an outline step."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.colour import BINS
from coseg.core.drawing import overlay, side_by_side
from coseg.core.files import code_digest, digest
from coseg.core.guidance import Guidance
from coseg.core.method import Earlier
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.objects.choose import choose_objects
from coseg.objects.find import find
from coseg.objects.learn import propose
from coseg.objects.looks import Looks
from coseg.objects.model import Classifier, ObjectModel, SharedObjects
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.finish import Outline, finish
from coseg.outlines.outliner import Outliner, enlarge

_PREVIEWED = 4


class ObjectMethod:
    def __init__(self, backbone: Backbone, outliner: Outliner, constants: Settings) -> None:
        self.backbone, self.outliner, self.constants = backbone, outliner, constants
        self.sample_size = constants.sample
        self._sample_views: dict[str, View] = {}

    @property
    def settings(self) -> dict[str, object]:
        return {
            "method": "auto",
            "model": self.backbone.identity,
            "network": self.backbone.variant,
            "constants": asdict(self.constants),
            "outline": self.outliner.settings,
        }

    def learn(self, pictures: Sequence[Picture], map_: Map, earlier: Earlier) -> SharedObjects:
        views = list(map_(self.view, pictures))
        self._sample_views = {view.picture.pixel_digest: view for view in views}
        identity, width = self.backbone.identity, self.backbone.width + BINS
        if (picked := earlier.picked) and (picked.backbone, len(picked.weights)) != (
            identity,
            width,
        ):
            picked = None
        known = tuple(each for each in earlier.objects if each.backbone == identity)
        earlier = replace(earlier, objects=known, picked=picked)
        proposals = self._proposals(views[: self.sample_size], map_)
        objects, chosen = choose_objects(views, proposals, earlier, self.constants, map_)
        return SharedObjects(
            objects=objects,
            ids=tuple(each.id for each in objects),
            chosen=chosen,
            backbone=identity,
            figures={each.id: _preview(each, views) for each in objects if len(objects) > 1},
        )

    def check(self, learned: SharedObjects) -> None:
        learned.check_backbone(self.backbone.identity)
        learned.check_width(self.backbone.width)

    def predict(self, learned: SharedObjects, picture: Picture) -> Segmentation:
        return finish(picture, self.outline(learned, picture))

    def outline(
        self, learned: SharedObjects, picture: Picture, looks: Looks | None = None
    ) -> Outline:
        """The answer at working size. Pass the same `looks` to cut one picture repeatedly."""
        if picture.guidance.example is not None:
            return Outline(1.0)
        if learned.model is None:
            return Outline(0.0)
        return find(learned.model, picture, looks or self.looks(picture), self.constants)

    def looks(self, picture: Picture) -> Looks:
        return Looks(picture, self.view(picture), self.backbone, self.outliner, self.constants)

    def view(self, picture: Picture) -> View:
        if known := self._sample_views.get(picture.pixel_digest):
            return known.showing(picture.overview)
        return View(picture.overview, self.backbone, self.constants.patches, self.constants)

    def _proposals(self, views: Sequence[View], map_: Map) -> list[Classifier]:
        """They take most of the learning time and do not depend on guidance, so they are cached."""

        def compute() -> Array:
            found = propose(views, self.constants, map_)
            return np.array([np.append(each.weights, each.bias) for each in found], np.float32)

        pictures = (view.picture for view in views)
        key = digest([p.guided(Guidance(opaque=p.guidance.opaque)).digest for p in pictures])
        table = self.backbone.remembered(key.encode(), f"{code_digest()} {self.constants}", compute)
        return [Classifier(row[:-1], float(row[-1])) for row in table]

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_sample_views": {}}


def _preview(model: ObjectModel, views: Sequence[View]) -> Rgb:
    """An object's rough mask on a few pictures, to choose it by."""
    overlays = []
    for view in views[:_PREVIEWED]:
        scores = enlarge(model.classifier.scores(view).reshape(view.shape), view.picture.shape)
        overlays.append(overlay(view.picture.rgb, scores > 0))
    return side_by_side(overlays)
