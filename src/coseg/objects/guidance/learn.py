"""The object that guidance means: the unguided candidate that fits it best, then corrected."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.objects.guidance.hints import guess_from_hints, read_hints
from coseg.objects.guidance.strokes import Stroked, mend
from coseg.objects.model import Classifier, Trainer, belief_in
from coseg.objects.settings import Settings
from coseg.objects.view import View

_LEAST_AGREEMENT = 0.3
_SMALL_OBJECT = 25
_SLACK_PATCHES = 3
_LARGE_CORRECTION = 10
_MOST_BOOST = 150
_MOST_CARRIED = 3000
_CARRY_TEMPERATURE = 0.05


def learn_guided(
    views: Sequence[View], candidates: Sequence[Classifier], settings: Settings, map_: Map
) -> tuple[Classifier, list[Mask]] | None:
    """The classifier, and the patches of each view that the guidance took away from the object."""
    if not (classifier := _start(views, candidates, settings)):
        return None
    scores = list(map_(classifier.scores, views))
    lessons = [_Lesson.of(view, score, settings) for view, score in zip(views, scores)]
    rejected = [lesson.errors < -0.5 for lesson in lessons]
    taught = sum(lesson.weight.sum() for lesson in lessons)
    boost = np.clip(settings.guided_share * sum(map(len, views)) / max(taught, 1), 1, _MOST_BOOST)
    importance = [1 + (boost - 1) * lesson.weight for lesson in lessons]
    trainer = Trainer(views, settings, map_)
    carried = _carried(views, lessons, settings, map_)
    for _ in range(settings.guided_rounds):
        beliefs = [
            np.where(lesson.weight > 0.3, lesson.belief, belief_in(score + change))
            for lesson, score, change in zip(lessons, map_(classifier.scores, views), carried)
        ]
        classifier = trainer.fit(beliefs, importance)
    return classifier, rejected


def _start(
    views: Sequence[View], candidates: Sequence[Classifier], settings: Settings
) -> Classifier | None:
    pointing = [view for view in views if view.picture.guidance.points_at_object]
    if not pointing:
        return candidates[0] if candidates else None
    guesses = [guess_from_hints(view, read_hints(view), settings) for view in pointing]
    wanted = [guess > 0.5 for guess in guesses]
    # Strokes alone may be small corrections, which must not unseat an object that is mostly right.
    is_vague = all(
        v.picture.guidance.example is None and v.picture.guidance.boxes is None for v in pointing
    )
    merits = {}
    for number in _least_contradicted(views, candidates) if len(views) > 1 else ():
        masks = [candidates[number].scores(view) > 0 for view in pointing]
        agreement = np.mean(list(map(jaccard, masks, wanted)))
        held = np.concatenate(masks)[np.concatenate(wanted)]
        if agreement >= _LEAST_AGREEMENT or (is_vague and held.sum() > held.size / 2):
            merits[number] = agreement
        if is_vague and all(_lies_on(candidates[number], view, settings) for view in pointing):
            return candidates[number]
    if not merits:
        return Trainer(pointing, settings).fit(guesses)
    return candidates[max(merits, key=merits.__getitem__)]


def _lies_on(candidate: Classifier, view: View, settings: Settings) -> bool:
    """Whether a view's object strokes are mostly where the candidate is at least suspected."""
    on = read_hints(view).label > 0
    return bool(2 * np.sum(on & (candidate.scores(view) > settings.worth_a_look)) > on.sum())


def _least_contradicted(views: Sequence[View], candidates: Sequence[Classifier]) -> list[int]:
    errors = np.zeros(len(candidates))
    for view in views:
        if stroked := Stroked.of(view):
            for number, each in enumerate(candidates):
                is_wrong = stroked.labels * each.scores(view)[stroked.known] < 0
                errors[number] += max(stroked.purity @ is_wrong - _LARGE_CORRECTION / 2, 0)
    return np.flatnonzero(errors <= 1.5 * errors.min(initial=np.inf) + _SLACK_PATCHES).tolist()


def _carried(
    views: Sequence[View],
    lessons: Sequence["_Lesson"],
    settings: Settings,
    map_: Map,
) -> list[Array]:
    """Each patch takes on the correction of the guided patches most like it.

    Or else the same mistake, repeated in every other picture, would outvote the guidance.
    """
    vectors = np.concatenate([view.deep[each.said] for view, each in zip(views, lessons)])
    errors = np.concatenate([each.errors[each.said] for each in lessons])
    if not any((each.belief[each.said] > 0.5).any() for each in lessons):
        errors *= 0  # With no patch of the object to compete, it would be taken for the mistake.
    if not errors.any():
        return [np.zeros(len(view), np.float32) for view in views]
    step = len(errors) // _MOST_CARRIED + 1
    vectors, errors = vectors[::step].copy(), errors[::step].astype(np.float32)

    def change(view: View) -> Array:
        weights = np.exp((view.deep @ vectors.T - settings.chance) / _CARRY_TEMPERATURE)
        return view.smooth(settings.carry * (weights @ errors) / (weights.sum(1) + 1))

    return list(map_(change, views))


@dataclass(frozen=True)
class _Lesson:
    """What one view's guidance teaches."""

    said: Mask
    belief: Array
    weight: Array
    """From 0 to 1. Of a stroke, what counts is the part of the answer that it changes."""
    errors: Array
    """From -1, where the classifier wrongly took a patch, to 1, where it missed one."""

    @classmethod
    def of(cls, view: View, scores: Array, settings: Settings) -> "_Lesson":
        hints = read_hints(view, strokes=False)
        said, belief, weight = hints.known, hints.label, hints.known.astype(np.float32)
        stroked = Stroked.of(view)
        # A small object shares its patches with the strokes that trim it. They would teach that
        # it is background.
        is_small = np.sum(scores > 0) < _SMALL_OBJECT
        if stroked and (view.picture.guidance.points_at_object or not is_small):
            said, belief = np.ones(len(view), bool), belief_in(mend(view, scores, settings))
            weight = np.maximum(weight, np.abs(belief - belief_in(scores)))
            weight[stroked.known] = np.maximum(weight[stroked.known], stroked.purity)
            belief = hints.applied_to(belief)
            if weight.sum() < _LARGE_CORRECTION:  # A touch-up says nothing of the whole object.
                said = hints.known
                weight[~said & view.around(belief > 0.5) & (belief < belief_in(scores))] = 0
        errors = said * (belief - belief_in(scores))
        # Patches along the outline always read as object, and thin parts have no others.
        beside = view.around(hints.label > 0)
        return cls(said, belief, weight, np.where(beside, np.maximum(errors, 0), errors))
