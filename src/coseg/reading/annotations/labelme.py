"""labelme's files: one JSON file of shapes for each picture."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from coseg.core.segmentation import checked_class
from coseg.reading.annotations.base import DataSet, Page, Sheet, declared_shape, reading

_NOT_CLASSES = ("_background_", "__ignore__")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(path: Path, contents: Mapping[Path, dict[str, Any]]) -> DataSet:
    pages, classes = [], set()
    for file, content in contents.items():
        with reading(file, "labelme's JSON"):
            # Shapes with the same label and group are the parts of one instance.
            groups: dict[tuple[str, object], list[Any]] = {}
            for place, shape in enumerate(content["shapes"]):
                label, group = checked_class(shape["label"], file), shape.get("group_id")
                if label not in _NOT_CLASSES and shape.get("shape_type") not in _WITHOUT_AREA:
                    groups.setdefault((label, (place,) if group is None else group), []).append(
                        shape
                    )
            if content["shapes"] and not groups:
                continue  # Key points alone do not say that the picture is empty.
            own = file.relative_to(path if path.is_dir() else path.parent).with_suffix("")
            names = [own.as_posix(), PureWindowsPath(content.get("imagePath") or own).as_posix()]
            size = declared_shape(content.get("imageHeight"), content.get("imageWidth"))
        classes |= {label for label, _ in groups}
        pages.append(Page(names, str(file), partial(_draw, groups), size))
    return DataSet(path, sorted(classes), pages, list(contents))


def _draw(groups: Mapping[tuple[str, object], Sequence[Any]], sheet: Sheet) -> None:
    for (label, _), shapes in groups.items():
        kinds = [shape.get("shape_type") or "polygon" for shape in shapes]
        outlines = [_outline(kind, sheet.points(s["points"])) for kind, s in zip(kinds, shapes)]
        if set(kinds) == {"rectangle"}:
            sheet.add_box(label, np.vstack(outlines))
            continue
        corner = np.floor(np.vstack(outlines).min(0)).astype(int)
        size = np.ceil(np.vstack(outlines).max(0)).astype(int) - corner + 2
        canvas = Image.new("1", tuple(size.tolist()))
        for kind, shape, points in zip(kinds, shapes, outlines):
            listed = (points - corner).ravel().tolist()
            if kind == "mask":
                _paste(canvas, shape["mask"], (int(listed[0]), int(listed[1])))
            elif kind == "circle":
                ImageDraw.Draw(canvas).ellipse(listed, fill=1, outline=1)
            elif kind != "rectangle" and len(points) > 2:
                ImageDraw.Draw(canvas).polygon(listed, fill=1, outline=1)
        sheet.add(label, np.asarray(canvas.convert("L")) > 0, (int(corner[0]), int(corner[1])))


def _outline(kind: str, points: np.ndarray) -> np.ndarray:
    """A circle is stored as its centre and a point on it, and drawn from its box."""
    if kind != "circle":
        return points
    centre, edge = points
    return centre + np.linalg.norm(edge - centre) * np.array([[-1], [1]])


def _paste(canvas: Image.Image, encoded: str, corner: tuple[int, int]) -> None:
    try:
        image = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"])
    except Image.DecompressionBombError as error:
        raise ValueError("a mask is far larger than the picture") from error
    if image.width > canvas.width or image.height > canvas.height:
        raise ValueError("a mask is larger than its box")
    canvas.paste(1, corner, Image.fromarray(np.asarray(image.convert("L")) > 0))
