"""Which hypothesis the hints mean. They compete on hints that none of them was fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from coseg.core.arrays import Array, Mask, unit
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.objects.group import Group, Hypothesis
from coseg.objects.guidance.lessons import Lesson
from coseg.objects.model import belief_in, centred
from coseg.objects.ridge import Labels, Moments, fit_views
from coseg.objects.settings import SAME_OBJECT, SELF_TRAINING
from coseg.outlines.outliner import probability


def contest(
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
    missed, refuted = _faults(held, lessons)

    def standing_of(rival: Hypothesis, support: float) -> float:
        # Any object misses an odd copy, and one that is much the same thing needs only mending.
        overlap, agrees = jaccard(rival.patches, held.patches), agreement(rival)
        margin = always + for_a_miss * missed
        margin += min(max(missed, 1 - agrees), 1) * overlap
        margin += always * (rival not in proposed)  # Those were found unaided.
        # The held one has the benefit of the doubt, unless the hints refute it and fit the rival.
        doubt = 1 - refuted * min(agrees / SAME_OBJECT, 1)
        return agrees * min(support, 1) - doubt * margin / len(lessons) ** 0.5

    voters = np.array([all(v.deep is not each.view.deep for each in lessons) for v in group.views])
    voters |= not voters.any()
    supports = {
        each: (each.merit / max(held.merit, 1e-9)) ** settings.merit_power
        for each in (*proposed, _followed(group, lessons, voters))
        if each and each is not held
    }
    if taught := _taught(group, lessons, voters, map_):
        # It descends from the hints, so only the other pictures can show that it is any good.
        own, usual = (_cohesion(group, each, voters) for each in (taught, held))
        supports[replace(taught, merit=held.merit)] = (own / max(usual, 1e-9)) ** 2
    standings = {held: standing} | {each: standing_of(each, s) for each, s in supports.items()}
    return max(standings, key=standings.__getitem__)


def _faults(held: Hypothesis, lessons: Sequence[Lesson]) -> tuple[float, float]:
    """How much of what the hints point at it misses, and how much of it they call background.

    A miss counts double where it finds nothing else, since the user then had nothing to reject.
    The background inside a box is only a guess, and refutes nothing.
    """
    scores = np.concatenate([centred(held.classifier.scores(each.view)) for each in lessons])
    pointed, shown = np.concatenate([each.pointed for each in lessons]), scores > 0
    near = np.concatenate([each.view.around(each.pointed > 0.5) for each in lessons])
    known = np.concatenate([each.known & each.is_reviewed for each in lessons])
    area = pointed.sum() + 1e-6
    missed = pointed @ probability(-scores) / area * (2 - min((shown & ~near).sum() / area, 1))
    return float(missed), min(2 * (shown & known & ~near).sum() / max(shown.sum(), 1), 1)


def _followed(group: Group, lessons: Sequence[Lesson], voters: Mask) -> Hypothesis | None:
    """What the other pictures have that is most like the thing that the hints point at."""
    pointing = [each for each in lessons if each.pointed.sum() > 0.5]
    if not (pointing and group.matcher):
        return None

    def described(lesson: Lesson) -> Array:
        view, weights = lesson.view, lesson.pointed / lesson.pointed.sum()
        return group.space.vectors(weights @ view.deep, np.sqrt(weights @ view.colours))

    start = unit(np.sum([described(each) for each in pointing], axis=0)).astype(np.float32)
    prototype, similarity = group.matcher.follow(start, voters)
    return group.fit(_only(group.labels(prototype, similarity), voters), prototype.merit)


def _taught(group: Group, lessons: Sequence[Lesson], voters: Mask, map_: Map) -> Hypothesis | None:
    """Tissue and many small copies form no one region. A finished mask can teach them directly."""
    is_pointed_at = any(each.pointed.sum() > 0.5 for each in lessons)
    if not (is_pointed_at and (finished := finished_moments(group, lessons, map_))):
        return None
    moments = finished
    for _ in range(SELF_TRAINING):
        found = group.fit(_only(own_labels(group, group.solved(moments, 0).scores), voters), 0)
        moments = finished * (found.moments.mass / finished.mass) + found.moments
    return found


def _only(labels: Sequence[Labels], voters: Mask) -> list[Labels]:
    return [Labels(each.belief, each.weight * votes) for each, votes in zip(labels, voters)]


def _cohesion(group: Group, hypothesis: Hypothesis, voters: Mask) -> float:
    """How alike its copies are. A picture in which it finds none is like no other."""
    pairs = compress(zip(group.views, hypothesis.scores), voters)
    copies = unit(np.array([np.maximum(scores, 0) @ view.deep for view, scores in pairs]))
    between = np.square(copies.sum(0)).sum() - np.square(copies).sum() * (len(copies) > 1)
    return max(float(between), 0)


def finished_moments(group: Group, lessons: Sequence[Lesson], map_: Map) -> Moments | None:
    """The sums from the pictures whose whole masks are known."""
    finished = [each for each in lessons if each.view.picture.guidance.example is not None]
    views = [each.view for each in finished]
    labels = [each.labels(group.settings) for each in finished]
    return fit_views(views, labels, group.settings, map_) if finished else None


def own_labels(group: Group, scores: Sequence[Array]) -> list[Labels]:
    """A classifier's answers, as labels on words."""
    beliefs = (regions.per_word(belief_in(centred(s))) for regions, s in zip(group.regions, scores))
    return [Labels(belief, np.ones_like(belief)) for belief in beliefs]
