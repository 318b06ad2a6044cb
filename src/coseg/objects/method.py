"""The default method: an object model on deep features, and an outline step."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain

import numpy as np

from coseg.core.colour import BINS
from coseg.core.files import digest
from coseg.core.guidance import Guidance
from coseg.core.method import NO_REST, Earlier, Reader, Rest
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.objects.choose import choose_objects
from coseg.objects.discovery import position_axes
from coseg.objects.find import find, find_in_tiles
from coseg.objects.group import Group, Hypothesis
from coseg.objects.guidance.lessons import labels_alone
from coseg.objects.guidance.small import SmallCopies
from coseg.objects.looks import Looks
from coseg.objects.model import ObjectModel, SharedObjects
from coseg.objects.preview import preview
from coseg.objects.proposals import propose
from coseg.objects.rest import with_the_rest
from coseg.objects.ridge import Moments, fit_views, total
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.finish import Outline, finish
from coseg.outlines.outliner import Outliner


class ObjectMethod:
    def __init__(self, backbone: Backbone, outliner: Outliner, constants: Settings) -> None:
        self.backbone, self.outliner, self.constants = backbone, outliner, constants
        self.sample_size = constants.sample
        self._sample_views: dict[str, View] = {}
        self._known: tuple[str, Group, list[Hypothesis]] | None = None

    @property
    def settings(self) -> dict[str, object]:
        return {
            "method": "auto",
            "model": self.backbone.identity,
            "network": self.backbone.variant,
            "constants": asdict(self.constants),
            "outline": self.outliner.settings,
        }

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> SharedObjects:
        views = list(map_(self.view, pictures))
        self._sample_views = {view.picture.pixel_digest: view for view in views}
        group, proposed = self._group(views[: self.sample_size], rest, map_)
        guided = [view for view in views if view.picture.guidance.given]
        guided.sort(
            key=lambda view: (view.picture.guidance.order, view.picture.guidance.example is None)
        )
        overflow = self._taught_by(rest.guided, map_)
        earlier = earlier.on(self.backbone.identity, self.backbone.width + BINS)
        objects, chosen, rivals = choose_objects(group, proposed, guided, overflow, earlier, map_)
        if small := self._small_object(chosen, views, guided, proposed, earlier, map_):
            objects = (small,)
        shown = objects if len(objects) > 1 else ()
        previews = map_(lambda o: preview(o, group.views, self.backbone, self.constants), shown)
        return SharedObjects(
            objects=objects,
            ids=tuple(each.id for each in objects),
            chosen=chosen,
            rivals=rivals,
            lone=tuple(sorted(self._sample_views)) if len(group.views) == 1 else (),
            backbone=self.backbone.identity,
            figures=dict(zip((each.id for each in shown), previews)),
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
        if learned.model.scale.magnification > 1:
            return find_in_tiles(learned.model, picture, self.looks, self.constants)
        is_alone = bool(learned.lone) and picture.pixel_digest in learned.lone
        looks = looks or self.looks(picture)
        model = learned.model.as_shown_on(picture)
        return find(model, picture, looks, self.constants, is_alone=is_alone)

    def looks(self, picture: Picture) -> Looks:
        return Looks(picture, self.view(picture), self.backbone, self.outliner, self.constants)

    def view(self, picture: Picture) -> View:
        if known := self._sample_views.get(picture.pixel_digest):
            return known.showing(picture.overview)
        return View(picture.overview, self.backbone, self.constants.patches, self.constants)

    def _group(
        self, views: Sequence[View], rest: Rest, map_: Map
    ) -> tuple[Group, list[Hypothesis]]:
        """Neither depends on guidance, so the editor gets them once."""
        plain = [
            v.showing(v.picture.guided(Guidance(opaque=v.picture.guidance.opaque))) for v in views
        ]
        key = digest([view.picture.digest for view in plain], rest.key)
        if self._known is None or self._known[0] != key:
            count = self.constants.position_axes if len(views) > 1 else 0
            axes = (
                position_axes(self.backbone, count) if count else np.zeros((0, self.backbone.width))
            )
            group = Group(plain, axes, self.constants, map_)
            self._known = key, group, with_the_rest(group, propose(group), rest, self.backbone)
        return self._known[1:]

    def _small_object(
        self,
        id_: int,
        views: Sequence[View],
        guided: Sequence[View],
        proposed: Sequence[Hypothesis],
        earlier: Earlier,
        map_: Map,
    ) -> ObjectModel | None:
        """The object that the guidance shows, if it takes tiles to see it."""

        def look(picture: Picture, patches: int) -> View:
            return View(picture.overview, self.backbone, patches, self.constants)

        others = [view.picture for view in views if not view.picture.guidance.given]
        if not others or (earlier.picked and earlier.is_firm):
            return None
        copies = SmallCopies.of([view.picture for view in guided], look, self.constants, map_)
        if copies is None or any(copies.are_seen_by(each.classifier) for each in proposed[:1]):
            return None
        return copies.learn(id_, others)

    def _taught_by(self, readers: Sequence[Reader], map_: Map) -> Moments | None:
        """The sums from guided pictures that there is no room to keep in memory."""

        def moments(read: Reader) -> Moments | None:
            if (picture := read(None)) is None:
                return None
            view = self.view(picture)
            return fit_views([view], [labels_alone(view, self.constants)], self.constants)

        parts = filter(None, map_(moments, readers))
        return total(chain([first], parts)) if (first := next(parts, None)) else None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_sample_views": {}, "_known": None}
