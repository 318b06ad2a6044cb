"""From proposals, guidance and earlier picks to a group's numbered objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.method import Earlier, Landmark
from coseg.core.metrics import jaccard
from coseg.core.workers import Map
from coseg.objects.guidance.learn import learn_guided
from coseg.objects.lookalikes import ColourSignature
from coseg.objects.model import Classifier, ObjectModel
from coseg.objects.settings import Settings
from coseg.objects.view import View

_MOST_PROPOSED = 4
_DUPLICATE = 0.8  # Proposals whose patches overlap this much are one.
_SAME_OBJECT = 0.5  # A changed object keeps its number while its patches overlap this much.


@dataclass
class _Candidate:
    classifier: Classifier
    scores: list[Array]
    rejected: Sequence[Mask]
    """The patches of each view that guidance took away from it."""
    id: int | None = None

    def overlap(self, other: "_Candidate") -> float:
        return jaccard(np.concatenate(self.scores) > 0, np.concatenate(other.scores) > 0)


def choose_objects(
    views: Sequence[View],
    proposals: Sequence[Classifier],
    earlier: Earlier,
    settings: Settings,
    map_: Map = map,
) -> tuple[tuple[ObjectModel, ...], int]:
    """The objects in the order of their ids, and the id of the one that is meant.

    A picked or guided object takes the place, and so the number, of the proposal that it refines.
    """
    nothing = [np.zeros(len(view), bool) for view in views]

    def scored(classifier: Classifier, rejected: Sequence[Mask] = nothing) -> _Candidate:
        return _Candidate(classifier, list(map_(classifier.scores, views)), rejected)

    def remembered(landmark: Landmark) -> _Candidate:
        candidate = scored(Classifier(landmark.weights, landmark.bias))
        candidate.id = landmark.id
        return candidate

    candidates, meant = _distinct([scored(each) for each in proposals]), 0
    if earlier.picked:
        meant = _place(remembered(earlier.picked), candidates)
        proposals = [candidates[meant].classifier]
    is_guided = any(view.picture.guidance.given for view in views)
    if is_guided and (guided := learn_guided(views, proposals, settings, map_)):
        place = _place(scored(*guided), candidates)
        meant = meant if earlier.picked and earlier.is_firm else place

    ids = _numbers(candidates, [remembered(each) for each in earlier.objects])
    objects = [
        ObjectModel(id_, c.classifier, ColourSignature.learn(views, c.scores, c.rejected, settings))
        for id_, c in zip(ids, candidates)
    ]
    return tuple(sorted(objects, key=lambda each: each.id)), ids[meant] if ids else 1


def _distinct(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    kept: list[_Candidate] = []
    for candidate in candidates:
        is_common = np.mean([score.max() > 0 for score in candidate.scores]) > 0.5
        if not kept or (is_common and all(candidate.overlap(each) < _DUPLICATE for each in kept)):
            kept.append(candidate)
    return kept[:_MOST_PROPOSED]


def _place(new: _Candidate, candidates: list[_Candidate]) -> int:
    """Put a candidate in place of the one that it resembles, or else at the end."""
    overlaps = [new.overlap(each) for each in candidates]
    if max(overlaps, default=0) < _SAME_OBJECT:
        candidates.append(new)
        return len(candidates) - 1
    place = int(np.argmax(overlaps))
    new.id, candidates[place] = new.id or candidates[place].id, new
    return place


def _numbers(candidates: Sequence[_Candidate], known: Sequence[_Candidate]) -> list[int]:
    """Each object keeps the number that it had. No number passes to another object."""
    ids = [each.id for each in candidates]
    pairs = [(new.overlap(old), n, old.id) for n, new in enumerate(candidates) for old in known]
    for overlap, place, id_ in sorted(pairs, key=lambda pair: -pair[0]):
        if overlap >= _SAME_OBJECT and ids[place] is None and id_ not in ids:
            ids[place] = id_
    used = {*ids, *(each.id for each in known)} if any(ids) else set()
    free = (number for number in count(1) if number not in used)
    return [id_ or next(free) for id_ in ids]
