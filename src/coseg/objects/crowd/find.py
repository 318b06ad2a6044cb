"""Many small copies, such as nuclei. They are smaller than a patch, and too many to ask SAM about.

A perceptron tells from a pixel's surroundings whether it is in an instance, how deep inside, and
of which class. The hills of that depth are the instances.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb, Shape, sigmoid
from coseg.core.resize import resize, resize_mask, scaled_shape
from coseg.core.segmentation import Instance
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut
from coseg.objects.crowd.filters import REACH, WIDTH, filter_bank, levelled
from coseg.objects.crowd.perceptron import Perceptron
from coseg.outlines.instances import instances_of, nearest_labels
from coseg.outlines.watershed import hills

_TILE, _LOOKS, _MOST = 640, 3, 65535
_MOST_JUDGED = 200


@dataclass(frozen=True)
class CrowdSettings:
    """An instance's size is the root of its area. Its depth runs from 0 at the outline to 1."""

    least_count: int = 8
    largest_share: float = 0.02
    """Examples show a crowd if they usually hold that many, of at most this share of a picture."""
    least_convexity: float = 0.85
    least_spread: float = 0.4
    """And if each fills that much of its convex hull, and they span this much of the picture."""
    size: float = 18.0
    """Pictures are scaled until their typical instance has this size in pixels."""
    most_pixels: int = 16_000_000

    # Learning. Two pictures are easily learned by heart, so they are varied, and noise is added.
    crops: int = 48
    samples: int = 4000
    """Pixels from each crop."""
    size_spread: float = 1.45
    tone_spread: float = 1.3
    """Sizes, and gamma and contrast, are varied by up to these factors."""
    tint: float = 1.2
    noise: float = 0.5
    steps: int = 1500

    # Finding
    zooms: tuple[float, ...] = (1.0, 0.75, 1.33)
    """The answers at these scales are averaged."""
    smoothness: float = 0.5
    """The price of outline in the cut, in log odds for each pixel."""
    geometry: float = 0.6
    """How much the mask's own shape counts in the depth, beside the perceptron's estimate."""
    least_dip: float = 0.08
    """In depth, between two touching instances."""
    least_summit: float = 0.35
    least_area: float = 0.08
    """As a share of the typical one."""


@dataclass(frozen=True)
class Crowd:
    network: Perceptron
    """Its outputs are the logits of the object, of the depth, and of each class."""
    size: float
    """Of the examples' typical instance, in their own pixels."""

    def check(self, classes: int) -> None:
        """Raises `ValueError` if a stored one is damaged."""
        outputs = self.network.logits(np.zeros((1, WIDTH), np.float32))
        if outputs.shape != (1, 2 + classes) or self.size < 1:
            raise ValueError("its layers do not fit its classes")


def is_crowd(examples: Iterable[Sequence[Instance]], settings: CrowdSettings) -> bool:
    """Whether small blobs are strewn over them. A distant team, or a shelf of bottles, is none."""
    held = [_without_specks(each, settings) for each in examples if each]
    copies = [each for instances in held for each in instances]
    return bool(
        held
        and np.median([*map(len, held)]) >= settings.least_count
        and np.median([c.area / np.prod(c.shape) for c in copies]) <= settings.largest_share
        and np.median([*map(_spread, held)]) >= settings.least_spread
        and np.median([*map(_convexity, copies[:_MOST_JUDGED])]) >= settings.least_convexity
    )


def _without_specks(instances: Sequence[Instance], settings: CrowdSettings) -> list[Instance]:
    least = settings.least_area * typical_size([each.area for each in instances]) ** 2
    return [each for each in instances if each.area >= least]


def _spread(instances: Sequence[Instance]) -> float:
    corners = np.reshape([each.box for each in instances], (-1, 2)).astype(np.int32)
    return float(cv2.contourArea(cv2.convexHull(corners)) / np.prod(instances[0].shape))


def _convexity(instance: Instance) -> float:
    hull = np.zeros(instance.crop.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.argwhere(instance.crop.T).astype(np.int32)), 1)
    return instance.area / np.count_nonzero(hull)


def find_crowd(
    crowd: Crowd, image: Rgb, classes: Sequence[str], settings: CrowdSettings
) -> tuple[tuple[Instance, ...], Array]:
    """The instances, and a map of the object's probability."""
    colours, size = levelled(image), crowd.size
    for _ in range(_LOOKS):
        pixels = min(image.size / 3 * (settings.size / size) ** 2, settings.most_pixels)
        shapes = [scaled_shape(image.shape, max(pixels * z**2, 64)) for z in settings.zooms]
        answers = (resize(_logits(crowd.network, resize(colours, s)), shapes[0]) for s in shapes)
        logits = sum(answers, np.zeros((), np.float32)) / len(shapes)
        ids, summits = _instances(resize(colours, shapes[0]), logits, settings)
        areas = np.bincount(ids.ravel(), minlength=len(summits))
        if np.count_nonzero(areas[1:]) < 3:
            break
        # Look again if this picture's copies are not of the size that was assumed.
        seen = typical_size(areas[1:]) * (image.size / 3 / ids.size) ** 0.5
        if max(seen / size, size / seen) < 1.15:
            break
        size = float(np.clip(seen, crowd.size / 3, crowd.size * 3))

    means = np.array(
        [
            np.bincount(ids.ravel(), p.ravel(), len(areas))
            for p in sigmoid(logits).transpose(2, 0, 1)
        ]
    ) / np.maximum(areas, 1)
    kinds, confidences = means[2:].argmax(0), (means[0] * means[2:].max(0) * summits) ** 0.5
    instances = tuple(
        replace(
            each,
            id=number,
            label=classes[kinds[each.id]],
            confidence=round(min(float(confidences[each.id]), 1.0), 4),
        )
        for number, each in enumerate(instances_of(_enlarged(ids, image.shape))[:_MOST], 1)
    )
    return instances, sigmoid(logits[..., 0])


def typical_size(areas: Sequence[int] | Array) -> float:
    """That of the instance that holds the median object pixel. Specks hardly count."""
    ranked = np.sort(areas)
    return float(ranked[np.searchsorted(np.cumsum(ranked), ranked.sum() / 2)] ** 0.5)


def _tiles(shape: Shape) -> Iterator[tuple[slice, slice]]:
    for top in range(0, shape[0], _TILE):
        for left in range(0, shape[1], _TILE):
            yield slice(top, top + _TILE), slice(left, left + _TILE)


def _logits(network: Perceptron, colours: Array) -> Array:
    logits = np.empty((*colours.shape[:2], network.layers[-1].shape[1]), np.float32)
    for rows, columns in _tiles(colours.shape):
        top, left = max(rows.start - REACH, 0), max(columns.start - REACH, 0)
        bank = filter_bank(colours[top : rows.stop + REACH, left : columns.stop + REACH])
        bank = bank[:, rows.start - top :, columns.start - left :][:, :_TILE, :_TILE]
        for row, features in zip(logits[rows, columns], bank.transpose(1, 2, 0)):
            row[:] = network.logits(features)
    return logits


def _instances(colours: Array, logits: Array, settings: CrowdSettings) -> tuple[Array, Array]:
    """A label image, and the greatest depth under each label."""
    mask = np.zeros(colours.shape[:2], bool)
    for tile in _tiles(mask.shape):
        edges = contrast_edges(colours[tile], EIGHT, floor=0, gain=settings.smoothness)
        mask[tile] = GridCut(edges).solve(-logits[tile][..., 0])
    inward = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5).clip(0, 1e4)
    depths, inward = (
        cv2.GaussianBlur(each, (0, 0), 1)
        for each in (sigmoid(logits[..., 1]), inward / (settings.size / 2))
    )
    ids = hills(depths + settings.geometry * (inward - depths), mask, least_dip=settings.least_dip)
    summits = np.zeros(ids.max() + 1, np.float32)
    np.maximum.at(summits, ids[mask], depths[mask])
    is_large = np.bincount(ids.ravel()) >= settings.least_area * settings.size**2
    return ids * (is_large & (summits >= settings.least_summit))[ids], summits


def _enlarged(ids: Array, shape: Shape) -> Array:
    """A label image at another size, without steps along its outlines."""
    spread = cv2.resize(nearest_labels(ids), shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return spread * resize_mask(ids > 0, shape)
