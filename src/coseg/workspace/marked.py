"""Which picture each of the editor's actions belongs to, though files are renamed or saved anew."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from coseg.core.errors import ReadError
from coseg.core.guidance import Picture
from coseg.core.method import pixel_digest
from coseg.reading.guidance import Guided
from coseg.reading.sources import Source
from coseg.workspace.journal import Action, Journal, marks_from


def pixels_of(picture: Picture) -> str:
    return pixel_digest(Picture(picture.rgb).shrunk())


class Marked:
    def __init__(self, journal: Journal, sources: Sequence[Source]) -> None:
        self.journal = journal
        self._by_name = {source.name: source for source in sources}
        self._owners: dict[tuple[str, str], Source | None] = {}

    def owner(self, action: Action) -> Source | None:
        if "image" not in action:
            return None
        key = action["image"], action["sha256"]
        if key not in self._owners:
            self._owners[key] = None
            with suppress(ReadError):
                self._owners[key] = self._find(action)
        return self._owners[key]

    def attach(self, items: Sequence[Guided]) -> list[Guided]:
        actions: dict[Source | None, list[Action]] = {}
        for action in self.journal.done:
            actions.setdefault(self.owner(action), []).append(action)
        attached = []
        for item in items:
            marks = marks_from(actions.get(item.source, ()))
            path = self.journal.mask_path(marks.accepted) if marks.accepted else None
            attached.append(
                replace(item, marks=marks, accepted=Source(path.name, path) if path else None)
            )
        return attached

    def outdated(self) -> list[str]:
        """Pictures with marks that were made on other pixels. The journal keeps those."""
        names = (a["image"] for a in self.journal.done if "image" in a and not self.owner(a))
        return sorted({name for name in names if name in self._by_name})

    def _find(self, action: Action) -> Source | None:
        named = self._by_name.get(action["image"])
        if named and (
            named.digest == action["sha256"] or pixels_of(named.read()) == action["pixels"]
        ):
            return named
        return self._by_content.get(action["sha256"])

    @cached_property
    def _by_content(self) -> dict[str, Source]:
        found = {}
        for source in self._by_name.values():
            with suppress(ReadError):
                found[source.digest] = source
        return found
