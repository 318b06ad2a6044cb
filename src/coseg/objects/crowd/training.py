"""Learning a crowd from the pixels of a few finished pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.resize import resize
from coseg.core.segmentation import Instance
from coseg.objects.crowd.filters import WIDTH, filter_bank, levelled
from coseg.objects.crowd.find import Crowd, CrowdSettings, typical_size
from coseg.objects.crowd.perceptron import Perceptron

_CROP = 288
_DEPTH_WEIGHT = 4


@dataclass(frozen=True)
class Example:
    image: Rgb
    instances: Sequence[Instance]
    kinds: Sequence[int]
    """The index of each one's class."""
    is_complete: bool
    """Whether all else is background, or might be of another class."""


def learn_crowd(examples: Sequence[Example], classes: int, settings: CrowdSettings) -> Crowd:
    rng = np.random.default_rng(0)
    size = typical_size([each.area for example in examples for each in example.instances])
    parts = [
        _lesson(examples[number % len(examples)], size, classes, rng, settings)
        for number in range(max(settings.crops, len(examples)))
    ]
    rows, targets, weights = map(np.concatenate, zip(*parts))
    return Crowd(Perceptron.fit(rows, targets, weights, settings.steps, settings.noise), size)


def _lesson(
    example: Example, usual: float, classes: int, rng: np.random.Generator, settings: CrowdSettings
) -> tuple[Array, Array, Array]:
    """Features, targets and weights from a crop, at a random size, contrast and tint."""
    instances, shape = example.instances, example.image.shape[:2]
    size = typical_size([each.area for each in instances]) if instances else usual
    zoom = settings.size / size * settings.size_spread ** rng.uniform(-1, 1)
    side, middle = max(round(_CROP / zoom), 1), rng.integers(shape)
    if instances:
        middle = np.array(instances[int(rng.integers(len(instances)))].box[1::-1])
    top, left = np.maximum(np.minimum(middle - side // 2, np.subtract(shape, side)), 0)
    window = slice(top, top + side), slice(left, left + side)

    gamma, gain = settings.tone_spread ** rng.uniform(-1, 1, 2)
    tones = np.rint(255 * (np.arange(256) / 255) ** gamma).astype(np.uint8)
    colours = levelled(cv2.LUT(example.image, tones), window) * np.float32(gain)
    tint = settings.tint / classes**3  # Colour may be all that tells classes apart.
    colours[..., 1:] += colours[..., :1] * tint * rng.normal(size=2)
    scaled = tuple(max(round(n * zoom), 2) for n in colours.shape[:2])
    features = filter_bank(resize(colours, scaled)).reshape(WIDTH, -1)

    ids = np.zeros(shape, np.uint16)
    for number, each in enumerate(instances, 1):
        np.copyto(ids[each.window], number, where=each.crop)
    ids = np.asarray(cv2.resize(ids[window], scaled[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
    # Most samples lie on or beside an instance. Further off, another class may be unlabelled.
    near = cv2.dilate((ids > 0).view(np.uint8), np.ones((9, 9), np.uint8)).ravel()
    chances = near + (0.1 + 0.3 * near.mean()) * (1 if example.is_complete else 0.05)
    picks = rng.choice(ids.size, settings.samples, p=chances / chances.sum())
    picked = ids.ravel()[picks]
    kinds = np.array([-1, *example.kinds])[picked][:, None] == np.arange(classes)
    targets = np.column_stack([picked > 0, _depths(ids).ravel()[picks], kinds])
    weights = np.column_stack(
        [np.tile((1, _DEPTH_WEIGHT), (len(picks), 1)), *[picked > 0] * classes]
    )
    return features[:, picks].T, targets.astype(np.float32), weights.astype(np.float32)


def _depths(ids: Array) -> Array:
    """Each pixel's distance from its instance's outline, as a share of the greatest."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    inner = (cv2.erode(ids, cross) == cv2.dilate(ids, cross)) & (ids > 0)
    depths = (cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 5).clip(0, 1e4) + 0.5) * (
        ids > 0
    )
    greatest = np.ones(int(ids.max()) + 1)
    np.maximum.at(greatest, ids.ravel(), depths.ravel())
    return depths / greatest[ids]
