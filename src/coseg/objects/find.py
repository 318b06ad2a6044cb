"""Find a learned object in one picture: look at all of it, zoom in, and cut."""

from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, sigmoid
from coseg.core.guidance import Guidance
from coseg.core.picture import Picture
from coseg.core.resize import resize, touched
from coseg.objects.guidance.hints import correct, read_hints
from coseg.objects.guidance.strokes import mend
from coseg.objects.looks import Look, Looks
from coseg.objects.model import ObjectModel
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.objects.whole import whole_object
from coseg.objects.zoom import Zoom
from coseg.outlines.finish import Outline
from coseg.outlines.outliner import Sighting, enlarge, probability

__all__ = ["absence", "find", "guided_scores", "peak_of", "probability", "sureness"]

_ZOOM, _ZOOM_MARGIN = Zoom(step=1, pixels_per_patch=16, least_patches=16), 1
_LEAST_PATCHES = 400


def find(model: ObjectModel, picture: Picture, looks: Looks, settings: Settings) -> Outline:
    overview = looks.whole.of(picture)
    if settings.alone and not picture.guidance.given:
        scores = _scores(model, overview, settings)[0]
        if cut := whole_object(looks.whole, scores, overview.picture.guidance, settings):
            return Outline(cut.belief, cut.mask, looks.whole.window, cut.probability)
    if not (look := _look_closer(model, picture, overview, looks, settings)):
        return Outline(1.0)
    view = overview if look is looks.whole else look.of(picture)
    scores, unstroked = _scores(model, view, settings)
    guidance = view.picture.guidance
    if (shortfall := absence(scores, guidance, settings)) > 0:
        return Outline(float(2 * sigmoid(8 * np.array(shortfall)) - 1))
    centred, features = scores - _threshold(scores), view.deep.reshape(*view.shape, -1)
    sighting = Sighting(centred, unstroked - _threshold(unstroked), features, settings.alone)
    cut = look.prepared.outline(sighting, guidance)
    mask, doubt = model.colour_signature.own_part(cut.mask, view, settings)
    score = sureness(mask, centred) * (1 - doubt / 2) * cut.belief**0.5
    return Outline(score, mask, look.window, cut.probability)


def _look_closer(
    model: ObjectModel, picture: Picture, overview: View, looks: Looks, settings: Settings
) -> Look | None:
    """A look at where the object seems to be. None if it is plainly absent."""
    guidance, grid = overview.picture.guidance, overview.shape
    mended, scores = _scores(model, overview, settings)
    if max(mended.max(), scores.max()) < settings.worth_a_look and not guidance.points_at_object:
        return None
    if settings.alone and len(guidance.clicks) and guidance.boxes is None:
        return looks.whole  # Only the outline step can tell how far a clicked object goes.
    likely, margin = scores > _threshold(scores), _ZOOM_MARGIN
    if guidance.boxes is not None:
        likely = touched(guidance.boxes, grid)
        margin = max(margin, round(settings.box_margin * likely.sum() ** 0.5))
    cells = _ZOOM.cells(likely, margin)
    # The window follows strokes only when one leaves it, so that most strokes cost no new look.
    stroked = (read_hints(overview).label > 0).reshape(grid)
    if stroked.sum() > stroked[cells].sum():
        likely |= stroked | (mended > _threshold(mended))
        cells = _ZOOM.cells(likely, margin)
    seen = scores[cells].size
    wanted = min(settings.zoom_patches, max(_LEAST_PATCHES, settings.zoom_gain * seen))
    patches = _ZOOM.around(likely, margin, picture.shape, wanted)[1]
    is_worth_it = min(patches, wanted) >= settings.worth_zooming * seen
    return looks.close(cells, patches if is_worth_it else 0)


def _scores(model: ObjectModel, view: View, settings: Settings) -> tuple[Array, Array]:
    """Grids of the scores under all the guidance, and under all but strokes and clicks."""
    scores = model.scores(view, settings)
    if view.picture.prior is not None:
        scores += resize(view.picture.prior, view.shape).ravel()
    guided, guidance = guided_scores(scores, view, settings), view.picture.guidance
    if guidance.strokes is None:
        return guided, guided
    plain = view.showing(view.picture.guided(replace(guidance, strokes=None)))
    return guided, guided_scores(scores, plain, settings)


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
