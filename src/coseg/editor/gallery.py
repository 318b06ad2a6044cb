"""Each picture's current mask, and what the page needs to know of it. Threads may share it."""

import threading
from dataclasses import dataclass
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.guidance import Marks
from coseg.core.metrics import jaccard
from coseg.core.segmentation import Segmentation
from coseg.reading.sources import Source
from coseg.tasks.cutting import Answer
from coseg.tasks.run import Run
from coseg.workspace.masks import MaskFiles

_UNTIL_LEARNED = "until the group has been learned again"
_NOTICEABLE = 0.97
_DOUBT_AFTER_MARK = 0.7  # Each mark takes a picture's worst error, so others should come first.


@dataclass
class _Card:
    key: str | None = None
    marks: Marks | None = None
    """Those that the mask was made with."""
    version: int = 0
    """Rises whenever the mask's pixels change."""
    changed: bool = False
    """Whether the mask changed by itself since the user last opened it."""
    tick: int = 1


class Gallery:
    """Results are handed in with a copy of their source, which has the marks that they obey."""

    def __init__(self, run: Run) -> None:
        self._run, self._sources = run, run.sources
        self._cards = [_Card() for _ in run.sources]
        self.tick = 1
        self.shown: int | None = None
        self.lock = threading.RLock()

    @property
    def is_complete(self) -> bool:
        return len(self._run.answers) == len(self._cards)

    def is_current(self, index: int, key: str) -> bool:
        card, marks = self._cards[index], self._sources[index].marks
        return card.key == key or (marks.is_settled and card.marks == marks)

    def found(self, index: int) -> tuple[Segmentation | None, int]:
        """The picture's segmentation, and its version."""
        with self.lock:
            answer = self._run.answers.get(self._sources[index])
            return (answer if isinstance(answer, Segmentation) else None), self._cards[
                index
            ].version

    def mark(self, index: int) -> int:
        """Note that a picture has new marks. Returns the version of the mask that comes next."""
        with self.lock:
            self._cards[index].version += 1
            self.touch(index, changed=False)
            return self._cards[index].version

    def keep_reply(self, index: int, copy: Source, found: Segmentation, files: MaskFiles) -> None:
        """Save the mask that an action was answered with."""
        with self.lock:
            card, source = self._cards[index], self._sources[index]
            if source.guidance is copy.guidance and card.marks != copy.marks:
                self._run.keep(source, found, files, _UNTIL_LEARNED)
                card.key, card.marks = _UNTIL_LEARNED, copy.marks
                self.touch(index, changed=False)

    def keep(
        self, index: int, copy: Source, answer: Answer, files: MaskFiles | None, key: str
    ) -> None:
        """Save an answer, unless the picture has got other marks since it was made."""
        old, overlap = self.found(index)[0], 1.0
        if old and isinstance(answer, Segmentation) and old.shape == answer.shape:
            overlap = jaccard(old.mask, answer.mask)
        with self.lock:
            card, source = self._cards[index], self._sources[index]
            if source.guidance is not copy.guidance:
                return
            if files or isinstance(answer, ReadError):
                self._run.keep(source, answer, files, key)
            self._run.answers[source] = answer
            card.version += old is None or overlap < 1
            card.key, card.marks = key, copy.marks
            self.touch(
                index, changed=card.changed or (overlap < _NOTICEABLE and index != self.shown)
            )

    def touch(self, index: int, *, changed: bool) -> None:
        with self.lock:
            self.tick += 1
            self._cards[index].changed, self._cards[index].tick = changed, self.tick

    def order(self) -> list[int]:
        """The doubtful first."""
        return sorted(range(len(self._cards)), key=self._rank)

    def since(self, tick: int) -> list[dict[str, Any]]:
        return [self._entry(index) for index, card in enumerate(self._cards) if card.tick > tick]

    def _rank(self, index: int) -> float:
        marks, found = self._sources[index].marks, self.found(index)[0]
        if marks.is_settled:
            return 3
        if found is None:
            return 2
        count = len(marks.strokes) + len(marks.boxes)
        return float(1 - (1 - found.score) * _DOUBT_AFTER_MARK**count)

    def _entry(self, index: int) -> dict[str, Any]:
        source, card, found = self._sources[index], self._cards[index], self.found(index)[0]
        marks, answer = source.marks, self._run.answers.get(source)
        states = {"absent": marks.absent, "accepted": marks.is_settled, "marked": marks}
        return {
            "id": index,
            "name": source.name,
            "state": next((state for state, holds in states.items() if holds), None),
            "error": str(answer) if isinstance(answer, ReadError) else None,
            "rank": self._rank(index),
            "version": card.version,
            "preview": card.tick if found else None,
            "changed": card.changed,
            **(
                {"present": bool(found and found.present), "score": found.score if found else 0}
                if answer
                else {}
            ),
        }
