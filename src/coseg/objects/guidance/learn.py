"""The object that guidance means. A hint changes it only as far as it contradicts it.

Hypotheses compete on how well they predict the hints, which none of them was fitted to. The
winner is then corrected where it is still wrong, and nowhere else.
"""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.objects.group import Group, Hypothesis
from coseg.objects.guidance.hints import regress
from coseg.objects.guidance.lessons import Lesson, labels_alone
from coseg.objects.model import Classifier, belief_in, centred
from coseg.objects.ridge import Labels, Moments, fit_views, rows_of
from coseg.objects.view import View
from coseg.outlines.outliner import probability

_MOST_SUPPORTS = 1000
_SELF_TRAINING = 2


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
            held = group.sharpened(_contest(group, held, hypotheses, lessons, map_), map_)
    return held, lessons


def corrected(group: Group, held: Hypothesis, lessons: Sequence[Lesson], map_: Map) -> Classifier:
    """The classifier plus a fit to its errors, which a Gaussian process carries to like patches."""
    settings, classifier = group.settings, held.classifier
    errors = [each.errors(classifier.scores(each.view), settings) for each in lessons]
    if not any(each.any() for each in errors):
        return classifier
    supports = np.concatenate([each.view.deep[each.known] for each in lessons])
    values = np.concatenate([error[each.known] for each, error in zip(lessons, errors)])
    step = len(values) // _MOST_SUPPORTS + 1
    supports, values = supports[::step].copy(), values[::step]
    reach = np.float32(settings.residual_reach * np.mean([v.temperature for v in group.views]))
    weights = regress(np.exp((supports @ supports.T - 1) / reach), values)

    def carried(view: View) -> Array:
        return (np.exp((view.deep @ supports.T - 1) / reach) @ weights) @ rows_of(view, settings)

    own = [error @ rows_of(each.view, settings) for each, error in zip(lessons, errors)]
    sums = np.sum([*map_(carried, group.views), *own], axis=0)
    patches = sum(map(len, group.views)) + sum(each.known.sum() for each in lessons)
    change = held.moments.aimed(sums * held.moments.mass / patches).solve(settings)
    return Classifier(classifier.weights + change.weights, classifier.bias + change.bias)


def _contest(
    group: Group,
    held: Hypothesis,
    proposed: Sequence[Hypothesis],
    lessons: Sequence[Lesson],
    map_: Map,
) -> Hypothesis:
    settings = group.settings
    always, for_a_miss = settings.switch_margin

    def agreement(hypothesis: Hypothesis) -> float:
        scores = (hypothesis.classifier.scores(each.view) for each in lessons)
        return float(np.mean([each.agreement(s, settings) for each, s in zip(lessons, scores)]))

    if (standing := agreement(held)) > 1 - always:
        return held
    pointed = np.concatenate([each.pointed for each in lessons])
    scores = np.concatenate([centred(held.classifier.scores(each.view)) for each in lessons])
    missed = pointed @ probability(-scores) / (pointed.sum() + 1e-6)

    def standing_of(rival: Hypothesis) -> float:
        if rival is held:
            return standing
        support = min(rival.merit / max(held.merit, 1e-9), 1) ** settings.merit_power
        # Any object misses an odd copy, and one that is much the same thing needs only mending.
        overlap, agrees = jaccard(rival.patches, held.patches), agreement(rival)
        margin = always + missed * for_a_miss + max(missed, 1 - agrees) * overlap
        margin += always * all(rival is not each for each in proposed)  # Those were found unaided.
        return agrees * support - margin / len(lessons) ** 0.5

    return max([held, *proposed, *_pointed_at(group, lessons, map_)], key=standing_of)


def _pointed_at(group: Group, lessons: Sequence[Lesson], map_: Map) -> list[Hypothesis]:
    """Hypotheses that start from the guidance, and are then fitted to the other pictures alone."""
    pointing = [each for each in lessons if each.pointed.sum() > 0.5]
    if not (pointing and group.matcher):
        return []
    voters = np.array(
        [all(view.deep is not each.view.deep for each in lessons) for view in group.views]
    )
    voters |= not voters.any()

    def described(lesson: Lesson) -> Array:
        view, weights = lesson.view, lesson.pointed / lesson.pointed.sum()
        return group.space.vectors(weights @ view.deep, np.sqrt(weights @ view.colours))

    start = unit(np.sum([described(each) for each in pointing], axis=0)).astype(np.float32)
    prototype, similarity = group.matcher.follow(start, voters)

    def fitted(labels: Sequence[Labels]) -> Hypothesis:
        kept = [Labels(each.belief, each.weight * votes) for each, votes in zip(labels, voters)]
        return group.fit(kept, prototype.merit)

    found = [fitted(group.labels(prototype, similarity))]
    # Tissue and many small copies form no one region. A finished mask can teach them directly.
    if taught := finished_moments(group, lessons, map_):
        moments = taught
        for _ in range(_SELF_TRAINING):
            direct = fitted(own_labels(group, group.solved(moments, 0).scores))
            moments = taught * (direct.moments.mass / taught.mass) + direct.moments
        found.append(direct)
    return found


def finished_moments(group: Group, lessons: Sequence[Lesson], map_: Map) -> Moments | None:
    """The sums from the pictures whose whole masks are known."""
    finished = [each for each in lessons if each.view.picture.guidance.example is not None]
    views = [each.view for each in finished]
    labels = [Labels(each.belief, np.ones(len(each.view))) for each in finished]
    return fit_views(views, labels, group.settings, map_) if finished else None


def own_labels(group: Group, scores: Sequence[Array]) -> list[Labels]:
    """A classifier's answers, as labels on words."""
    beliefs = (regions.per_word(belief_in(centred(s))) for regions, s in zip(group.regions, scores))
    return [Labels(belief, np.ones_like(belief)) for belief in beliefs]
