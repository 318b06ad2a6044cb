"""The common window, and poses: 3x3 matrices from the square [-1, 1]^2 to an image's pixels."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.resize import resize

MARGIN = 1.3
"""A window's radius over that of its object."""
MIRROR = np.diag([-1.0, 1, 1])
"""Swaps left and right."""


def similarity(x: float, y: float, scale: float, degrees: float = 0) -> Array:
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def radius_of(pose: Array) -> float:
    return abs(float(np.linalg.det(pose))) ** 0.5


def is_mirrored(pose: Array) -> bool:
    return bool(np.linalg.det(pose) < 0)


def angle_of(pose: Array) -> float:
    """How far the window's top is turned from the image's, in degrees, mirrored or not."""
    pose = pose @ MIRROR if is_mirrored(pose) else pose
    return math.degrees(math.atan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1]))


def from_pixels(side: int) -> Array:
    """From the pixels of a window of this side to the unit square."""
    return similarity(1 / side - 1, 1 / side - 1, 2 / side)


def look(image: Array, pose: Array, side: int, border: int = cv2.BORDER_REPLICATE) -> Array:
    """The image in the window. It is sampled finely and then averaged, so nothing aliases."""
    fine = side * min(max(1, round(2 * radius_of(pose) / side)), 8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = (pose @ from_pixels(fine))[:2]
    return resize(
        cv2.warpAffine(image, matrix, (fine, fine), flags=flags, borderMode=border), (side, side)
    )


def project(window: Array, pose: Array, shape: Shape, outside: float) -> Array:
    """A map over the window, laid onto an image of this shape."""
    matrix = (pose @ from_pixels(len(window)))[:2]
    return cv2.warpAffine(
        window.astype(np.float32), matrix, (shape[1], shape[0]), borderValue=outside
    )


def covered(pose: Array, shape: Shape, factor: float = 1) -> Mask:
    """The pixels of an image that lie in a window, enlarged by a factor."""
    return project(np.ones((32, 32)), pose @ similarity(0, 0, factor), shape, 0) > 0.5


def around(mask: Mask) -> Array:
    """The upright window that centres a non-empty mask, with a margin."""
    (x, y), radius = cv2.minEnclosingCircle(cv2.findNonZero(mask.view(np.uint8)))
    return similarity(x, y, MARGIN * max(radius, 2))


def framing(mask: Mask) -> Array:
    """The change of window that centres a non-empty mask of the old one."""
    return from_pixels(len(mask)) @ around(mask)


def undistorted(poses: Sequence[Array], angles: Sequence[float]) -> Array:
    """The change of window that leaves no common shear, these angles on average, and the
    majority unmirrored."""
    sides = np.array([-1 if is_mirrored(pose) else 1 for pose in poses])
    plain = [MIRROR @ pose if side < 0 else pose for pose, side in zip(poses, sides)]
    turns = [similarity(0, 0, 1 / radius_of(pose), -angle_of(pose)) @ pose for pose in plain]
    stretch = np.eye(3)
    stretch[:2, :2] = np.mean(turns, axis=0)[:2, :2]
    errors = np.radians(sides * angles - [angle_of(pose) for pose in plain])
    turn = similarity(0, 0, 1, np.degrees(np.angle(np.exp(1j * errors).sum())))
    return np.linalg.inv(stretch) @ turn @ (MIRROR if sides.sum() < 0 else np.eye(3))
