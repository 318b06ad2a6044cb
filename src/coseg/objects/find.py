"""Find a learned object in one picture: look at all of it, zoom in, and cut."""

from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, sigmoid
from coseg.core.guidance import Guidance
from coseg.core.picture import Picture
from coseg.core.resize import resize
from coseg.objects.guidance.hints import correct, read_hints
from coseg.objects.guidance.strokes import mend
from coseg.objects.looks import Look, Looks
from coseg.objects.model import ObjectModel
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.objects.zoom import Zoom
from coseg.outlines.finish import Outline
from coseg.outlines.outliner import enlarge

_ZOOM, _ZOOM_MARGIN = Zoom(step=3, pixels_per_patch=16, least_patches=16), 1
_LEAST_PATCHES = 400
_WORTH_ZOOMING = 1.3  # An object that fills the picture has been seen well enough.


def find(model: ObjectModel, picture: Picture, looks: Looks, settings: Settings) -> Outline:
    overview = looks.whole.of(picture)
    if not (look := _look_closer(model, picture, overview, looks, settings)):
        return Outline(1.0)
    view = overview if look is looks.whole else look.of(picture)
    scores = _scores(model, view, settings)
    if (shortfall := absence(scores, view.picture.guidance, settings)) > 0:
        return Outline(float(2 * sigmoid(8 * np.array(shortfall)) - 1))
    centred = scores - _threshold(scores)
    mask = look.prepared.cut(centred, view.picture.guidance)
    mask, doubt = model.colour_signature.own_part(mask, view, settings)
    return Outline(
        sureness(mask, centred) * (1 - doubt / 2), mask, look.window, probability(scores)
    )


def _look_closer(
    model: ObjectModel, picture: Picture, overview: View, looks: Looks, settings: Settings
) -> Look | None:
    """A look at where the object seems to be. None if it is plainly absent."""
    views, guidance = [overview], overview.picture.guidance
    if guidance.strokes is not None:
        # At this scale a stroke beside a small object would erase it, so strokes only ever add.
        views.append(overview.showing(overview.picture.guided(replace(guidance, strokes=None))))
    scores = np.max([_scores(model, view, settings) for view in views], axis=0)
    if scores.max() < settings.worth_a_look and not guidance.points_at_object:
        return None
    likely = (scores > _threshold(scores)) | (read_hints(overview).label > 0).reshape(scores.shape)
    seen = scores[_ZOOM.cells(likely, _ZOOM_MARGIN)].size
    wanted = min(settings.zoom_patches, max(_LEAST_PATCHES, settings.zoom_gain * seen))
    window, patches = _ZOOM.around(likely, _ZOOM_MARGIN, picture.shape, wanted)
    return (
        looks.whole
        if min(patches, wanted) < _WORTH_ZOOMING * seen
        else looks.close(window, patches)
    )


def _scores(model: ObjectModel, view: View, settings: Settings) -> Array:
    scores = model.classifier.scores(view)
    if view.picture.prior is not None:
        scores += resize(view.picture.prior, view.shape).ravel()
    return guided_scores(scores, view, settings)


def probability(scores: Array) -> Array:
    """Scores of -1 and 1, which the classifier is fitted to, become 2% and 98%."""
    return sigmoid(4 * scores)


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
