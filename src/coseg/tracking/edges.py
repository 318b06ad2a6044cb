"""From each object's logits to its pixels: one cut that follows the frame's edges and the flow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb, Shape, sigmoid
from coseg.core.boxes import area_of, common, stacked, widened
from coseg.core.colour import to_lab
from coseg.core.picture import Picture
from coseg.core.resize import Box, bounding_window, box_of, scaled_shape, shrink, window_of
from coseg.core.segmentation import Instance, Segmentation, SoftMap
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut
from coseg.outlines.instances import trimmed
from coseg.outlines.lift import lift_mask
from coseg.outlines.shapes import SURE
from coseg.tracking.settings import TrackSettings

GUIDED = 1.0
"""The confidence of an object on a frame whose guidance speaks of it. Tracked ones have less."""
_LOST = 0.5  # The highest score of a frame in which an object was sought in vain.
_SUREST = 0.999
_SOFT_CELLS = 2000
_RIM = 4


@dataclass(frozen=True)
class Evidence:
    """For one object, positive on it."""

    id: int
    extent: Array
    """The part of the frame that the logits cover: x0, y0, x1, y1, which may be fractions."""
    logits: Array
    quality: float = 1.0
    presence: float = SURE

    @cached_property
    def box(self) -> Box:
        """Round the positive logits. It has no area if there are none."""
        cells = np.array(box_of(bounding_window(self.logits > 0)))
        left, top, right, bottom = cells * np.tile(self._step, 2) + np.tile(self.extent[:2], 2)
        return round(left), round(top), round(right), round(bottom)

    def within(self, box: Box, size: Shape, beyond: float = -SURE) -> Array:
        """The logits on a grid of this size that covers the box."""
        scale = np.subtract(box[2:], box[:2]) / size[1::-1] / self._step
        shift = (box[:2] - self.extent[:2]) / self._step + (scale - 1) / 2
        # One repeated cell keeps the values whole right up to the extent's edge.
        padded = cv2.copyMakeBorder(self.logits, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        matrix = np.column_stack([np.diag(scale), shift + 1])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(padded, matrix, size[1::-1], flags=flags, borderValue=(beyond,))

    @property
    def _step(self) -> Array:
        return (self.extent[2:] - self.extent[:2]) / self.logits.shape[::-1]


def outline(
    picture: Picture,
    found: Sequence[Evidence],
    steady: Mapping[int, Evidence],
    settings: TrackSettings,
    sought: int = 1,
) -> Segmentation:
    """`steady` is added to the logits of the objects that it has. `sought` counts all objects."""
    image, shape, opaque = picture.rgb, picture.shape, picture.guidance.opaque
    cuts = (_cut(image, each, found, steady.get(each.id), settings) for each in found)
    instances = stacked(sorted(filter(None, cuts), key=lambda each: -each.confidence))
    instances = instances if opaque is None else trimmed(instances, opaque)
    is_whole = len(instances) >= max(sought, 1)
    score = min([1 if is_whole else _LOST, *(each.confidence for each in instances)])
    frame, grid = (0, 0, shape[1], shape[0]), scaled_shape(shape, _SOFT_CELLS)
    logits = np.max([np.full(grid, -SURE), *(each.within(frame, grid) for each in found)], axis=0)
    soft = SoftMap(frame, np.rint(255 * sigmoid(logits.clip(-SURE, SURE))).astype(np.uint8))
    return Segmentation(shape, instances, score, soft=soft)


def _cut(
    image: Rgb,
    own: Evidence,
    found: Sequence[Evidence],
    steady: Evidence | None,
    settings: TrackSettings,
) -> Instance | None:
    box = widened(own.box, _RIM, image.shape)
    crop = image[window_of(box)]
    small = shrink(crop, settings.cut_pixels)
    odds = own.within(box, small.shape)
    rivals = [each for each in found if each is not own and area_of(common(each.box, box))]
    if rivals:
        odds -= np.max([each.within(box, small.shape) for each in rivals], axis=0).clip(0)
    if steady:
        odds += steady.within(box, small.shape, 0)
    edges = contrast_edges(to_lab(small), EIGHT, floor=settings.edge_floor, gain=settings.edge_gain)
    mask = GridCut(edges).solve(-odds)
    mask = lift_mask(
        mask if mask.any() else odds > 0, crop
    )  # It may be too small to pay for edges.
    if not mask.any():
        return None
    confidence = round(min(own.quality * float(sigmoid(np.array(own.presence))), _SUREST), 4)
    return Instance.of(own.id, mask, image.shape[:2], box[:2], confidence=confidence)
