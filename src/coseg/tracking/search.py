"""Where in a frame a lost object may be, and which of its look-alikes were there all along."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.boxes import area_of, pixels_in, widened
from coseg.core.picture import Picture
from coseg.core.pieces import pieces_touching
from coseg.core.resize import Box, bounding_window, box_of, coverage, scale_window, window_of
from coseg.core.segmentation import Instance
from coseg.networks.backbone import Backbone
from coseg.tracking.edges import Evidence
from coseg.tracking.motion import Motion
from coseg.tracking.settings import TrackSettings

_CLOSE_PATCHES = 100


@dataclass(frozen=True, eq=False)
class Scene:
    """A whole frame, whose deep features are made if an object has to be sought in it."""

    number: int
    picture: Picture
    backbone: Backbone
    settings: TrackSettings

    @property
    def image(self) -> Rgb:
        return self.picture.rgb

    @cached_property
    def features(self) -> Array:
        return self.backbone.describe(self.image, self.settings.search_patches).features

    def close_features(self, box: Box) -> tuple[Box, Array]:
        """A box with a margin, and its features. They show an object alike at any size."""
        wide = widened(box, round(8 + 0.1 * area_of(box) ** 0.5), self.image.shape)
        return wide, self.backbone.describe(self.image[window_of(wide)], _CLOSE_PATCHES).features

    def cover(self, instance: Instance) -> Array:
        return coverage(instance.mask, self.features.shape)


@dataclass(frozen=True, eq=False)
class Sighting:
    scene: Scene
    instance: Instance

    @cached_property
    def close_patches(self) -> Array:
        box, features = self.scene.close_features(self.instance.box)
        return _most_covered(features, coverage(pixels_in(self.instance, box), features.shape))


def resemblance(scene: Scene, found: Evidence, sightings: Sequence[Sighting]) -> float:
    """The mean similarity of what was found to the nearest patches of the object."""
    box, features = scene.close_features(found.box)
    rows, columns, _ = features.shape
    cover = coverage(found.within(box, (8 * rows, 8 * columns)) > 0, features.shape)
    known = np.vstack([each.close_patches for each in sightings])
    return float((_most_covered(features, cover) @ known.T).max(1).mean())


def _most_covered(features: Array, cover: Array) -> Array:
    return features[cover >= cover.max() / 2]


class Search:
    """Follows the look-alikes of one lost object, so that none of them is taken for it."""

    def __init__(self, sightings: Sequence[Sighting], scene: Scene, own: Instance | None) -> None:
        """`own` is the object in `scene`, if it is there. All else in that scene is not it."""
        covers = [(each.scene.features, each.scene.cover(each.instance)) for each in sightings]
        self._patches = np.vstack([_most_covered(*pair) for pair in covers])
        self._scene, self._settings = scene, scene.settings
        self._others = self._likeness(scene) > scene.settings.alike
        if own:
            self._others &= ~pieces_touching(self._others, scene.cover(own) > 0)

    def look(self, scene: Scene, taken: Sequence[Instance]) -> Box | None:
        """Move on to this scene, and give the likeliest place in it that no other object has."""
        likeness = self._likeness(scene)
        alike = likeness > self._settings.alike
        if self._others.any():
            motion = Motion(self._scene.image, scene.image, self._settings.flow_pixels)
            self._others = pieces_touching(alike, motion.carry(self._others.astype("f4")) > 0.25)
        self._scene = scene
        free = alike & ~self._others
        for instance in taken:
            free &= scene.cover(instance) < 0.25
        if not free.any():
            return None
        piece = pieces_touching(free, likeness == likeness[free].max())
        return box_of(scale_window(bounding_window(piece), piece.shape, scene.image.shape))

    def is_look_alike(self, found: Evidence) -> bool:
        height, width = self._scene.image.shape[:2]
        cells: Mask = found.within((0, 0, width, height), self._others.shape) > 0
        return bool(2 * (cells & self._others).sum() > cells.sum())

    def _likeness(self, scene: Scene) -> Array:
        return (scene.features @ self._patches.T).max(2)
