"""Which picture each action of the journal belongs to, though files are renamed or saved anew."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from coseg.core.errors import ReadError
from coseg.core.guidance import Marks
from coseg.outlines.edits import Edited
from coseg.reading.guidance import guidance_of
from coseg.reading.sources import Source
from coseg.workspace.collection import by_content
from coseg.workspace.journal import Journal, read_shown

if TYPE_CHECKING:
    from coseg.workspace.actions import Action, OnPicture


class Owners:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._by_name = {source.name: source for source in sources}
        self._found: dict[tuple[str, str], Source | None] = {}

    def of(self, image: str, sha256: str, pixels: str | None) -> Source | None:
        """The picture that had this name and these digests."""
        if (image, sha256) not in self._found:
            named = self._by_name.get(image)
            is_same = False
            with suppress(ReadError):
                is_same = named is not None and (
                    named.digest == sha256 or named.read_pixels().pixel_digest == pixels
                )
            self._found[image, sha256] = named if is_same else self._by_content.get(sha256)
        return self._found[image, sha256]

    def exists(self, image: str) -> bool:
        return image in self._by_name and self._by_name[image].key is not None

    def of_action(self, action: Action) -> Source | None:
        subject = _on_picture(action)
        return self.of(str(subject.image), subject.sha256, subject.pixels) if subject else None

    def attach(self, journal: Journal, sources: Sequence[Source]) -> None:
        """Give each of these pictures the marks that the journal holds for it."""
        marks: dict[Source, Marks] = {}
        firsts: dict[Source, int] = {}
        wanted = set(sources)
        for place, action in enumerate(journal.done, 1):
            if action.kind == "classes":
                marks = {source: action.applied_to(own) for source, own in marks.items()}
            elif (subject := _on_picture(action)) and (owner := self.of_action(action)) in wanted:
                firsts.setdefault(owner, place)
                marks[owner] = subject.applied_to(marks.get(owner, Marks()))
        for source in sources:
            if (own := marks.get(source, Marks())) != source.marks:
                finished, edited = own.accepted or own.retouched, None
                if own.base:
                    base, finished = partial(read_shown, journal.mask_path(own.base)), None
                    edited = Edited(base, own.edits, own.is_settled, source.read_pixels)
                mask = Source(finished, journal.mask_path(finished)) if finished else None
                source.guidance = replace(
                    guidance_of(source),
                    marks=own,
                    finished=mask,
                    edited=edited,
                    order=firsts[source] if own else 0,
                )

    def outdated(self, journal: Journal) -> dict[str, int]:
        """For pictures whose pixels have changed since they were marked, the number of marks."""
        counts: dict[str, int] = {}
        for action in journal.done:
            subject = _on_picture(action)
            if subject and subject.image in self._by_name and not self.of_action(action):
                counts[subject.image] = counts.get(subject.image, 0) + 1
        return counts

    @cached_property
    def _by_content(self) -> dict[str, Source]:
        return by_content(list(self._by_name.values()))


def _on_picture(action: Action) -> OnPicture | None:
    from coseg.workspace.actions import OnPicture

    return action if isinstance(action, OnPicture) else None
