"""A whole clip: where the track starts, and following it both ways from there."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.errors import ReadError
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.outlines.finish import Outline, finish
from coseg.tracking.subject import moving_pieces, with_motion

_SAMPLE = 12

Frames = Callable[[Iterable[int]], Iterator[tuple[int, Picture]]]
"""Reads frames by number, and passes over those that cannot be read."""
Predict = Callable[[Picture], Segmentation]
Follow = Callable[[Picture, Mask, Iterable[Picture]], Iterator[Segmentation]]
"""Given the object's mask in one frame, answers for each of the frames that follow."""


def moving_sample(frames: Frames, count: int) -> dict[int, Picture]:
    """Frames from all over the clip, each with a prior that favours what moves."""
    sample = {}
    for number in np.unique(np.linspace(0, count - 1, _SAMPLE).round().astype(int)).tolist():
        neighbour = abs(number - 1) if count > 1 else 0
        pair = {n: frame.overview for n, frame in frames(sorted({number, neighbour}))}
        if number in pair and neighbour in pair:
            sample[number] = with_motion(pair[number], pair[neighbour])
    if not sample:
        raise ReadError("Too few of the frames can be read.")
    return sample


def clearest_frame(sample: Mapping[int, Picture], predict: Predict, map_: Map) -> int:
    """The sampled frame in which the object is surest, and of its usual size."""
    found = list(map_(predict, [replace(picture, prior=None) for picture in sample.values()]))
    areas = np.array([moving_pieces(f.mask, p).sum() for f, p in zip(found, sample.values())])
    usual = np.median(areas[areas > 0]) if areas.any() else 1
    merits = np.minimum(areas / usual, 1) * [each.score for each in found]
    return list(sample)[int(merits.argmax())]


def follow_clip(
    frames: Frames,
    count: int,
    sample: Mapping[int, Picture],
    predict: Predict,
    follow: Follow,
    map_: Map,
) -> Iterator[tuple[int, Picture, Segmentation]]:
    """Each readable frame with its number and answer: the start, then backwards, then forwards."""
    start = clearest_frame(sample, predict, map_) if len(sample) > 1 else next(iter(sample))
    ((_, first),) = frames([start])
    found = predict(first)
    if sample[start].prior is not None:
        found = finish(first, Outline(found.score, moving_pieces(found.mask, sample[start])))
    yield start, first, found
    waiting: deque[tuple[int, Picture]] = deque()

    def noted(numbers: range) -> Iterator[Picture]:
        for number, frame in frames(numbers):
            waiting.append((number, frame))
            yield frame

    for numbers in (range(start - 1, -1, -1), range(start + 1, count)):
        is_followed = found.present and numbers
        answers = (
            follow(first, found.mask, noted(numbers))
            if is_followed
            else map(predict, noted(numbers))
        )
        for answer in answers:
            yield *waiting.popleft(), answer
