"""Strokes as corrections: a small one mends a small error, and a long one a large error."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.colour import to_lab
from coseg.core.guidance import BACKGROUND, OBJECT
from coseg.core.resize import bounding_window, resize, touched
from coseg.objects.guidance.hints import distances, regress
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.barrier import continuation


@dataclass(frozen=True)
class Stroked:
    """The patches that a view's strokes touch."""

    known: Mask
    labels: Array
    """For each of those: 1 for object, -1 for background."""
    purity: Array
    """How much of each is like its stroke. One in a gap beside the object says little of it."""
    lengths: Array
    """Of the strokes that they belong to, in patches."""

    @classmethod
    def of(cls, view: View, settings: Settings) -> Stroked | None:
        if view not in _STROKED:
            _STROKED[view] = cls._measure(view, settings)
        return _STROKED[view]

    @classmethod
    def _measure(cls, view: View, settings: Settings) -> Stroked | None:
        strokes = view.picture.guidance.strokes
        if strokes is None or not strokes.any():
            return None
        on, off = (_spread(view, strokes == kind, settings) for kind in (OBJECT, BACKGROUND))
        marked = touched(strokes > 0, view.shape)
        share = resize(on - off, view.shape)[marked]
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
        lengths = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
        purity = np.abs(share)
        return cls(marked.ravel(), np.sign(share), purity, lengths[pieces[marked].astype(int)])


_STROKED: WeakKeyDictionary[View, Stroked | None] = WeakKeyDictionary()


def mend(view: View, scores: Array, settings: Settings) -> Array:
    """Scores that agree with the strokes.

    The change reaches patches that are much alike anywhere, and those that are somewhat alike
    within half a stroke's length.
    """
    if not (stroked := Stroked.of(view, settings)):
        return scores
    known, roots = stroked.known, np.sqrt(view.colours)
    errors = stroked.purity * (stroked.labels - np.clip(scores[known], -1, 1))
    unlike = 1 - view.deep @ view.deep[known].T + 1 - roots @ roots[known].T
    near = np.exp(-(np.minimum(2 * distances(view, known) / stroked.lengths, 5) ** 2))
    akin = np.exp(-unlike / settings.stroke_temperature)
    covariance = ((akin**2 + akin * near) / 2).astype(np.float32)
    change = covariance @ regress(covariance[known], errors)
    return scores + np.clip(change, errors.min(initial=0), errors.max(initial=0))


def _spread(view: View, stroke: Mask, settings: Settings) -> Array:
    tolerance, reach = settings.flat_colour, settings.stroke_reach / 2
    spread = np.zeros(stroke.shape, np.float32)
    if stroke.any():
        patch = (stroke.size / len(view)) ** 0.5
        window = bounding_window(stroke, round(1.5 * reach * patch))
        lab, step = to_lab(view.picture.rgb[window]), tolerance / (reach * patch)
        spread[window] = continuation(lab, stroke[window], tolerance, step)
    return spread
