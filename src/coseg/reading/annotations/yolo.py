"""YOLO folders: a text file of polygons or boxes for each picture, and a list of class names."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import yaml

from coseg.core.errors import UsageError
from coseg.core.segmentation import checked_class
from coseg.reading.annotations.base import (
    MOST_CLASSES,
    DataSet,
    Page,
    Sheet,
    read_text,
    reading,
    whole_number,
)

_NAME_FILES = ("*.yaml", "*.yml", "classes.txt", "obj.names", "_darknet.labels")
_NOT_LABELS = {"classes", "train", "val", "valid", "validation", "test", "given", "license"}


def is_label_file(path: Path) -> bool:
    stem = path.stem.lower()
    return path.suffix.lower() == ".txt" and stem not in _NOT_LABELS and "readme" not in stem


def class_list(folder: Path) -> tuple[Path, dict[int, str]] | None:
    """It lies in the folder, or above `labels/` and the folder of a split."""
    folder = folder.absolute()
    chain = [folder, *folder.parents][:3]
    is_inside = any(each.name in ("labels", "obj_train_data") for each in chain[:2])
    for each in chain if is_inside or (folder / "labels").is_dir() else chain[:1]:
        for file in (file for pattern in _NAME_FILES for file in sorted(each.glob(pattern))):
            if not file.stat().st_size:
                raise UsageError(f"{file} is empty, and should name the classes.")
            if names := _names_in(file):
                return file, names
    return None


def read_yolo(
    folder: Path, files: Sequence[Path], listed: tuple[Path, dict[int, str]] | None
) -> DataSet:
    names = listed[1] if listed else {}
    rows = {file: _rows(file) for file in files}
    used = {number for lines in rows.values() for number, _ in lines}
    if listed and (unknown := used - names.keys()):
        file = next(f for f in files if any(row[0] == min(unknown) for row in rows[f]))
        raise UsageError(f"{file} uses class {min(unknown)}, which {listed[0]} does not name.")
    names = names or {number: str(number) for number in range(max(used, default=-1) + 1)}
    pages = [
        Page(
            [file.relative_to(folder).with_suffix("").as_posix()],
            str(file),
            partial(_draw, rows[file], names),
        )
        for file in files
    ]
    return DataSet(folder, [names[n] for n in sorted(names)], pages, [*files, *(listed or ())[:1]])


def _names_in(file: Path) -> dict[int, str]:
    with reading(file, "a list of classes"):
        names: object = read_text(file).rstrip().splitlines()
        if file.suffix in (".yaml", ".yml"):
            try:
                # This loader keeps a class called no or 007 as text.
                content = yaml.load(read_text(file), yaml.BaseLoader)
            except yaml.YAMLError as error:
                raise ValueError(" ".join(str(error).split())) from error
            names = content.get("names", []) if isinstance(content, dict) else []
        if not isinstance(names, dict | list):
            raise ValueError("names is not a list")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {whole_number(n): checked_class(name, f"{file}, class {n}") for n, name in pairs}


def _rows(file: Path) -> list[tuple[int, list[float]]]:
    """Each line's class and coordinates."""
    with reading(file, "YOLO labels"):
        lines = read_text(file).splitlines()
    rows = []
    for place, line in enumerate(lines, 1):
        if not (words := line.split("#")[0].split()):
            continue
        with reading(f"{file}, line {place},", "a class number and coordinates from 0 to 1"):
            number, values = whole_number(words[0]), [float(word) for word in words[1:]]
            values = values[: len(values) // 2 * 2]  # Predictions end with their confidence.
            if not 0 <= number < MOST_CLASSES:
                raise ValueError(f"the class must be from 0 to {MOST_CLASSES - 1}")
            if len(values) < 4 or not all(-0.1 <= float(word) <= 1.1 for word in words[1:]):
                raise ValueError("it has too few, or they are not shares of the picture's size")
        rows.append((number, values))
    return rows


def _draw(rows: Sequence[tuple[int, list[float]]], names: dict[int, str], sheet: Sheet) -> None:
    for number, values in rows:
        points = sheet.points(values, sheet.shape[::-1])
        if len(points) == 2:
            sheet.add_box(names[number], points[0] + np.outer([-0.5, 0.5], points[1]))
            continue
        # As trainers draw it: whole pixels, and those on the ring included.
        ring = np.floor(points).astype(np.int32)
        left, top, width, height = cv2.boundingRect(ring)
        pixels = np.zeros((height, width), np.uint8)
        cv2.fillPoly(pixels, [ring], 1, offset=(-left, -top))
        sheet.add(names[number], pixels > 0, (left, top))
