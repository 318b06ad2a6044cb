"""The 2006 paper's tracker, run over a clip as the default one is."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from coseg.core.picture import Picture
from coseg.papers.rother2006.tracker import TrimapTracker
from coseg.tracking.footage import Footage, Step
from coseg.tracking.history import Answers
from coseg.tracking.tracker import Spare


@dataclass(frozen=True)
class PaperTracker:
    """One object, from the footage's seed. Later guidance corrects the track from there on."""

    paper: TrimapTracker

    def track(self, footage: Footage, answers: Answers, spare: Spare) -> Iterator[Step]:
        assert footage.seed
        origin, found = footage.seed
        if not (first := footage.read(origin)):
            return
        waiting: deque[tuple[int, Picture]] = deque()

        def frames(direction: int) -> Iterator[Picture]:
            for number in footage.beyond(origin, direction):
                if picture := footage.read(number):
                    waiting.append((number, picture))
                    yield picture

        stage = len(footage.stops) - 1
        if all(number in answers or not footage.read(number) for number in footage.order):
            return
        yield Step(origin, first, found, stage)
        for direction in (-1, 1):
            for answer in self.paper.follow(first, found.mask, frames(direction)):
                yield Step(*waiting.popleft(), answer, stage)
