"""Carrying marked points from one aligned instance to another."""

from dataclasses import dataclass

import cv2
import numpy as np

from coseg.alignment.glimpse import Eye, Subject, cells
from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, unit
from coseg.core.resize import resize

_SIDE = 128
_OUTLINE = 0.04  # Further from the outline than this, a point is just inside or outside.


@dataclass(frozen=True)
class Spots:
    """Points in the common window, as complex numbers, and what the object is like there."""

    places: Array
    features: Array
    """(points, width)."""
    depths: Array
    """From -1 outside the instance, through 0 on its outline, to 1 inside."""

    @classmethod
    def marked(cls, eye: Eye | None, subject: Subject, pose: Array, points: Array) -> Spots:
        """From (count, 2) pixels. A rigid object needs no `eye`, since its poses are exact."""
        x, y, _ = np.linalg.solve(pose, np.vstack([points.T, np.ones(len(points))]))
        places, grid = x + 1j * y, SETTINGS.carry_grid
        if eye is None:
            return cls(places, np.zeros((len(points), 0)), np.zeros(len(points)))
        weights = np.exp(-(np.abs(places[:, None] - cells(grid)) ** 2) * grid**2 / 2)
        nearest = [np.abs(place - cells(_SIDE)).argmin() for place in places]
        features = unit(weights @ eye.describe(subject.rgb, pose, grid).flat)
        return cls(places, features, _depths(subject, pose)[nearest])

    def carried(self, eye: Eye | None, subject: Subject, pose: Array) -> Array:
        """(count, 2) pixels in another picture: the most similar places near the expected ones."""
        places = self.places
        if eye:
            seen = eye.describe(subject.rgb, pose, SETTINGS.carry_grid).features
            depths = _depths(subject, pose)
            spots = zip(places, self.features, self.depths)
            places = np.array([_best(at, seen @ own, depths - depth) for at, own, depth in spots])
        return (pose[:2] @ [places.real, places.imag, np.ones(len(places))]).T


def _best(expected: complex, alike: Array, depth_errors: Array) -> complex:
    if max(abs(expected.real), abs(expected.imag)) > 1:
        return expected
    places = cells(_SIDE)
    odds = resize(alike.astype(np.float32), (_SIDE, _SIDE)).ravel() / SETTINGS.carry_temperature
    odds -= np.abs(places - expected) ** 2 / (2 * SETTINGS.carry_reach**2)
    odds -= SETTINGS.carry_outline * depth_errors**2
    # Only round the best place, so that two wheels do not average to a door.
    is_near = np.abs(places - places[odds.argmax()]) < 3 / SETTINGS.carry_grid
    return complex(np.average(places, weights=np.exp(odds - odds.max()) * is_near))


def _depths(subject: Subject, pose: Array) -> Array:
    mask = subject.share(pose, _SIDE) > 0.5
    inside, outside = (
        cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 3) for m in (mask, ~mask)
    )
    return np.clip(np.subtract(inside, outside).ravel() * 2 / _SIDE / _OUTLINE, -1, 1)
