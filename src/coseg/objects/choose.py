"""From proposals, guidance and earlier picks to a group's numbered objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.method import Earlier, Landmark
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.objects.group import Group, Hypothesis
from coseg.objects.guidance.contest import finished_moments, own_labels
from coseg.objects.guidance.learn import corrected, follow_guidance
from coseg.objects.guidance.lessons import Lesson
from coseg.objects.likeness import Likeness
from coseg.objects.lookalikes import ColourSignature
from coseg.objects.model import Classifier, ObjectModel, peak_of
from coseg.objects.ridge import Moments, total
from coseg.objects.settings import LEAST_PEAK, SAME_OBJECT
from coseg.objects.view import View


@dataclass
class _Candidate:
    hypothesis: Hypothesis
    id: int | None = None
    lessons: Sequence[Lesson] = ()
    shown: Mapping[str, Classifier] = field(default_factory=dict)


class Choice(NamedTuple):
    objects: tuple[ObjectModel, ...]
    """In the order of their ids."""
    chosen: int
    rivals: tuple[int, ...] = ()
    """The objects that the group supports nearly as well, if the user has not said which."""


def choose_objects(
    group: Group,
    proposed: Sequence[Hypothesis],
    guided: Sequence[View],
    overflow: Moments | None,
    earlier: Earlier,
    map_: Map = map,
) -> Choice:
    """A guided object takes the place, and so the number, of the proposal that it refines."""
    candidates, meant = [_Candidate(each) for each in proposed], 0
    if picked := earlier.picked:
        scores = [Classifier(picked.weights, picked.bias).scores(view) for view in group.views]
        if (meant := _place_of(np.concatenate(scores) > 0, candidates)) == len(candidates):
            merit = proposed[0].merit if proposed else 1.0
            candidates.append(_Candidate(group.fit(own_labels(group, scores), merit)))
        candidates[meant].id = picked.id
    hypotheses = [each.hypothesis for each in candidates]
    if candidates:
        hypotheses.insert(0, group.sharpened(hypotheses.pop(meant), map_))
        candidates[meant].hypothesis = hypotheses[0]
    if guided and (followed := follow_guidance(group, guided, hypotheses, map_)):
        held, lessons = followed
        if taught := list(filter(None, (finished_moments(group, lessons, map_), overflow))):
            weight = min(group.settings.finished_weight, max(len(group.views) / 2, 1))
            moments = held.moments + total(taught) * weight
            held = group.solved(moments, held.merit)
        if (place := _place_of(held.patches, candidates)) == len(candidates):
            candidates.append(_Candidate(held))
        classifier, shown = corrected(group, held, lessons, map_)
        held = replace(held, classifier=classifier)
        candidates[place] = _Candidate(held, candidates[place].id, lessons, shown)
        meant = meant if picked and earlier.is_firm else place

    ids = _numbers(group, candidates, earlier.objects)
    objects = map_(lambda pair: _model(group, *pair), zip(ids, candidates))
    close = () if guided or picked else zip(ids[1:], proposed[1:])
    rivals = (
        n for n, each in close if each.merit > (1 - group.settings.may_lack) * proposed[0].merit
    )
    return Choice(tuple(sorted(objects, key=lambda o: o.id)), ids[meant] if ids else 1, (*rivals,))


def _model(group: Group, id_: int, candidate: _Candidate) -> ObjectModel:
    classifier, views = candidate.hypothesis.classifier, group.views
    scores = [classifier.scores(view) for view in views]
    rejected = [np.zeros(len(view), bool) for view in views]
    for lesson in candidate.lessons:
        for view, score, patches in zip(views, scores, rejected):
            if view.deep is lesson.view.deep:
                patches |= (
                    lesson.errors(score, group.settings) < -2 * group.settings.margin_of_error
                )
    signature = ColourSignature.learn(views, scores, rejected, group.settings)
    absent = float(np.float32(np.mean([peak_of(s) < LEAST_PEAK for s in scores])))
    likeness = Likeness.learn(views, scores, group.settings)
    return ObjectModel(id_, classifier, signature, likeness, absent=absent, shown=candidate.shown)


def _place_of(patches: Mask, candidates: Sequence[_Candidate]) -> int:
    """That of the candidate that is the same object, or else the end of the list."""
    overlaps = [jaccard(patches, each.hypothesis.patches) for each in candidates]
    return int(np.argmax(overlaps)) if max(overlaps, default=0) >= SAME_OBJECT else len(overlaps)


def _numbers(
    group: Group, candidates: Sequence[_Candidate], known: Sequence[Landmark]
) -> list[int]:
    """Each object keeps the number that it had. No number passes to another object."""
    ids, pairs = [each.id for each in candidates], []
    for old in known:
        classifier = Classifier(old.weights, old.bias)
        patches = np.concatenate([classifier.scores(view) for view in group.views]) > 0
        pairs += [
            (jaccard(patches, c.hypothesis.patches), n, old.id) for n, c in enumerate(candidates)
        ]
    for overlap, place, id_ in sorted(pairs, key=lambda pair: -pair[0]):
        if overlap >= SAME_OBJECT and ids[place] is None and id_ not in ids:
            ids[place] = id_
    used = {*ids, *(each.id for each in known)} if any(ids) else set()
    free = (number for number in count(1) if number not in used)
    return [id_ or next(free) for id_ in ids]
