"""The key-point table, as spreadsheets save it."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coseg.core.errors import UsageError
from coseg.reading.keypoint_columns import (
    DEGREES_PER_UNIT,
    PIXEL_UNITS,
    ROLES,
    Column,
    find_columns,
    is_header,
    label_column,
)

SIZE_LIMIT = 32 * 2**20
_UNIT = re.compile(r"(.*[\d.,])\s*([a-zA-Z]+|°)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A thousands separator is unambiguous if it is a space, or if a decimal mark follows it.
_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:(?P<by>[.,])\d{3}(?!(?P=by))[.,]\d+|(?P<space>[\s'])\d{3}(?:[.,]\d+)?)"
)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")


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
    return ((image, point, place) for image, _, point, place in _read(path))


def read_named_points(path: Path) -> Iterator[tuple[str, str, float, float, str]]:
    """For each row: the image's name, the point's if it has one, x, y, and the row."""
    return ((image, name, at.x, at.y, place) for image, name, at, place in _read(path))


def _read(path: Path) -> list[tuple[str, str, KeyPoint, str]]:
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
    columns, points = find_columns(header, str(path)), []
    label = label_column(header, columns)
    numbers = [column.index for role, column in columns.items() if role != "image"]
    has_commas = any("," in row[i] for _, row in rows for i in numbers if i < len(row))
    doubtful = "," * (delimiter != ";") + "." * has_commas
    for number, row in rows:
        place = f"{path}, row {number}"
        if row == header:  # Tables that were joined repeat it.
            continue
        if any(row[len(header) :]):
            raise UsageError(
                f"{place} has more cells than the header. "
                "With decimal commas, separate cells by semicolons."
            )
        row = row + [""] * len(header)
        cells = {role: row[column.index] for role, column in columns.items() if row[column.index]}
        x, y, scale, angle = (
            _measure(cells[role], role, columns[role], place, doubtful) if role in cells else None
            for role in ROLES[1:]
        )
        if "image" not in cells or x is None or y is None:
            raise UsageError(f"{place} needs an image, an x and a y.")
        name = "" if label is None else row[label]
        points.append((cells["image"], name, KeyPoint(x, y, scale, angle), place))
    if points and all(0 < point.x < 1 and 0 < point.y < 1 for _, _, point, _ in points):
        raise UsageError(f"In {path}, every x and y lies between 0 and 1. Give them in pixels.")
    untitled = [index for index, title in enumerate(header) if not title and index > 0]
    for index in untitled if len(columns) < len(ROLES) else []:
        if all(index < len(row) and _NUMBER.fullmatch(row[index]) for _, row in rows):
            raise UsageError(f"Column {index + 1} of {path} has numbers but no title. Name it.")
    return points


def _table(lines: list[str], path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The delimiter, the header and the numbered rows. Whatever is above the header is a title."""
    candidates = []
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header(header := [cell.strip() for cell in cells]):
                candidates.append((start, delimiter, header))
    if candidates:
        # A title may mention x and y too, so prefer a line whose columns are understood.
        start, delimiter, header = max(candidates, key=lambda found: _is_understood(found[2]))
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
        rows = [(start + 1 + reader.line_num, [cell.strip() for cell in row]) for row in reader]
        return delimiter, header, [(number, row) for number, row in rows if any(row)]
    raise UsageError(
        f"{path} has no header with the columns image, x and y (and scale and angle, if you like)."
    )


def _is_understood(header: list[str]) -> bool:
    try:
        return bool(find_columns(header, ""))
    except UsageError:
        return False


def _measure(cell: str, role: str, column: Column, place: str, doubtful: str) -> float:
    """The cell in pixels or degrees. It may name its unit, as the column's title may.

    `doubtful` holds the marks that may separate thousands in this table.
    """
    factor = column.factor or 1
    if with_unit := _UNIT.fullmatch(cell):
        units = DEGREES_PER_UNIT if role == "angle" else dict.fromkeys(PIXEL_UNITS, 1.0)
        factor = units.get(with_unit[2].lower(), 0)
        if not factor or column.factor not in (None, factor):
            expected = "the unit of its column" if role == "angle" else "pixels"
            raise UsageError(f"{place}: {role} is {cell!r}. Give a plain number in {expected}.")
        cell = with_unit[1]
    return column.sign * factor * _number(cell, role, place, doubtful)


def _number(cell: str, name: str, place: str, doubtful: str) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped["by"] or grouped["space"], "")
    elif (maybe := _MAYBE_THOUSANDS.fullmatch(text)) and maybe["mark"] in doubtful:
        raise UsageError(
            f"{place}: {cell!r} may mark thousands or decimals. "
            "Mark no thousands, and write all decimals with a point."
        )
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise UsageError(
            f"{place}: {name} is {cell!r}, which is not a plain number such as 1234.5."
        )
    return value
