"""`--method auto`: the object model of `discovery` on deep features."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.colour import BINS
from coseg.core.errors import UsageError
from coseg.core.files import digest
from coseg.core.guidance import Found, Guidance, Map, Picture
from coseg.core.method import Finder, Learned, pixel_digest
from coseg.networks.dinov2 import Backbone
from coseg.objects.find import find
from coseg.objects.learn import learn, propose
from coseg.objects.lookalikes import Livery
from coseg.objects.model import Classifier, Thing
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.colour import enlarge
from coseg.reports.page import overlay, side_by_side
from coseg.version import __version__
from coseg.workspace.journal import Action
from coseg.workspace.object_file import StoredObject

_GLIMPSES = 4


def _glimpse(thing: Thing, views: Sequence[View]) -> Rgb:
    """A thing's rough mask on a few pictures, to choose it by."""
    overlays = []
    for view in views[:_GLIMPSES]:
        scores = enlarge(thing.classifier.scores(view).reshape(view.shape), view.picture.shape)
        overlays.append(overlay(view.picture.rgb, scores > 0))
    return side_by_side(overlays)


class DeepMethod:
    def __init__(self, backbone: Backbone, settings: Settings) -> None:
        self.settings: dict[str, Any] = {
            "method": "auto",
            "model": backbone.identity,
            "constants": asdict(settings),
        }
        self.sample_size = settings.sample
        self.backbone, self.constants = backbone, settings
        self._sample_views: dict[str, View] = {}
        self._preferred: Classifier | None = None

    def prefer(self, pick: Action | None) -> None:
        """Learn the runner-up that was chosen in the editor, if this model described it."""
        self._preferred = None
        self.settings.pop("preferred", None)
        if pick and (pick["model"], len(pick["weights"])) == (
            self.backbone.identity,
            self.backbone.width + BINS,
        ):
            self._preferred = Classifier(np.array(pick["weights"], np.float32), pick["bias"])
            self.settings["preferred"] = digest(pick["weights"], pick["bias"])

    def view(self, picture: Picture) -> View:
        overview = picture.shrunk()
        known = self._sample_views.get(pixel_digest(overview))
        return known or View(overview, self.backbone, self.constants.patches, self.constants)

    def learn(self, pictures: Sequence[Picture], map_: Map) -> Learned:
        views = list(map_(self.view, pictures))
        self._sample_views = {pixel_digest(view.picture): view for view in views}
        things = learn(views, self._proposals(views, map_), self.constants, map_, self._preferred)
        header = {"method": "auto", "model": self.backbone.identity, "things": len(things)}
        arrays = {
            "weights": np.array([thing.classifier.weights for thing in things], np.float32),
            "biases": np.array([thing.classifier.bias for thing in things], np.float32),
            "signatures": np.array([thing.livery.signature for thing in things], np.float32),
            "kinships": np.array([thing.livery.kinship for thing in things], np.float32),
        }
        figures = [_glimpse(thing, views) for thing in things] if len(things) > 1 else []
        return Learned(StoredObject(header, arrays), figures)

    def _proposals(self, views: Sequence[View], map_: Map) -> list[Classifier]:
        """They are the dear part of learning, and new guidance leaves them as they are."""
        sample = views[: self.sample_size]

        def compute() -> Array:
            found = propose(sample, self.constants, map_)
            return np.array([np.append(each.weights, each.bias) for each in found], np.float32)

        pictures = [view.picture for view in sample]
        key = digest(
            [
                pixel_digest(replace(p, guidance=Guidance(opaque=p.guidance.opaque)))
                for p in pictures
            ]
        )
        table = self.backbone.remembered(key.encode(), f"{__version__} {self.constants}", compute)
        return [Classifier(row[:-1], float(row[-1])) for row in table]

    def finder(self, stored: StoredObject) -> Finder:
        self.check_model(stored)
        return self.finder_of(stored.arrays, stored.header["pick"])

    def check_model(self, stored: StoredObject) -> None:
        if stored.header["model"] != self.backbone.identity:
            raise UsageError(
                "The object was learned with another model. Pass the same --model as then."
            )

    def finder_of(self, arrays: dict[str, Array], pick: int = 1) -> Finder:
        thing = self.thing(arrays, pick)

        def find_in(picture: Picture) -> Found:
            if thing is None:
                return Found(
                    picture.guidance.enforce(np.zeros(picture.shape, bool), True, False), 0
                )
            return find(thing, picture, self.view(picture), self.backbone, self.constants)

        return find_in

    def thing(self, arrays: dict[str, Array], pick: int) -> Thing | None:
        if not len(arrays["biases"]):
            return None
        weights, bias, signature, kinship = (
            arrays[name][pick - 1].astype(np.float32)
            for name in ("weights", "biases", "signatures", "kinships")
        )
        fits = weights.shape == (
            self.backbone.width + BINS,
        ) and signature.shape == kinship.shape == (BINS,)
        if not (fits and np.isfinite([*weights, bias, *signature, *kinship]).all()):
            raise ValueError("its classifier does not fit the model")
        return Thing(Classifier(weights, float(bias)), Livery(signature, kinship))

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_sample_views": {}}
