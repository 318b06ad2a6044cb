"""The answers so far, and what follows from them. The tracker has no other state."""

from collections.abc import Container, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace

from coseg.core.boxes import stacked
from coseg.core.errors import ReadError
from coseg.core.segmentation import Instance, Segmentation
from coseg.tracking.edges import GUIDED
from coseg.tracking.footage import Footage, Step

Answers = MutableMapping[int, Segmentation]
Changes = dict[int, Instance | None]
"""New pixels for some objects in one frame. None takes one away."""


@dataclass
class History:
    footage: Footage
    answers: Answers
    stage: int = 0
    """The place in `footage.stops` of the last one that was obeyed."""

    def step(self, number: int, found: Segmentation) -> Step:
        if (picture := self.footage.read(number)) is None:
            raise ReadError(f"Frame {number} can no longer be read.")
        return Step(number, picture, found)

    def answered(self, number: int, direction: int) -> Iterator[int]:
        return (n for n in self.footage.beyond(number, direction) if n in self.answers)

    def last_seen(self, number: int, back: int) -> dict[int, tuple[int, Instance]]:
        """For each object, the nearest frame that it is in on that side."""
        frames = reversed([*self.answered(number, back)])
        return {each.id: (n, each) for n in frames for each in self.answers[n].instances}

    def anchors(self, only: Container[int] | None = None) -> list[Step]:
        """For each object, the first and the latest guided frame that settled it."""
        frames: dict[int, list[int]] = {}
        for number in self.footage.stops[: self.stage + 1]:
            for each in self.answers[number].instances:
                if is_settled(each) and (only is None or each.id in only):
                    frames.setdefault(each.id, [number, number])[1] = number
        anchors = []
        for number in dict.fromkeys(n for ends in frames.values() for n in ends):
            found = self.answers[number]
            own = [each for each in found.instances if number in frames.get(each.id, ())]
            anchors.append(self.step(number, with_only(found, own)))
        return anchors


def is_settled(instance: Instance | None) -> bool:
    return instance is not None and instance.confidence == GUIDED


def settled(changes: Mapping[int, Instance | None]) -> Changes:
    return {id_: i and replace(i, id=id_, confidence=GUIDED) for id_, i in changes.items()}


def with_only(found: Segmentation, instances: Sequence[Instance]) -> Segmentation:
    return replace(found, instances=tuple(instances))


def changed(found: Segmentation, changes: Changes) -> Segmentation:
    """The changed objects lie on top, the smallest first, but never over guided ones."""
    new = sorted(filter(None, changes.values()), key=lambda each: each.area)
    others = [each for each in found.instances if each.id not in changes]
    instances = stacked(sorted([*new, *others], key=lambda each: not is_settled(each)))
    score = min((each.confidence for each in instances), default=GUIDED)
    return Segmentation(found.shape, instances, score)
