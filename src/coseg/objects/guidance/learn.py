"""The object that guidance means. A hint changes it only as far as it contradicts it.

The winner of a contest on the hints is corrected where it is still wrong, and nowhere else.
"""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array
from coseg.core.workers import Map
from coseg.objects.group import Group, Hypothesis
from coseg.objects.guidance.contest import contest
from coseg.objects.guidance.hints import regress
from coseg.objects.guidance.lessons import Lesson, labels_alone
from coseg.objects.model import Classifier
from coseg.objects.ridge import fit_views, rows_of
from coseg.objects.settings import MOST_SUPPORTS
from coseg.objects.view import View


def follow_guidance(
    group: Group, guided: Sequence[View], hypotheses: Sequence[Hypothesis], map_: Map
) -> tuple[Hypothesis, list[Lesson]] | None:
    """The hypothesis that is meant, and the lessons. The first is the one that holds without them.

    Each picture's guidance is read against the object that the earlier guidance had led to.
    """
    settings, held = group.settings, next(iter(hypotheses), None)
    if held is None or len(group.views) == 1:
        if not any(view.picture.guidance.points_at_object for view in guided):
            return None if held is None else (held, [])
        labels = [labels_alone(view, settings) for view in guided]
        return group.solved(fit_views(guided, labels, settings, map_), 1.0), []
    lessons: list[Lesson] = []
    for number, view in enumerate(guided, 1):
        lessons.append(Lesson.of(view, held.classifier.scores(view), settings))
        # Strokes depend on what was shown. Finished masks do not, and are weighed together.
        is_stroked = any(
            v.picture.guidance.example is None for v in guided[number - 1 : number + 1]
        )
        if is_stroked or number == len(guided):
            held = group.sharpened(contest(group, held, hypotheses, lessons, map_), map_)
    return held, lessons


def corrected(
    group: Group, held: Hypothesis, lessons: Sequence[Lesson], map_: Map
) -> tuple[Classifier, dict[str, Classifier]]:
    """The classifier plus a fit to its errors, which a Gaussian process carries to like patches.

    Also gives it without each stroked picture's own part, by the digest of that picture's pixels.
    """
    settings, classifier = group.settings, held.classifier
    errors = [each.errors(classifier.scores(each.view), settings) for each in lessons]
    if not any(each.any() for each in errors):
        return classifier, {}
    supports = np.concatenate([each.view.deep[each.known] for each in lessons])
    values = np.concatenate([error[each.known] for each, error in zip(lessons, errors)])
    owners = np.repeat(np.eye(len(lessons), dtype="f4"), [each.known.sum() for each in lessons], 0)
    step = len(values) // MOST_SUPPORTS + 1
    supports, values, owners = supports[::step].copy(), values[::step], owners[::step]
    reach = np.float32(settings.residual_reach * np.mean([v.temperature for v in group.views]))
    weights = owners * regress(np.exp((supports @ supports.T - 1) / reach), values)[:, None]

    def carried(view: View) -> Array:
        return (np.exp((view.deep @ supports.T - 1) / reach) @ weights).T @ rows_of(view, settings)

    own = np.array([error @ rows_of(each.view, settings) for each, error in zip(lessons, errors)])
    parts = sum(map_(carried, group.views), own)
    patches = sum(map(len, group.views)) + sum(each.known.sum() for each in lessons)

    def moved(sums: Array) -> Classifier:
        change = held.moments.aimed(sums * held.moments.mass / patches).solve(settings)
        bias = float(np.float32(classifier.bias + change.bias))  # As it will be stored.
        return Classifier(classifier.weights + change.weights, bias)

    shown = {
        each.view.picture.pixel_digest: moved(parts.sum(0) - part)
        for each, part in zip(lessons, parts)
        if each.view.picture.guidance.strokes is not None
    }
    return moved(parts.sum(0)), shown
