"""A class of objects whose pixels differ: poses from their masks, refined on deep features."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.alignment.template import Template
from coseg.core import poses as frames
from coseg.core.arrays import Array, Mask, Rgb, unit
from coseg.core.picture import Picture
from coseg.core.poses import look, similarity
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone

ALIGNED = 0.5
"""The correlation with the template from which an image counts as aligned."""
_GRID = 16
_SIDE = 48
_CONTEXT = 1.25
_COMPONENTS = 3
_MASK_WEIGHT = 1.5


@dataclass(frozen=True)
class _Guess:
    """One way that an object might lie, and the deep features that it then shows."""

    pose: Array
    features: Array


@dataclass(frozen=True)
class ClassModel:
    features: Array
    """(grid, grid, width): the mean of the upright guesses. It tells which way is up."""
    axes: Array
    """(width, components): the directions in which the object's parts differ most."""
    template: Template
    """Of the mask and those components."""
    frame: Array
    """From the common window, in which the objects stand as they usually do, to the template's."""

    @property
    def shape(self) -> Array:
        share = self.template.mean[..., 0] / _MASK_WEIGHT
        pose = np.linalg.inv(frames.from_pixels(_SIDE)) @ self.frame
        return look(share, pose, _SIDE, cv2.BORDER_CONSTANT)

    def place(self, picture: Picture, mask: Mask, backbone: Backbone) -> tuple[Array, float]:
        """The pose of the mask's main piece, and its correlation with the template."""
        piece = main_piece(mask, picture.pose)
        guess = _best(_guesses(picture.rgb, piece, backbone), self.features)
        pose, correlation = _fit(self.template, _channels(guess, piece, self.axes), _start())
        return _in_image(guess, pose) @ self.frame, correlation


def learn_class(
    pictures: Sequence[Picture], masks: Sequence[Mask], backbone: Backbone, map_: Map = map
) -> tuple[ClassModel, list[Array]]:
    """The model and each picture's pose. No mask may be empty."""
    pieces = [main_piece(mask, picture.pose) for picture, mask in zip(pictures, masks)]
    angles = [0.0 if each.pose is None else frames.angle_of(each.pose) for each in pictures]
    options = map_(lambda pair: _guesses(pair[0].rgb, pair[1], backbone), zip(pictures, pieces))
    chosen = _agree(list(options), angles)
    features = np.mean([guess.features for guess in chosen], axis=0)
    flat = features.reshape(_GRID**2, -1)
    flat = flat[np.linalg.norm(flat, axis=1) >= np.median(np.linalg.norm(flat, axis=1))]
    axes = np.linalg.svd(flat - flat.mean(0), full_matrices=False)[2][:_COMPONENTS].T
    channels = [_channels(guess, piece, axes) for guess, piece in zip(chosen, pieces)]

    poses = [_start()] * len(pictures)
    for _ in range(4):
        mean = np.mean([look(each, pose, _SIDE) for each, pose in zip(channels, poses)], axis=0)
        template = Template(mean, np.ones((_SIDE, _SIDE), np.float32))
        poses = [_fit(template, *pair)[0] for pair in zip(channels, poses)]
    poses = [_in_image(*pair) for pair in zip(chosen, poses)]
    frame = frames.undistorted(poses, angles)
    return ClassModel(features, axes, template, frame), [pose @ frame for pose in poses]


def main_piece(mask: Mask, key: Array | None) -> Mask:
    """The largest piece, counting only what is in the key point's window if there is one."""
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    near = mask if key is None else mask & frames.covered(key, mask.shape)
    return pieces == np.bincount(pieces[near if near.any() else mask]).argmax()


def _guesses(image: Rgb, piece: Mask, backbone: Backbone) -> list[_Guess]:
    """Candidate poses: both ways along the axis of a long object, or all round for a round one."""
    moments = cv2.moments(piece.view(np.uint8))
    area = moments["m00"]
    spreads, directions = np.linalg.eigh(
        np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / area
        + np.eye(2)
    )
    axis = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
    step = 180 if spreads[1] > 2.5 * spreads[0] else 45
    radius = 2 * frames.MARGIN * spreads[1] ** 0.5
    guesses = []
    for degrees in axis + np.arange(0, 360, step):
        pose = similarity(moments["m10"] / area, moments["m01"] / area, radius, degrees)
        features = backbone.describe(look(image, pose, backbone.side_for(_GRID)), _GRID**2).features
        share = look(piece.astype(np.float32), pose, _GRID, cv2.BORDER_CONSTANT)
        guesses.append(_Guess(pose, features * np.minimum(1, 2 * share)[..., None]))
    return guesses


def _best(guesses: Sequence[_Guess], features: Array) -> _Guess:
    return max(guesses, key=lambda guess: unit(guess.features.ravel()) @ features.ravel())


def _agree(options: Sequence[Sequence[_Guess]], angles: Sequence[float]) -> list[_Guess]:
    """One guess for each image, such that all look alike. Of equals, the least turned wins."""

    def settle(features: Array) -> list[_Guess]:
        for _ in range(3):
            chosen = [_best(guesses, features) for guesses in options]
            features = np.mean([guess.features for guess in chosen], axis=0)
        return chosen

    def merit(chosen: list[_Guess]) -> float:
        alike = np.linalg.norm(np.mean([unit(guess.features.ravel()) for guess in chosen], axis=0))
        turns = np.subtract([frames.angle_of(guess.pose) for guess in chosen], angles)
        return float(alike + 0.05 * np.cos(np.radians(turns)).mean())

    return max((settle(guess.features) for guesses in options[:3] for guess in guesses), key=merit)


def _channels(guess: _Guess, piece: Mask, axes: Array) -> Array:
    """The mask and the features' main components, in and around the guess's window."""
    side, wide = round(_SIDE * _CONTEXT), similarity(0, 0, _CONTEXT)
    share = look(piece.astype(np.float32), guess.pose @ wide, side, cv2.BORDER_CONSTANT)
    parts = look(unit(guess.features) @ axes, np.linalg.inv(frames.from_pixels(_GRID)) @ wide, side)
    return cv2.GaussianBlur(np.dstack([_MASK_WEIGHT * share, parts * share[..., None]]), (0, 0), 1)


def _start() -> Array:
    """The guess's window, as a pose in the pixels of its channels."""
    return np.linalg.inv(similarity(0, 0, _CONTEXT) @ frames.from_pixels(round(_SIDE * _CONTEXT)))


def _fit(template: Template, channels: Array, pose: Array) -> tuple[Array, float]:
    return template.align(channels, pose, steps=10, stiffness=0.05, robust=False)


def _in_image(guess: _Guess, pose: Array) -> Array:
    return guess.pose @ np.linalg.inv(_start()) @ pose
