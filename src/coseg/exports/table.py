"""A spreadsheet with a row for each instance."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from coseg.core.segmentation import Segmentation
from coseg.exports.base import Format, origin_of
from coseg.reading.sources import Source

_COLUMNS = (
    *("image", "id", "class", "confidence", "source", "area"),
    *("x0", "y0", "x1", "y1", "centre_x", "centre_y"),
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_TEXT = re.compile(
    rf"\s*[-=+@'\t\r\n\uff1d\uff0b\uff0d\uff20].*|[\d\s.,/:%$()e+-]*\d[\d\s.,/:%)]*|true|false"
    rf"|[\d\s/-]*({_MONTHS})[a-z]{{0,6}}[\s/-]*\d+|\d+[\s/-]*({_MONTHS})",
    re.IGNORECASE | re.DOTALL,
)
"""What a spreadsheet would run as a formula, or turn into a number, a date or a truth value."""


class Table(Format):
    shared_names = ("instances.csv",)

    def note(self, source: Source, found: Segmentation) -> Any:
        return [
            [
                *(as_text(source.name), each.id, as_text(each.label), each.confidence),
                *(origin_of(each), each.area, *each.box, *(f"{v:.2f}" for v in each.centre)),
            ]
            for each in found.instances
        ]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        text = io.StringIO()
        csv.writer(text).writerows([_COLUMNS, *(row for rows in notes for row in rows)])
        # Without the byte order mark, Excel reads it in a legacy encoding.
        return [text.getvalue().encode("utf-8-sig", errors="replace")]


def as_text(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text
