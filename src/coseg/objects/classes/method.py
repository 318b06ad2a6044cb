"""Several named classes in one model. They compete for each pixel, and come out as instances."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from coseg.core.arrays import Array
from coseg.core.colour import BINS
from coseg.core.errors import UsageError
from coseg.core.labelling import Labelling
from coseg.core.method import NO_REST, Earlier, Learned, Reader, Rest
from coseg.core.picture import Picture
from coseg.core.resize import box_of, shrink, touched, whole
from coseg.core.segmentation import DEFAULT_LABEL, Instance, Segmentation, SoftMap, union_of
from coseg.core.workers import Map
from coseg.objects.classes.hints import Scene
from coseg.objects.classes.scores import Taught, beliefs_of, fit_classes
from coseg.objects.crowd.find import Crowd, CrowdSettings, find_crowd, is_crowd
from coseg.objects.crowd.training import Example, learn_crowd
from coseg.objects.method import ObjectMethod
from coseg.objects.view import View
from coseg.outlines.assemble import cut_copies, obeying
from coseg.outlines.copies import CopySettings, colour_copies, find_copies, memberships
from coseg.outlines.fused import SamOutliner

_SAMPLE, _MOST_CROWD_EXAMPLES, _SOFT_CELLS = 24, 48, 64 * 64
_KEPT_VIEWS = 64
# One closer look serves all classes, where the default method zooms in on its one object.
_CLOSER, _MOST_PATCHES = 1300 / 768, 1800


@dataclass(frozen=True, kw_only=True)
class ClassObjects(Learned):
    method = "classes"
    names: tuple[str, ...]
    """All that the guidance lists, with or without an example."""
    weights: Array
    """A column for each class, on a patch's features. There are none for a crowd."""
    crowd: Crowd | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return () if self.names == (DEFAULT_LABEL,) else self.names


class ClassMethod:
    sample_size = _SAMPLE

    def __init__(self, objects: ObjectMethod, classes: tuple[str, ...] = ()) -> None:
        """`classes` are those to learn."""
        self._objects, self.classes = objects, classes
        self._copies, self._crowds = CopySettings(), CrowdSettings()
        constants = {"copies": asdict(self._copies), "crowds": asdict(self._crowds)}
        self.settings = {**objects.settings, "method": "classes", "instances": constants}
        self._views: dict[str, View] = {}
        """Those that learning has seen, and cutting will need again."""

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> ClassObjects:
        """`pictures` have no guidance. `rest.guided` gives those that have, at full size."""
        names, backbone = self.classes, self._objects.backbone.identity

        def example(read: Reader) -> Example | None:
            if not (picture := read(None)):
                return None
            instances, is_complete = _finished(picture, names)
            if not (instances or is_complete):
                return None
            kinds = [names.index(each.label) for each in instances]
            return Example(picture.rgb, instances, kinds, is_complete)

        def taught(read: Reader) -> Taught | None:
            if not (picture := read(None)):
                return None
            scene = self._scene(picture, names)
            if len(self._views) < _KEPT_VIEWS and not _finished(picture, names)[1]:
                self._views[picture.pixel_digest] = scene.view
            return scene.taught()

        examples = [*filter(None, map_(example, rest.guided[:_MOST_CROWD_EXAMPLES]))]
        if is_crowd((each.instances for each in examples), self._crowds):
            crowd = learn_crowd(examples, len(names), self._crowds)
            return ClassObjects(
                backbone=backbone, ids=(1,), names=names, weights=np.zeros((0, 0)), crowd=crowd
            )
        del examples
        views = list(map_(self._view, pictures))
        self._views |= {view.picture.pixel_digest: view for view in views}
        weights = fit_classes(filter(None, map_(taught, rest.guided)), views)
        return ClassObjects(backbone=backbone, ids=(1,), names=names, weights=weights)

    def check(self, learned: ClassObjects) -> None:
        if not learned.crowd:
            learned.check_backbone(self._objects.backbone.identity)
            if len(learned.weights) != self._objects.backbone.width + BINS + 1:
                raise UsageError("The saved object is damaged: it does not fit the network.")

    def predict(self, learned: ClassObjects, picture: Picture) -> Segmentation:
        labelling = picture.guidance.labelling or Labelling(picture.shape)
        example = picture.guidance.example
        found = Segmentation(picture.shape, (), 1.0)
        is_finished = all(map(labelling.closes, learned.names)) and not labelling.boxes
        if not (is_finished or (example is not None and not example.any())):
            if learned.crowd:
                found = self._crowd(learned.crowd, learned.names, picture)
            if labelling.boxes or not learned.crowd:
                boxed = self._large(learned, picture)
                found = replace(boxed, instances=(*boxed.instances, *found.instances))
        return obeying(found, picture.guidance, learned.names[0])

    def _scene(self, picture: Picture, names: tuple[str, ...]) -> Scene:
        outliner = self._objects.outliner
        side = outliner.shapes.selecting_side if isinstance(outliner, SamOutliner) else 0
        return Scene(self._view(picture), outliner, names, side)

    def _view(self, picture: Picture) -> View:
        if known := self._views.get(picture.pixel_digest):
            return known.showing(picture.overview)
        constants = self._objects.constants
        patches = min(round(_CLOSER * constants.patches), _MOST_PATCHES)
        return View(picture.overview, self._objects.backbone, patches, constants)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_views": {}}

    def _large(self, learned: ClassObjects, picture: Picture) -> Segmentation:
        scene, settings = self._scene(picture, learned.names), self._copies
        view, labelling = scene.view, scene.labelling
        silent = np.zeros((len(view), len(learned.names)), np.float32)
        beliefs = scene.beliefs(silent if learned.crowd else beliefs_of(learned.weights, view))
        taken = np.any([np.zeros(scene.grid, bool), *(c.segment.mask for c in scene.boxed)], axis=0)
        if labelling.instances:
            taken |= touched(union_of(labelling.instances, labelling.shape), scene.grid)
        own, patch = memberships(beliefs, settings), taken.size / self._objects.constants.patches
        if scene.prompter:
            copies = find_copies(scene.prompter, beliefs, taken, patch, settings)
        else:
            prepared = scene.outliner.prepare(view.picture.rgb)
            copies = colour_copies(prepared, beliefs * ~taken, view.shape, settings)
        instances = cut_copies(picture.rgb, [*scene.boxed, *copies], own, learned.names, settings)
        absence = 1 - np.clip(beliefs.max() / settings.least_peak, 0, 1) ** 2 / 2
        return Segmentation(
            picture.shape, instances, _score(instances, absence), soft=_soft(own.max(0), picture)
        )

    def _crowd(self, crowd: Crowd, names: tuple[str, ...], picture: Picture) -> Segmentation:
        found, probability = find_crowd(crowd, picture.rgb, names, self._crowds)
        labelling = picture.guidance.labelling or Labelling(picture.shape)
        boxed = dict(labelling.boxes)
        found = tuple(i for i in found if not (labelling.closes(i.label) or i.label in boxed))
        return Segmentation(
            picture.shape,
            found,
            _score(found, 1 - probability.max() / 2),
            soft=_soft(probability, picture),
        )


def _finished(picture: Picture, names: Sequence[str]) -> tuple[Sequence[Instance], bool]:
    """A picture's given instances, and whether there are no others."""
    guidance = picture.guidance
    labelling = guidance.labelling or Labelling(picture.shape)
    if guidance.example is not None:
        given = obeying(Segmentation(picture.shape, (), 1), guidance, names[0]).instances
        is_complete = True
    else:
        given = labelling.instances
        is_complete = all(map(labelling.closes, names)) and not labelling.boxes
    # The editor may have added a class that this call does not name.
    return [each for each in given if each.label in names], is_complete


def _score(instances: Sequence[Instance], absence: float) -> float:
    if not instances:
        return round(float(absence), 4)
    confidences, areas = zip(*((each.confidence, each.area) for each in instances))
    return round(float(np.average(confidences, weights=np.sqrt(areas))), 4)


def _soft(probability: Array, picture: Picture) -> SoftMap:
    levels = np.rint(255 * shrink(probability, _SOFT_CELLS)).astype(np.uint8)
    return SoftMap(box_of(whole(picture.shape)), levels)
