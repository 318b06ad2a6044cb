"""The last step of every method: from a mask at working size to a `Segmentation`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.guidance import Guidance
from coseg.core.picture import Picture
from coseg.core.resize import Window, box_of, coverage, resampled, scale_window, whole, window_of
from coseg.core.segmentation import Instance, Segmentation, SoftMap
from coseg.outlines.instances import as_given, rejoined, split_instances
from coseg.outlines.lift import lift_mask


@dataclass(frozen=True)
class Outline:
    """An answer at working size."""

    score: float
    mask: Mask | None = None
    """It covers the window, at any resolution. Without one, the guidance alone is the answer."""
    window: Window | None = None
    """The default is the whole picture."""
    probability: Array | None = None
    """On a coarse grid that covers the window."""
    segments: Sequence[Array] = ()
    """SAM's logits for each of the guidance's boxes, on grids that cover the window."""


def full_mask(picture: Picture, outline: Outline) -> Mask:
    mask, window = np.zeros(picture.shape, bool), outline.window or whole(picture.shape)
    if outline.mask is not None:
        mask[window] = lift_mask(outline.mask, picture.rgb[window], steady=True)
    return mask


def finish(picture: Picture, outline: Outline) -> Segmentation:
    """Lift the outline to full size, impose the guidance, and divide it into instances."""
    mask, window = full_mask(picture, outline), outline.window or whole(picture.shape)
    score, soft = round(float(outline.score), 4), None
    if outline.probability is not None:
        soft = SoftMap(box_of(window), np.rint(255 * outline.probability).astype(np.uint8))
    guidance, mask = picture.guidance, picture.guidance.enforce(mask)
    if guidance.example is not None:
        instances = split_instances(mask, guidance.instances)
    elif len(guidance.frames):
        instances = split_instances(mask, _by_box(mask, window, outline, guidance))
    else:
        instances = rejoined(split_instances(mask))
    instances = tuple(
        replace(each, confidence=_mean_probability(each, soft) if soft else score)
        for each in instances
    )
    if guidance.example is not None:
        instances = as_given(instances)
    return Segmentation(picture.shape, instances, score, soft=soft)


def _by_box(mask: Mask, window: Window, outline: Outline, guidance: Guidance) -> Array:
    """A label image with one instance for each box.

    Where boxes overlap, a pixel goes to the one that SAM gave it to, or else lies deeper in.
    """
    ids = np.zeros(mask.shape, np.min_scalar_type(len(guidance.frames)))
    best = np.full(mask.shape if len(guidance.frames) > 1 else (0, 0), -np.inf, np.float32)
    shapes = outline.segments if len(outline.segments) == len(guidance.frames) else ()
    for number, frame in enumerate(np.rint(guidance.frames * (mask.shape[::-1] * 2)).astype(int)):
        box = window_of(tuple(frame))
        if not best.size:
            ids[box] = 1
        elif ids[box].size:
            rows, columns = (np.abs(np.linspace(-1, 1, n, dtype="f4")) for n in ids[box].shape)
            claim = -np.maximum(rows[:, None], columns)
            if shapes:
                within = window_of(tuple(frame - box_of(window)[:2] * 2))
                claim += resampled(shapes[number], within, mask[window].shape, claim.shape)
            ids[box][claim > best[box]] = number + 1
            np.maximum(best[box], claim, out=best[box])
    return ids


def _mean_probability(instance: Instance, soft: SoftMap) -> float:
    (left, top, right, bottom), (x0, y0, x1, y1) = soft.box, instance.box
    rows = slice(max(y0, top) - top, min(y1, bottom) - top)
    columns = slice(max(x0, left) - left, min(x1, right) - left)
    if rows.start >= rows.stop or columns.start >= columns.stop:
        return 1.0  # Only the user's own strokes lie outside the window.
    levels = soft.levels[
        scale_window((rows, columns), (bottom - top, right - left), soft.levels.shape)
    ]
    weights = coverage(instance.crop, levels.shape) + 1e-6
    return round(float(np.average(levels, weights=weights)) / 255, 4)
