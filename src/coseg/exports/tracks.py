"""Boxes with their track numbers, as the MOTChallenge tools and CVAT read them."""

from collections.abc import Sequence
from typing import Any

from coseg.core.errors import UsageError
from coseg.core.segmentation import Segmentation
from coseg.exports.base import Format
from coseg.exports.options import ExportOptions
from coseg.reading.sources import Source


class Mot(Format):
    """Frames and pixels count from 1."""

    shared_names = ("gt/gt.txt", "gt/labels.txt")

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        if not self.is_track:
            raise UsageError("The format mot holds tracks, so it needs coseg track.")
        self._numbers = {source: number for number, source in enumerate(sources, 1)}

    def note(self, source: Source, found: Segmentation) -> Any:
        rows = []
        for each in found.instances:
            left, top, right, bottom = each.box
            box = (left + 1, top + 1, right - left, bottom - top)
            rows.append((self._numbers[source], each.id, *box, 1, self.classes[each.label] + 1, 1))
        return rows

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        rows = (",".join(map(str, row)) for row in sorted(row for rows in notes for row in rows))
        return ["".join(f"{line}\n" for line in lines).encode() for lines in (rows, self.classes)]
