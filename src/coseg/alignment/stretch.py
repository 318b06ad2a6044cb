"""From a similarity to a pose with two scales, by the outline and the parts and edges within it."""

from functools import cached_property

import cv2
import numpy as np

from coseg.alignment.classes import ClassModel
from coseg.alignment.glimpse import Glimpse, Subject
from coseg.alignment.settings import SETTINGS
from coseg.alignment.template import Template
from coseg.core.arrays import Array, unit
from coseg.core.morphology import grown
from coseg.core.poses import from_pixels, look, similarity
from coseg.core.resize import resize

_WIDE = similarity(0, 0, 1.25)  # The window with room to move in.
_COMPONENTS = 3


class Stretcher:
    def __init__(self, model: ClassModel) -> None:
        self._model, self._side = model, len(model.shape)
        # What lies far from the shape, be it a neighbour or a wing, must not pull at the pose.
        self._near = grown(model.shape > 0.25, SETTINGS.most_stretch * self._side / 3)

    def pose(self, subject: Subject, glimpse: Glimpse) -> Array:
        side, window = round(self._side * _WIDE[0, 0]), glimpse.pose @ _WIDE
        near = _widened(self._near.astype(np.float32), side, cv2.BORDER_CONSTANT)
        parts = _widened(unit(glimpse.features) @ self._axes, side)
        edges = None if self._model.edges is None else _edges(subject, window, near)
        channels = _channels(subject.share(window, side) * near, parts, edges)
        start = np.linalg.inv(_WIDE @ from_pixels(side))
        found, _ = self._template.align(channels, start, steps=15, stiffness=0.02, shear=False)
        step = np.linalg.solve(start, found) - np.eye(3)
        step *= min(1, SETTINGS.most_stretch / max(np.abs(step).max(), 1e-9))

        def merit(change: Array) -> float:
            fit = self._template.matched(look(channels, start @ change, self._side))[1]
            return self._model.net_merit(fit, subject, glimpse.pose @ change)

        return glimpse.pose @ max((np.eye(3), np.eye(3) + step / 2, np.eye(3) + step), key=merit)

    def edges(self, subject: Subject, pose: Array) -> Array:
        """What one subject adds to the model's `edges`."""
        return _edges(subject, pose, self._near)

    @cached_property
    def _template(self) -> Template:
        parts = resize(unit(self._model.features) @ self._axes, self._near.shape)
        weights = cv2.GaussianBlur(self._near.astype(np.float32), (0, 0), 1)
        return Template(_channels(self._model.shape, parts, self._model.edges), weights)

    @cached_property
    def _axes(self) -> Array:
        """The directions in which the template's parts differ most."""
        flat = self._model.features.reshape(self._model.grid**2, -1)
        lengths = np.linalg.norm(flat, axis=1)
        parts = unit(flat[lengths >= 0.1 * lengths.max()])
        return np.linalg.svd(parts - parts.mean(0), full_matrices=False)[2][:_COMPONENTS].T


def _widened(values: Array, side: int, border: int = cv2.BORDER_REPLICATE) -> Array:
    return look(values, np.linalg.inv(from_pixels(len(values))) @ _WIDE, side, border)


def _edges(subject: Subject, pose: Array, near: Array) -> Array:
    """The strength of level and of upright edges, standardised near the shape."""
    grey = look(subject.rgb, pose, 2 * len(near)).mean(2, dtype=np.float32)
    slopes = np.dstack(np.gradient(cv2.GaussianBlur(grey, (0, 0), 1)))
    edges = resize(cv2.GaussianBlur(np.sqrt(np.abs(slopes)), (0, 0), 1.5), near.shape)
    sample = edges[near > 0.5] if near.max() > 0.5 else edges
    return (edges - sample.mean()) / (sample.std() + 1e-3)


def _channels(share: Array, parts: Array, edges: Array | None) -> Array:
    share = cv2.GaussianBlur(share, (0, 0), 1)[..., None]
    layers = [share, SETTINGS.part_weight * np.atleast_3d(parts) * share]
    layers += [] if edges is None else [SETTINGS.edge_weight * edges]
    return np.dstack(layers).astype(np.float32)
