"""Find a learned thing in one picture: glance, zoom in, cut, and lift to full size."""

import math
from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, sigmoid
from coseg.core.guidance import Found, Guidance, Picture
from coseg.core.resize import Window, bounding_window, resize, scale_window, snapped
from coseg.networks.dinov2 import Backbone
from coseg.objects.hints import correct, read_hints
from coseg.objects.model import Thing
from coseg.objects.settings import Settings
from coseg.objects.strokes import mend
from coseg.objects.view import View
from coseg.outlines.colour import Outliner, enlarge
from coseg.outlines.lift import lift_mask

_ZOOM_MARGIN = 1
_ZOOM_STEP = 3  # When the object changes a little, the window stays and its features are cached.
_LEAST_PATCHES = 400
_WORTH_ZOOMING = 1.3  # An object that fills the picture has been seen well enough.
_LEAST_PATCH_PIXELS = 16  # Zooming further than this shows the network only blur.


def find(
    thing: Thing, picture: Picture, overview: View, backbone: Backbone, settings: Settings
) -> Found:
    """`overview` is the view of the whole of `picture`, which may be much larger."""
    guidance = picture.guidance
    mask = np.zeros(picture.shape, bool)
    if guidance.example is not None:
        return Found(guidance.enforce(mask, True, False), 1.0)
    if not (closer := look_closer(thing, picture, overview, backbone, settings)):
        return Found(mask, 1.0)
    window, view = closer
    scores = _scores(
        thing, view, picture.prior if view is overview else view.picture.prior, settings
    )
    if (shortfall := absence(scores, guidance, settings)) > 0:
        return Found(mask, float(2 * sigmoid(8 * np.array(shortfall)) - 1))
    outline, score = outline_of(thing, view, scores, Outliner(view.picture.rgb, settings), settings)
    mask[window] = lift_mask(outline, picture.rgb[window])
    return Found(guidance.enforce(mask, True, False), score)


def look_closer(
    thing: Thing, picture: Picture, overview: View, backbone: Backbone, settings: Settings
) -> tuple[Window, View] | None:
    """Where the thing seems to be, and a view of that window. None if it is plainly absent."""
    # At this scale a stroke beside a small object would erase it, so strokes only ever add.
    unstroked = overview.guided(replace(overview.picture.guidance, strokes=None))
    views = [overview] if picture.guidance.strokes is None else [overview, unstroked]
    glance = np.max([_scores(thing, view, picture.prior, settings) for view in views], axis=0)
    if glance.max() < settings.worth_a_look and not picture.guidance.points_at_object:
        return None
    stroked = (read_hints(overview).label > 0).reshape(glance.shape)
    likely = bounding_window((glance > _threshold(glance)) | stroked, _ZOOM_MARGIN)
    likely = snapped(likely, glance.shape, _ZOOM_STEP)
    window = scale_window(likely, glance.shape, picture.shape)
    seen, close = glance[likely].size, picture.cropped(window)
    count = min(
        settings.zoom_patches,
        max(_LEAST_PATCHES, settings.zoom_gain * seen),
        math.prod(close.shape) // _LEAST_PATCH_PIXELS,
    )
    if count < _WORTH_ZOOMING * seen:
        return (slice(None), slice(None)), overview
    return window, View(close.shrunk(settings.cut_pixels), backbone, max(count, 16), settings)


def outline_of(
    thing: Thing | None, view: View, scores: Array, outliner: Outliner, settings: Settings
) -> tuple[Mask, float]:
    """The object's pixels in a view that holds it, and how sure they are."""
    scores = scores - _threshold(scores)
    outline = outliner.cut(scores, view.picture.guidance)
    doubt = 0.0
    if thing:
        outline, doubt = thing.livery.own_part(outline, view, settings)
    return outline, sureness(outline, scores) * (1 - doubt / 2)


def _scores(thing: Thing, view: View, prior: Array | None, settings: Settings) -> Array:
    scores = thing.classifier.scores(view)
    if prior is not None:
        scores += resize(prior, view.shape).ravel()
    return guided_scores(scores, view, settings)


def guided_scores(scores: Array, view: View, settings: Settings) -> Array:
    """A grid of the scores, bent to agree with the view's own guidance."""
    scores = correct(view, scores.flatten(), read_hints(view, strokes=False), settings)
    scores = mend(view, scores, settings)
    opaque = view.picture.guidance.opaque
    if opaque is not None:
        scores[view.covered(opaque) == 0] = -1
    return scores.reshape(view.shape)


def absence(scores: Array, guidance: Guidance, settings: Settings) -> float:
    """Above 0 if the object is absent. Trimming a faint one with strokes does not make it so."""
    if guidance.points_at_object:
        return 0.0
    least = settings.least_peak if guidance.strokes is None else settings.worth_a_look / 2
    return least - peak_of(scores)


def peak_of(scores: Array) -> float:
    return float(np.sort(scores, axis=None)[-4:].mean())


def _threshold(scores: Array) -> float:
    """0, or lower for a faint object, so that all of it is taken and not only its best part."""
    return min(0.0, (peak_of(scores) - 0.9) / 2, peak_of(scores) - 0.05)


def sureness(outline: Mask, scores: Array) -> float:
    """High where the scores are decisive, and little of the object is thin."""
    smooth = enlarge(scores, outline.shape)
    decisive = np.count_nonzero(smooth > 0.4) / (np.count_nonzero(smooth > -0.4) or 1)
    width = 2 * round(0.3 * (outline.size / scores.size) ** 0.5) + 1
    core = cv2.erode(outline.view(np.uint8), np.ones((width, width), np.uint8))
    solid = np.count_nonzero(core) / (np.count_nonzero(outline) or 1)
    return float(decisive * solid) ** 0.5
