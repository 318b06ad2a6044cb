"""From the copies of several classes to a picture's instances: cut, lifted, and as guided."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.colour import to_lab
from coseg.core.guidance import Guidance
from coseg.core.labelling import Labelling
from coseg.core.resize import bounding_window, resampled, scale_window, shrink, window_of
from coseg.core.segmentation import Instance, Segmentation, union_of
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut
from coseg.outlines.copies import Copy, CopySettings
from coseg.outlines.instances import as_given, conformed, trimmed
from coseg.outlines.lift import lift_mask

_CUT_PIXELS, _MARGIN = 300_000, 3


def cut_copies(
    image: Rgb, copies: Sequence[Copy], own: Array, classes: Sequence[str], settings: CopySettings
) -> tuple[Instance, ...]:
    """Each copy's logits and its class's memberships are the costs of a cut in its own window."""
    shape, instances = image.shape[:2], list[Instance]()
    taken = np.zeros(shape, bool)
    # Where boxes overlap, the smaller object is mostly the one in front.
    for copy in sorted(copies, key=lambda c: (0, c.segment.mask.sum()) if c.box else (1, 0)):
        grid = copy.segment.mask.shape
        window = scale_window(bounding_window(copy.segment.mask, _MARGIN), grid, shape)
        odds = copy.segment.logits.clip(-settings.cap, settings.cap)
        if copy.box:
            window = window_of(tuple(np.clip(copy.box, 0, shape[::-1] * 2).tolist()))
        else:
            odds = odds + settings.class_weight * (own[copy.kind] - 0.5)
        small = shrink(image[window], _CUT_PIXELS)
        odds = resampled(odds, window, shape, small.shape)
        edges = contrast_edges(
            to_lab(small), EIGHT, floor=settings.edges[0], gain=settings.edges[1]
        )
        mask: Mask = GridCut(edges).solve(-odds)
        if 2 * mask.sum() < np.count_nonzero(odds > 0):  # Too thin to pay for its outline.
            mask = odds > 0
        pixels = lift_mask(mask, image[window]) & ~taken[window]
        if copy.box and not pixels.any():
            pixels = ~taken[window]
        if pixels.any():
            taken[window] |= pixels
            new = Instance.of(len(instances) + 1, pixels, shape, (window[1].start, window[0].start))
            confidence = round(copy.confidence, 4)
            instances.append(replace(new, label=classes[copy.kind], confidence=confidence))
    return tuple(instances)


def obeying(found: Segmentation, guidance: Guidance, first_class: str) -> Segmentation:
    """With the given instances as they are, and with every stroked pixel as it was stroked."""
    shape = found.shape
    labelling = guidance.labelling or Labelling(shape)
    given, instances = labelling.instances, found.instances
    if given and instances:
        instances = trimmed(instances, ~union_of(given, shape))
    first = max((each.id for each in given), default=0) + 1
    instances = (*given, *(replace(each, id=n) for n, each in enumerate(instances, first)))

    clicks = [
        (Instance.of(1, np.ones((1, 1), bool), shape, (x, y), label=label), is_on)
        for label, (x, y, is_on) in labelling.clicks
    ]
    for mark, is_on in (*labelling.strokes, *clicks):
        own = [each for each in instances if each.label == mark.label]
        others = tuple(each for each in instances if each.label != mark.label)
        if is_on:
            last = max((each.id for each in instances), default=0)
            grown = conformed(own, union_of([*own, mark], shape), mark.label, first_id=last + 1)
            instances = (*trimmed(others, ~mark.mask), *grown)
        else:
            instances = (*others, *trimmed(own, ~mark.mask))

    if guidance.given or guidance.opaque is not None:
        unnamed = replace(guidance, opaque=None) if given else guidance
        instances = conformed(instances, unnamed.enforce(union_of(instances, shape)), first_class)
    if guidance.example is not None:
        return Segmentation(shape, as_given(instances), 1.0)
    return replace(found, instances=tuple(sorted(instances, key=lambda each: each.id)))
