"""Guidance in terms of patches: what it settles, and what it suggests about the rest."""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.guidance import BACKGROUND, OBJECT
from coseg.core.resize import touched
from coseg.objects.model import belief_in
from coseg.objects.regions import objectness
from coseg.objects.settings import HINT_NOISE, Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Hints:
    known: Mask
    """The patches that the guidance decides."""
    label: Array
    """Their values: 1 for object, 0 for background."""

    def applied_to(self, belief: Array) -> Array:
        return np.where(self.known, self.label, belief)


def labels_of(view: View, mask: Mask) -> Array:
    """Features read as object once a patch holds a good part of it."""
    return np.minimum(1, 2 * view.covered(mask))


def read_hints(view: View, *, strokes: bool = True) -> Hints:
    guidance = view.picture.guidance
    known, label = np.zeros(len(view), bool), np.zeros(len(view), np.float32)
    if guidance.boxes is not None:
        known |= view.covered(guidance.boxes) == 0
    if guidance.example is not None:
        known[:] = True
        label = labels_of(view, guidance.example)
    if strokes and guidance.strokes is not None:
        on, off = (
            touched(guidance.strokes == kind, view.shape).ravel() for kind in (OBJECT, BACKGROUND)
        )
        known |= on | off
        label = np.where(on | off, on * (1 - 0.5 * off), label).astype(np.float32)
    return Hints(known, label)


def guess_from_hints(view: View, hints: Hints, settings: Settings) -> Array:
    """A belief for every patch, from this picture and its guidance alone."""
    guidance = view.picture.guidance
    standing_out = objectness(view, settings)
    if not guidance.points_at_object:
        prior = 2 * standing_out - 1
    elif guidance.boxes is not None:
        prior = np.where(view.covered(guidance.boxes) > 0, 0.5 + 0.5 * standing_out, -1)
    else:  # Without a background stroke, nothing would hold back whatever else stands out.
        is_held_back = (hints.known & (hints.label == 0)).any()
        prior = settings.unstroked * (1 if is_held_back else 2) + (standing_out - 0.5) / 2
    return hints.applied_to(belief_in(correct(view, prior, hints, settings)))


def correct(view: View, scores: Array, hints: Hints, settings: Settings) -> Array:
    """Bend scores to agree with the hints, and carry the change far, to all that is similar."""
    if not (known := hints.known).any():
        return scores
    nearness = np.exp(-distances(view, known) / settings.stroke_reach)
    likeness = np.exp((view.deep @ view.deep[known].T - 1) / settings.stroke_temperature)
    errors = 2 * hints.label[known] - 1 - np.clip(scores[known], -1, 1)
    covariance = likeness * (0.5 + 0.5 * nearness)
    change = covariance @ regress(covariance[known], errors)
    return scores + (change + view.smooth(change)) / 2


def regress(covariance: Array, errors: Array) -> Array:
    """Gaussian process regression: the weights, given the known patches' covariance."""
    return np.linalg.solve(covariance + HINT_NOISE * np.eye(len(errors)), errors).astype(np.float32)


def distances(view: View, known: Mask) -> Array:
    """From every patch to each known one."""
    rows, columns = np.indices(view.shape, np.float32).reshape(2, -1)
    return np.hypot(rows[:, None] - rows[known], columns[:, None] - columns[known])
