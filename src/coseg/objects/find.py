"""Find a learned object in one picture: look at all of it, zoom in, and cut."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coseg.core.arrays import Array
from coseg.core.guidance import Guidance
from coseg.core.picture import Picture
from coseg.core.resize import resize, touched
from coseg.objects.guidance.hints import correct, read_hints
from coseg.objects.guidance.strokes import mend
from coseg.objects.looks import Look, Looks
from coseg.objects.model import ObjectModel, peak_of, threshold_of
from coseg.objects.regions import objectness
from coseg.objects.score import score_of_absence, score_of_outline
from coseg.objects.settings import LEAST_PEAK, Settings
from coseg.objects.view import View
from coseg.objects.whole import whole_object
from coseg.objects.zoom import Zoom
from coseg.outlines.corrections import confined
from coseg.outlines.finish import Outline, full_mask
from coseg.outlines.lift import without_mixtures
from coseg.outlines.outliner import Sighting

_ZOOM, _ZOOM_MARGIN = Zoom(step=1, pixels_per_patch=16, least_patches=16), 1


def find(
    model: ObjectModel,
    picture: Picture,
    looks: Looks,
    settings: Settings,
    *,
    is_alone: bool = False,
) -> Outline:
    """`is_alone`: whether the object was learned from no other picture than this one."""
    overview = looks.whole.of(picture)
    guidance, (mended, first) = overview.picture.guidance, _scores(model, overview, settings)
    is_free = is_alone and not guidance.given
    if is_free and (whole := whole_object(looks.whole, mended, guidance, settings)):
        return Outline(whole.belief, whole.mask, looks.whole.window, whole.probability)
    peak = max(mended.max(), first.max())
    if peak < settings.worth_a_look and not guidance.points_at_object:
        return Outline(score_of_absence(LEAST_PEAK - peak, model, settings))
    # Only the outline step can tell how far a clicked object goes.
    is_clicked = is_alone and len(guidance.clicks) and guidance.boxes is None
    look = looks.whole if is_clicked else _look_closer(mended, first, overview, looks, settings)
    view = overview if look is looks.whole else look.of(picture)
    scores, unstroked = (mended, first) if view is overview else _scores(model, view, settings)
    guidance = view.picture.guidance
    if (shortfall := absence(scores, guidance, settings)) > 0:
        return Outline(score_of_absence(shortfall, model, settings))
    features = view.deep.reshape(*view.shape, -1)
    frames = picture.guidance.frames
    is_wide = (frames[:, 2:] - frames[:, :2]).prod(1).max(initial=0) > settings.wide_box
    sighting = Sighting(
        scores - threshold_of(scores),
        unstroked - threshold_of(unstroked),
        features,
        is_alone,
        _things(None if is_alone else model, view, settings) if is_wide else (),
    )
    cut = look.prepared.outline(sighting, guidance)
    if guidance.strokes is not None and not is_alone:
        plain = replace(guidance, strokes=None, clicks=guidance.clicks[:0])
        shown = look.prepared.outline(replace(sighting, scores=sighting.unstroked), plain).mask
        shown &= absence(unstroked, plain, settings) <= 0
        cut = replace(cut, mask=confined(shown, cut.mask, guidance.strokes))
    mask, doubt = model.colour_signature.own_part(cut.mask, view, settings)
    score = score_of_outline(mask, sighting.scores, cut, settings) * (1 - doubt / 2)
    if guidance.points_at_object or is_alone:
        return Outline(score, mask, look.window, cut.probability, cut.segments)
    alike = model.likeness.confidence(sighting.scores, view, settings)
    soft = cut.probability * resize(alike.reshape(view.shape), cut.probability.shape)
    return Outline(score, mask, look.window, soft)


def find_in_tiles(
    model: ObjectModel, picture: Picture, looks_at: Callable[[Picture], Looks], settings: Settings
) -> Outline:
    mask, empty = np.zeros(picture.shape, bool), [score_of_absence(1, model, settings)]
    scores: list[float] = []
    for tile in model.scale.tiles(picture, settings):
        part = picture.cropped(tile.window)
        if part.guidance.boxes is not None and not part.guidance.boxes.any():
            continue
        outline = find(model, part, looks_at(part), settings)
        mask[tile.core] = without_mixtures(full_mask(part, outline), part.rgb)[tile.own_core]
        (scores if mask[tile.core].any() else empty).append(outline.score)
    return Outline(float(np.mean(scores)) if scores else min(empty), mask)


def _look_closer(
    mended: Array, scores: Array, overview: View, looks: Looks, settings: Settings
) -> Look:
    """A look at where the object seems to be, given the first scores with and without strokes."""
    guidance, grid = overview.picture.guidance, overview.shape
    likely, margin = scores > threshold_of(scores), _ZOOM_MARGIN
    if guidance.boxes is not None:
        likely = touched(guidance.boxes, grid)
        margin = max(margin, round(settings.box_margin * likely.sum() ** 0.5))
    cells = _ZOOM.cells(likely, margin)
    # The window follows strokes only when one leaves it, so that most strokes cost no new look.
    stroked = (read_hints(overview).label > 0).reshape(grid)
    if stroked.sum() > stroked[cells].sum():
        likely |= stroked | (mended > threshold_of(mended))
        cells = _ZOOM.cells(likely, margin)
    seen = scores[cells].size
    wanted = min(settings.zoom_patches, max(settings.least_zoom_patches, settings.zoom_gain * seen))
    patches = _ZOOM.around(likely, margin, looks.shape, wanted)[1]
    is_worth_it = min(patches, wanted) >= 2 * seen
    return looks.close(cells, patches if is_worth_it else 0)


def _things(model: ObjectModel | None, view: View, settings: Settings) -> tuple[Array, ...]:
    """Where the group's object is, and what stands out."""
    known = [model.scores(view, settings)] if model else []
    return tuple(each.reshape(view.shape) for each in (*known, objectness(view, settings) - 0.5))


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
    least = LEAST_PEAK if guidance.strokes is None else settings.worth_a_look / 2
    return least - peak_of(scores)
