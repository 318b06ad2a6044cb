"""Optical flow between frames: carrying masks along, and seeing what moves by itself."""

from functools import lru_cache

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb, Shape
from coseg.core.resize import reduced, resize, scaled_shape

_LEAST_SIDE = 32  # The flow's pyramid needs this much.
_JUMP_WIDTH = 13  # The flow's patches smear a jump over so many pixels.
_MISMATCH = 12.0  # Grey levels by which a pixel may change and still count as followed.


class Motion:
    """Where each pixel of a frame was in the one before."""

    def __init__(self, before: Rgb, now: Rgb, pixels: int) -> None:
        shape = scaled_shape(now.shape, min(pixels, now.size / 3))
        shape = (max(shape[0], _LEAST_SIDE), max(shape[1], _LEAST_SIDE))
        old, new = (reduced(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), shape) for x in (before, now))
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        search.setFinestScale(1)
        self._flow = search.calc(new, old, np.zeros((*shape, 2), np.float32))
        error = cv2.absdiff(self._pull(old), new).astype(np.float32)
        self.trust = np.exp(-(np.minimum(cv2.blur(error, (5, 5)) / _MISMATCH, 5) ** 2))
        """From 0 to 1, at a low resolution: how well the flow explains the new frame."""

    def carry(self, values: Array) -> Array:
        """Values on the old frame's grid, at any resolution, moved to their new places."""
        return self._pull(values)

    def independent(self, shape: Shape) -> Array:
        """The speed that the camera's own movement leaves unexplained, in frame diagonals.

        Parallax and ripples leave some too. But a thing that moves by itself is enclosed by jumps
        in the flow (Papazoglou and Ferrari 2013), on at least three sides.
        """
        points = _grid(self._flow.shape)
        starts, ends = (x[4::8, 4::8].reshape(-1, 1, 2) for x in (points, points + self._flow))
        camera = cv2.findHomography(starts, ends, cv2.LMEDS)[0]
        expected = points if camera is None else cv2.perspectiveTransform(points, camera)
        speed = np.linalg.norm(points + self._flow - expected, axis=2)
        reach = np.ones((_JUMP_WIDTH, _JUMP_WIDTH), np.uint8)
        jumps = np.linalg.norm(cv2.morphologyEx(self._flow, cv2.MORPH_GRADIENT, reach), axis=2)
        passed = [np.maximum.accumulate(jumps, axis) for axis in (0, 1)]
        passed += [
            np.flip(np.maximum.accumulate(np.flip(jumps, axis), axis), axis) for axis in (0, 1)
        ]
        speed = np.minimum(speed, np.sort(passed, axis=0)[1])
        return resize(speed, shape) / np.hypot(*speed.shape)

    def _pull(self, values: Array) -> Array:
        stretch = np.divide(values.shape[1::-1], self._flow.shape[1::-1], dtype=np.float32)
        places = resize(self._flow * stretch, values.shape) + _grid(values.shape)
        return cv2.remap(values, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=4)
def _grid(shape: Shape) -> Array:
    return np.dstack([*np.indices(shape[:2], np.float32)[::-1]])
