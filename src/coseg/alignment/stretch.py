"""From a similarity to a pose with two scales, by the outline and the parts within it."""

from functools import cached_property

import cv2
import numpy as np

from coseg.alignment.classes import ClassModel
from coseg.alignment.draft import grown
from coseg.alignment.glimpse import Glimpse, Subject
from coseg.alignment.settings import SETTINGS
from coseg.alignment.template import Template
from coseg.core.arrays import Array, unit
from coseg.core.poses import from_pixels, look, similarity

_CONTEXT = 1.25
_COMPONENTS = 3


class Stretcher:
    def __init__(self, model: ClassModel) -> None:
        self._model, self._side = model, len(model.shape)

    def pose(self, subject: Subject, glimpse: Glimpse) -> Array:
        wide, side = similarity(0, 0, _CONTEXT), self._side
        share = subject.share(glimpse.pose @ wide, round(side * _CONTEXT))
        # What lies far from the shape, be it a neighbour or a wing, must not pull at the pose.
        near = look(
            self._model.shape,
            np.linalg.inv(from_pixels(side)) @ wide,
            len(share),
            cv2.BORDER_CONSTANT,
        )
        share *= grown(near > 0.25, SETTINGS.most_stretch * side / 3)
        channels = self._channels(share, glimpse.features, wide)
        start = np.linalg.inv(wide @ from_pixels(len(share)))
        found, _ = self._template.align(
            channels, start, steps=15, stiffness=0.02, robust=False, shear=False
        )
        step = np.linalg.solve(start, found) - np.eye(3)
        step *= min(1, SETTINGS.most_stretch / max(np.abs(step).max(), 1e-9))

        def merit(change: Array) -> float:
            fit = self._template.matched(look(channels, start @ change, side))[1]
            return self._model.net_merit(fit, subject, glimpse.pose @ change)

        return glimpse.pose @ max((np.eye(3), np.eye(3) + step / 2, np.eye(3) + step), key=merit)

    @cached_property
    def _template(self) -> Template:
        mean = self._channels(self._model.shape, self._model.features, np.eye(3))
        return Template(mean, np.ones(mean.shape[:2], np.float32))

    @cached_property
    def _axes(self) -> Array:
        """The directions in which the template's parts differ most."""
        flat = self._model.features.reshape(self._model.grid**2, -1)
        lengths = np.linalg.norm(flat, axis=1)
        parts = unit(flat[lengths >= 0.1 * lengths.max()])
        return np.linalg.svd(parts - parts.mean(0), full_matrices=False)[2][:_COMPONENTS].T

    def _channels(self, share: Array, features: Array, window: Array) -> Array:
        pose = np.linalg.inv(from_pixels(len(features))) @ window
        parts = SETTINGS.part_weight * look(unit(features) @ self._axes, pose, len(share))
        share = cv2.GaussianBlur(share, (0, 0), 1)
        return np.dstack([share, np.atleast_3d(parts) * share[..., None]]).astype(np.float32)
