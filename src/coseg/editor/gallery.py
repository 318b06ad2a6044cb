"""Each picture's current mask, and what the page needs to know of it. Threads may share it."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.metrics import jaccard
from coseg.reading.guidance import Guided
from coseg.reading.masks import decode_mask
from coseg.tasks.cutting import Cut
from coseg.tasks.job import Job
from coseg.tasks.result import Outcome
from coseg.workspace.journal import Marks

_SKETCH = "sketch"
_NOTICEABLE = 0.97
_DOUBT_AFTER_MARK = 0.7  # Each mark takes a picture's worst error, so others should come first.


@dataclass
class _Card:
    outcome: Outcome | None = None
    key: str | None = None
    marks: Marks | None = None
    """Those that the mask was made with."""
    version: int = 0
    """Rises whenever the mask's pixels change."""
    changed: bool = False
    """Whether the mask changed by itself since the user last opened it."""
    tick: int = 1


class Gallery:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._cards = [_Card() for _ in job.items]
        self.tick = 1
        self.shown: int | None = None
        self.lock = threading.RLock()

    def outcomes(self) -> list[Outcome]:
        return [card.outcome for card in self._cards if card.outcome]

    def is_current(self, index: int, key: str) -> bool:
        card, marks = self._cards[index], self._job.items[index].marks
        return card.key == key or (marks.is_settled and card.marks == marks)

    def png(self, index: int) -> tuple[bytes | None, int]:
        """The mask's file, and its version."""
        with self.lock:
            card = self._cards[index]
            path = card.outcome and card.outcome.mask
            return (path.read_bytes() if isinstance(path, Path) else None), card.version

    def mark(self, index: int, item: Guided) -> int:
        """Give a picture new marks. Returns the version of the mask that the user sees next."""
        with self.lock:
            self._job.items[index] = item
            self._cards[index].version += 1
            self.touch(index, changed=False)
            return self._cards[index].version

    def keep_sketch(self, index: int, item: Guided, cut: Cut) -> None:
        """Save the quick answer to an action, until the group has been learned again."""
        with self.lock:
            card = self._cards[index]
            if self._job.items[index] is item and card.marks != item.marks:
                card.outcome = self._job.keep(item.source, cut, _SKETCH)
                card.key, card.marks = _SKETCH, item.marks
                self.touch(index, changed=False)

    def keep(self, index: int, item: Guided, result: Cut | Outcome | ReadError, key: str) -> None:
        """Save a result, unless the picture has got other marks since `item`."""
        old, new = self.png(index)[0], result.png if isinstance(result, Cut) else None
        overlap = jaccard(decode_mask(old), decode_mask(new)) if old and new and old != new else 1
        with self.lock:
            if self._job.items[index] is not item:
                return
            card = self._cards[index]
            if not isinstance(result, Outcome):
                result = self._job.keep(item.source, result, key)
            card.version += old is None or overlap < 1
            card.outcome, card.key, card.marks = result, key, item.marks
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
        marks, outcome = self._job.items[index].marks, self._cards[index].outcome
        if marks.is_settled:
            return 3
        if outcome is None or isinstance(outcome.mask, ReadError):
            return 2
        count = len(marks.strokes) + len(marks.boxes)
        return float(1 - (1 - outcome.facts["score"]) * _DOUBT_AFTER_MARK**count)

    def _entry(self, index: int) -> dict[str, Any]:
        item, card = self._job.items[index], self._cards[index]
        marks, outcome = item.marks, card.outcome
        states = {"absent": marks.absent, "accepted": marks.accepted, "marked": marks}
        return {
            "id": index,
            "name": item.source.name,
            "state": next((state for state, holds in states.items() if holds), None),
            "error": str(outcome.mask) if outcome and isinstance(outcome.mask, ReadError) else None,
            "rank": self._rank(index),
            "version": card.version,
            "preview": card.tick if outcome and isinstance(outcome.mask, Path) else None,
            "changed": card.changed,
            **(outcome.facts if outcome else {}),
        }
