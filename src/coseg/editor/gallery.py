"""Each picture's current mask, and what the page needs to know of it. Threads may share it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.files import digest
from coseg.core.guidance import Marks
from coseg.core.metrics import jaccard
from coseg.core.segmentation import Segmentation
from coseg.reading.sources import Source
from coseg.tasks.cutting import Answer
from coseg.tasks.run import Run
from coseg.workspace.masks import MaskFiles

_NOTICEABLE = 0.97
_KEPT_VERSIONS = 500
_WAITING, _CHECKED = 2, 3


@dataclass
class _Card:
    key: str | None = None
    marks: Marks | None = None
    """Those that the mask was made with."""
    version: str = ""
    """Identifies the mask's instances."""
    changed: bool = False
    """Whether the mask changed by itself since the user last opened it."""
    steadiness: float = 1
    """Its least overlap from one learning to the next. A mask that swings is in doubt."""
    tick: int = 1


class Gallery:
    """Results are handed in with a copy of their source, which has the marks that they obey."""

    def __init__(self, run: Run) -> None:
        self._run, self._sources = run, run.sources
        self._cards = [_Card() for _ in run.sources]
        self._replaced: dict[tuple[int, str], Segmentation] = {}
        self.tick = 1
        self.in_view: Sequence[int] = ()
        """The open picture, then those whose cards are in sight."""
        self.lock = threading.RLock()

    @property
    def is_complete(self) -> bool:
        return all(map(self.obeys_marks, range(len(self._cards))))

    def obeys_marks(self, index: int) -> bool:
        return self._cards[index].marks == self._sources[index].marks

    def is_current(self, index: int, key: str) -> bool:
        marks = self._sources[index].marks
        is_decided = marks.is_settled or marks.base is not None
        return self._cards[index].key == key or (is_decided and self.obeys_marks(index))

    def found(self, index: int, seen: str | None = None) -> tuple[Segmentation | None, str]:
        """A segmentation and its version: the one that a page has `seen`, or the current one."""
        with self.lock:
            if seen and (index, seen) in self._replaced:
                return self._replaced[index, seen], seen
            answer = self._run.answers.get(self._sources[index])
            return answer if isinstance(answer, Segmentation) else None, self._cards[index].version

    def keep(
        self, index: int, copy: Source, answer: Answer, files: MaskFiles | None, key: str
    ) -> None:
        """Save an answer, unless the picture or its marks have changed since it was made."""
        (old, _), version, overlap = self.found(index), "", 1.0
        if isinstance(answer, Segmentation):
            version = digest([(i.id, i.label, i.box, i.packed) for i in answer.instances])[:16]
            if old and old.shape == answer.shape and not copy.marks.base:
                overlap = jaccard(old.mask, answer.mask)
        with self.lock:
            card, source = self._cards[index], self._sources[index]
            if source.guidance is not copy.guidance:
                return
            if replaced := self.found(index)[0]:
                self._replaced[index, card.version] = replaced
            if len(self._replaced) > _KEPT_VERSIONS:
                del self._replaced[next(iter(self._replaced))]
            if files or isinstance(answer, ReadError):
                self._run.keep(source, answer, files, key)
            self._run.answers[source] = answer
            card.key, card.marks, card.version = key, copy.marks, version
            card.steadiness = 1 if copy.marks else min(card.steadiness, overlap)
            is_changed = overlap < _NOTICEABLE and index not in self.in_view[:1]
            self.touch(index, changed=card.changed or is_changed)

    def forget(self, index: int) -> None:
        """The picture is another one now."""
        with self.lock:
            self._run.answers.pop(self._sources[index], None)
            self._replaced = {k: found for k, found in self._replaced.items() if k[0] != index}
            self._cards[index] = _Card()
            self.touch(index, changed=True)

    def touch(self, index: int, *, changed: bool) -> None:
        with self.lock:
            self.tick += 1
            self._cards[index].changed, self._cards[index].tick = changed, self.tick

    def order(self) -> list[int]:
        """The doubtful first."""
        return sorted(range(len(self._cards)), key=self._rank)

    def since(self, tick: int) -> list[dict[str, Any]]:
        return [self._entry(index) for index, card in enumerate(self._cards) if card.tick > tick]

    def state_of(self, index: int) -> str | None:
        marks, found = self._sources[index].marks, self.found(index)[0]
        is_given = found and found.present and all(each.given for each in found.instances)
        states = {
            "absent": marks.absent,
            "accepted": marks.is_settled,
            "edited": marks,
            "given": is_given and self.obeys_marks(index),
        }
        return next((state for state, holds in states.items() if holds), None)

    def _rank(self, index: int) -> float:
        answer = self._run.answers.get(self._sources[index])
        if isinstance(answer, ReadError) or self.state_of(index) not in (None, "edited"):
            return _CHECKED
        return _WAITING if answer is None else answer.score * self._cards[index].steadiness

    def _entry(self, index: int) -> dict[str, Any]:
        source, card, found = self._sources[index], self._cards[index], self.found(index)[0]
        answer = self._run.answers.get(source)
        return {
            "id": index,
            "name": source.name,
            "time": source.moment and source.moment.time,
            "state": self.state_of(index),
            "error": str(answer) if isinstance(answer, ReadError) else None,
            "rank": self._rank(index),
            "version": card.version,
            "changed": card.changed,
            "score": found and found.score,
            "classes": sorted({each.label for each in found.instances}) if found else [],
        }
