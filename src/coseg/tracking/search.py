"""Where in a frame a lost object may be, and which of its look-alikes were there all along."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.pieces import pieces_touching
from coseg.core.resize import Box, bounding_window, box_of, coverage, scale_window
from coseg.core.segmentation import Instance
from coseg.networks.backbone import Backbone
from coseg.tracking.edges import Evidence
from coseg.tracking.motion import Motion
from coseg.tracking.settings import TrackSettings


class Scene:
    """A whole frame, whose deep features are made if an object has to be sought in it."""

    def __init__(self, image: Rgb, backbone: Backbone, settings: TrackSettings) -> None:
        self.image, self._backbone, self._settings = image, backbone, settings

    @cached_property
    def features(self) -> Array:
        return self._backbone.describe(self.image, self._settings.search_patches).features

    def cover(self, instance: Instance) -> Array:
        return coverage(instance.mask, self.features.shape)


class Search:
    """Follows the look-alikes of one lost object, so that none of them is taken for it."""

    def __init__(
        self,
        sightings: Sequence[tuple[Scene, Instance]],
        scene: Scene,
        own: Instance | None,
        settings: TrackSettings,
    ) -> None:
        """`own` is the object in `scene`, if it is there. All else in that scene is not it."""
        covers = [(each.features, each.cover(instance)) for each, instance in sightings]
        self._patches = np.vstack([features[c >= c.max() / 2] for features, c in covers])
        self._scene, self._settings = scene, settings
        self._others = self._likeness(scene) > settings.alike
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
