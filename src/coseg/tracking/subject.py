"""With no guidance: what a clip is about. Every frame shares the scenery, so motion must help."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Mask
from coseg.core.errors import ReadError
from coseg.core.picture import Picture
from coseg.core.resize import resize
from coseg.core.segmentation import Instance, Segmentation
from coseg.core.workers import Map
from coseg.tracking.footage import Footage
from coseg.tracking.motion import Motion

_SAMPLE = 12
_FLOW_PIXELS = 130_000
_STILL = 0.0015  # Of the diagonal per frame: less than this is noise, or wind.
_LEAST_SHARE = 0.15

Predict = Callable[[Picture], Segmentation]


def moving_sample(footage: Footage) -> dict[int, Picture]:
    """Frames from all over the clip, each with a prior that favours what moves."""
    sample, count = {}, footage.count
    for number in np.unique(np.linspace(0, count - 1, _SAMPLE).round().astype(int)).tolist():
        neighbour = abs(number - 1) if count > 1 else 0
        pair = {n: footage.read(n) for n in sorted({number, neighbour})}
        if (frame := pair[number]) and (other := pair[neighbour]):
            sample[number] = with_motion(frame.overview, other.overview)
    if not sample:
        raise ReadError("Too few of the frames can be read.")
    return sample


def main_subject(
    footage: Footage, sample: Mapping[int, Picture], predict: Predict, map_: Map
) -> tuple[int, Segmentation]:
    """The sampled frame in which the object is surest and of its usual size, and the object."""
    found = list(map_(predict, [replace(picture, prior=None) for picture in sample.values()]))
    areas = np.array([moving_pieces(f.mask, p).sum() for f, p in zip(found, sample.values())])
    usual = np.median(areas[areas > 0]) if areas.any() else 1
    merits = np.minimum(areas / usual, 1) * [each.score for each in found]
    number = list(sample)[int(merits.argmax())]
    best = predict(footage.read(number) or sample[number])
    mask = moving_pieces(best.mask, sample[number])
    return number, replace(best, instances=(Instance.of(1, mask),) if mask.any() else ())


def with_motion(frame: Picture, neighbour: Picture) -> Picture:
    """The frame with a prior from -1 to 0 against what keeps still. It is flat if all does."""
    speed = Motion(neighbour.rgb, frame.rgb, _FLOW_PIXELS).independent(frame.shape)
    typical = max(float(np.quantile(speed, 0.97)), _STILL)
    return replace(frame, prior=np.minimum((speed + _STILL) / (typical / 2 + _STILL), 1) - 1)


def moving_pieces(mask: Mask, frame: Picture) -> Mask:
    """Drop the pieces that matter far less, by size and motion, than the main one."""
    if frame.prior is None:
        return mask
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    weights = np.bincount(pieces.ravel(), ((resize(frame.prior, mask.shape) + 1) ** 2).ravel())
    weights[0] = 0
    return mask & (weights >= _LEAST_SHARE * weights.max())[pieces]
