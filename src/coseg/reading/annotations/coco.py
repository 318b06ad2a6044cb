"""COCO files, with polygons, run lengths or boxes alone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.segmentation import checked_class
from coseg.reading.annotations.base import (
    DataSet,
    Page,
    Sheet,
    declared_shape,
    reading,
    whole_number,
)

_FINE = 5  # COCO's masks are defined by tracing polygons on a grid this much finer.
_LONGEST_OUTLINE = 2_000_000


def read_coco(path: Path, content: dict[str, Any]) -> DataSet:
    with reading(path, "COCO"):
        categories = _by_id(content["categories"], "categories")
        images = _by_id(content["images"], "images")
        names = {key: checked_class(_text(c["name"]), path) for key, c in categories.items()}
        drawn: dict[str, list[tuple[str, Any]]] = {key: [] for key in images}
        for each in content["annotations"]:
            image, category = _id(each["image_id"]), _id(each["category_id"])
            if image not in images or category not in names:
                missing = f"image {image}" if image not in images else f"category {category}"
                raise ValueError(f"an annotation refers to {missing}, which is not listed")
            drawn[image].append((names[category], each))
        # Roboflow adds a category for the data set itself, as the parent of the real ones.
        used = {label for shapes in drawn.values() for label, _ in shapes}
        parents = {each.get("supercategory") for each in categories.values()} - used
        order = sorted(names, key=lambda key: (len(key), key))
        pages = [
            Page(
                [_text(image["file_name"]), *_original_name(image)],
                f"{path}, image {image['file_name']},",
                partial(_draw, drawn[key]),
                declared_shape(image.get("height"), image.get("width")),
            )
            for key, image in images.items()
        ]
    return DataSet(path, [names[key] for key in order if names[key] not in parents], pages, [path])


def _text(value: Any) -> str:
    if not isinstance(value, str | int):
        raise ValueError(f"{value!r} is not a name")
    return str(value)


def _id(value: Any) -> str:
    return value if isinstance(value, str) else str(whole_number(value))


def _by_id(entries: Any, what: str) -> dict[str, Any]:
    found = {_id(each["id"]): each for each in entries}
    if len(found) < len(entries):
        raise ValueError(f"two of its {what} have the same id")
    return found


def _original_name(image: dict[str, Any]) -> list[str]:
    extra = image.get("extra")
    return [str(extra["name"])] if isinstance(extra, dict) and extra.get("name") else []


def _draw(annotations: Sequence[tuple[str, Any]], sheet: Sheet) -> None:
    for label, each in annotations:
        segmentation = each.get("segmentation") or []
        if isinstance(segmentation, dict):
            sheet.add(label, *_from_run_lengths(segmentation, sheet.shape))
            continue
        rings = segmentation if all(isinstance(r, list) for r in segmentation) else [segmentation]
        if polygons := [points for points in map(sheet.points, rings) if len(points) > 2]:
            sheet.add(label, *_from_polygons(polygons, sheet.shape))
        elif each.get("bbox"):
            corner, size = sheet.points(each["bbox"])
            sheet.add_box(label, np.array([corner, corner + size]))
        else:
            raise ValueError("an annotation has neither a segmentation nor a bbox")


def _from_run_lengths(runs: dict[str, Any], shape: Shape) -> tuple[Mask, tuple[int, int]]:
    counts = runs["counts"]
    counts = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    height, width = shape
    is_whole = ((counts >= 0) & (counts <= height * width)).all() and counts.sum() == height * width
    if declared_shape(*runs["size"]) != shape or not is_whole:
        raise ValueError(f"its run lengths do not describe a picture of {width}x{height}")
    changes = np.cumsum(counts)[: len(counts) // 2 * 2]
    if not changes.size:
        return np.zeros((0, 0), bool), (0, 0)
    # Only the columns that hold the instance are unpacked.
    left, right = changes[0] // height, -(-changes[-1] // height)
    lengths = np.diff(changes, prepend=left * height, append=right * height)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(-1, height).T, (
        int(left),
        0,
    )


def _unpacked(text: str) -> list[int]:
    """The inverse of the exports' `run_lengths`."""
    counts: list[int] = []
    value = shift = 0
    for group in (ord(character) - 48 for character in text):
        if not 0 <= group < 64 or shift > 60:
            raise ValueError("its run lengths are damaged")
        value, shift = value | (group & 0x1F) << shift, shift + 5
        if not group & 0x20:
            value -= (group & 0x10) << (shift - 4)
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _from_polygons(polygons: Sequence[Array], shape: Shape) -> tuple[Mask, tuple[int, int]]:
    corners = np.vstack(polygons)
    left, top = np.clip(np.floor(corners.min(0)) - 1, 0, shape[::-1]).astype(int).tolist()
    right, bottom = np.clip(np.ceil(corners.max(0)) + 1, 0, shape[::-1]).astype(int).tolist()
    mask = np.zeros((bottom - top, right - left), bool)
    for x, y in map(_crossings, polygons):
        toggles, inside = (
            np.zeros((len(mask) + 1, right - left), np.uint8),
            (left <= x) & (x < right),
        )
        np.bitwise_xor.at(toggles, (y[inside].clip(top, bottom) - top, x[inside] - left), 1)
        mask |= np.bitwise_xor.accumulate(toggles)[:-1] > 0
    return mask, (left, top)


def _crossings(points: Array) -> tuple[Array, Array]:
    """Where the outline crosses the middle of a column: the column, and the first row below."""
    starts = np.trunc(_FINE * points + 0.5)
    stops = np.roll(starts, -1, axis=0)
    spans = np.abs(stops - starts)
    steps, major = spans.max(1).astype(int), spans.argmax(1)
    if steps.sum() > _FINE * _LONGEST_OUTLINE:
        raise ValueError(f"a polygon's outline is longer than {_LONGEST_OUTLINE} pixels")
    # Each edge is traced from its lower end, so that its direction does not change the rounding.
    is_reversed = (stops < starts)[np.arange(len(starts)), major][:, None]
    starts, stops = np.where(is_reversed, stops, starts), np.where(is_reversed, starts, stops)
    edge = np.repeat(np.arange(len(steps)), steps)
    along = (np.arange(len(edge)) - (np.cumsum(steps) - steps)[edge])[:, None]
    slopes = ((stops - starts) / np.maximum(steps, 1)[:, None])[edge]
    here, there = (np.trunc(starts[edge] + slopes * (along + n) + 0.5).astype(int) for n in (0, 1))
    x, y = np.minimum(here, there)[here[:, 0] != there[:, 0]].T
    middle = _FINE // 2
    return x[x % _FINE == middle] // _FINE, -((middle - y[x % _FINE == middle]) // _FINE)
