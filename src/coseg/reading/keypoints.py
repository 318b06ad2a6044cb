"""The key-point table, as spreadsheets save it."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coseg.core.errors import UsageError

SIZE_LIMIT = 32 * 2**20
_COLUMNS = ("image", "x", "y", "scale", "angle")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Thousands are certain if a space marks them, or another sign marks the decimals.
_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:(?P<by>[.,])\d{3}(?!(?P=by))[.,]\d+|(?P<space>[\s'])\d{3}(?:[.,]\d+)?)"
)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class KeyPoint:
    x: float
    y: float
    """Pixels from the centre of the top left pixel of the upright image."""
    scale: float | None = None
    """The radius of a window that holds the object with a margin."""
    angle: float | None = None
    """Degrees, clockwise on screen."""


def read_keypoints(path: Path) -> Iterator[tuple[str, KeyPoint, str]]:
    """For each row: the image's name, its point, and how a message refers to the row."""
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise UsageError(
                f"{path} is larger than {SIZE_LIMIT >> 20} MB, too large for key points."
            )
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        delimiter, header, rows = _table(lines, path)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (OSError, csv.Error) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error
    if not rows:
        raise UsageError(f"{path} has no key points below its header.")
    for number, row in rows:
        place = f"{path}, row {number}"
        if any(row[len(header) :]):
            raise UsageError(
                f"{place} has more cells than the header. "
                "With decimal commas, separate cells by semicolons."
            )
        cells = {name: cell for name, cell in zip(header, row) if cell}
        x, y, scale, angle = (
            _number(cells.get(name), name, place, delimiter) for name in _COLUMNS[1:]
        )
        if "image" not in cells or x is None or y is None:
            raise UsageError(f"{place} needs an image, an x and a y.")
        yield cells["image"], KeyPoint(x, y, scale, angle), place


def _table(lines: list[str], path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The delimiter, the header and the numbered rows. Whatever is above the header is a title."""
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().casefold() for cell in cells]
            if {"image", "x", "y"} <= set(header):
                if twice := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise UsageError(f"{path} has two columns called {twice[0]}.")
                reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                rows = [
                    (start + 1 + reader.line_num, [cell.strip() for cell in row]) for row in reader
                ]
                return delimiter, header, [(number, row) for number, row in rows if any(row)]
    raise UsageError(
        f"{path} has no header with the columns image, x and y (and scale and angle, if you like)."
    )


def _number(cell: str | None, name: str, place: str, delimiter: str) -> float | None:
    if cell is None:
        return None
    text = cell.replace("\N{MINUS SIGN}", "-").removesuffix("\N{DEGREE SIGN}")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped["by"] or grouped["space"], "")
    elif delimiter != ";" and _MAYBE_THOUSANDS.fullmatch(text):
        raise UsageError(
            f"{place}: the comma in {cell!r} may mark thousands or decimals. "
            "Write a point, or nothing."
        )
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise UsageError(
            f"{place}: {name} is {cell!r}, which is not a plain number such as 1234.5."
        )
    return value
