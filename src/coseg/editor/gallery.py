"""Each picture's current mask, and what the page needs to know of it. Threads may share it."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coseg.errors import ReadError
from coseg.files.guides import Guided
from coseg.files.masks import decode_mask
from coseg.metrics import jaccard
from coseg.runs.cutting import Cut
from coseg.runs.job import Job
from coseg.runs.result import Outcome

_NOTICEABLE = 0.97
_DOUBT_AFTER_MARK = 0.7  # Each mark takes a picture's worst error, so others should come first.


@dataclass
class _Card:
    outcome: Outcome | None = None
    key: str | None = None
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
        self.lock = threading.RLock()

    def outcome(self, index: int) -> Outcome | None:
        return self._cards[index].outcome

    def outcomes(self) -> list[Outcome]:
        return [card.outcome for card in self._cards if card.outcome]

    def key(self, index: int) -> str | None:
        return self._cards[index].key

    def png(self, index: int) -> tuple[bytes | None, int]:
        """The mask's file, and its version."""
        with self.lock:
            card = self._cards[index]
            path = card.outcome and card.outcome.mask
            return (path.read_bytes() if isinstance(path, Path) else None), card.version

    def keep(
        self,
        index: int,
        item: Guided,
        result: Cut | Outcome | ReadError,
        key: str,
        *,
        by_user: bool = False,
    ) -> None:
        """Save a result, unless the picture has got other marks since `item`."""
        old = self.png(index)[0]
        differs = not isinstance(result, Cut) or old != result.png
        noticeable = (
            old is not None
            and isinstance(result, Cut)
            and differs
            and not by_user
            and jaccard(decode_mask(old), decode_mask(result.png)) < _NOTICEABLE
        )
        with self.lock:
            if self._job.items[index].marks != item.marks:
                return
            card = self._cards[index]
            is_saved = isinstance(result, Outcome)
            card.outcome = result if is_saved else self._job.keep(item.source, result, key)  # type: ignore[assignment,arg-type]
            card.key, card.version = key, card.version + differs
            self.touch(index, changed=card.changed or noticeable)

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
        if marks.absent or marks.accepted:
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
            "changed": card.changed,
            **(outcome.facts if outcome else {}),
        }
