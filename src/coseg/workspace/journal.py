"""What a user did in the editor: `marks/journal.jsonl`, one action to a line, never rewritten."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.core.errors import UsageError
from coseg.core.files import digest, write_atomically
from coseg.core.guidance import BACKGROUND, OBJECT, Box, Guidance
from coseg.core.resize import Window

VERSION = 1
FOLDER = "marks"
MOST_POINTS = 20_000
_FARTHEST = 1e6
_START = b'{"version": '
_SUBPIXEL_BITS = 4

Action = dict[str, Any]


@dataclass(frozen=True)
class Stroke:
    label: int
    """OBJECT, BACKGROUND, or 0 to erase."""
    radius: float
    points: tuple[tuple[float, float], ...]
    """(x, y) in full-size pixels, from the picture's top left corner."""


@dataclass(frozen=True)
class Marks:
    """The sum of the actions on one picture."""

    strokes: tuple[Stroke, ...] = ()
    boxes: tuple[Box, ...] = ()
    absent: bool = False
    accepted: str | None = None
    """The SHA-256 of the mask that was called right."""

    def __bool__(self) -> bool:
        return self != Marks()

    @property
    def is_settled(self) -> bool:
        return self.absent or self.accepted is not None

    def after(self, action: Action) -> "Marks":
        reopened = replace(self, absent=False, accepted=None)
        match action["kind"]:
            case "stroke":
                points = tuple((x, y) for x, y in action["points"])
                stroke = Stroke(action["label"], action["radius"], points)
                return replace(reopened, strokes=(*self.strokes, stroke))
            case "box":
                return replace(reopened, boxes=(*self.boxes, tuple(action["box"])))
            case "accept":
                return replace(self, accepted=action["mask"])
        return Marks(absent=action["kind"] == "absent")

    def drawn_on(self, guidance: Guidance, window: Window, shape: Shape) -> Guidance:
        """Add these marks to the guidance of a window of the picture, which has this shape."""
        if self.absent:
            return Guidance(example=np.zeros(shape, bool), opaque=guidance.opaque)
        rows, columns = window
        origin = np.array([columns.start, rows.start])
        scale = np.divide(shape[::-1], [columns.stop - columns.start, rows.stop - rows.start])
        strokes, boxes = guidance.strokes, guidance.boxes
        if self.strokes:
            strokes = np.zeros(shape, np.uint8) if strokes is None else strokes.copy()
            for stroke in self.strokes:
                points = (np.array([stroke.points[0], *stroke.points]) - origin) * scale - 0.5
                line = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
                width = int(np.clip(2 * stroke.radius * scale.mean(), 1, 30_000))
                cv2.polylines(strokes, [line], False, stroke.label, width, shift=_SUBPIXEL_BITS)
            strokes = strokes if strokes.any() else None
        if self.boxes:
            boxes = np.zeros(shape, bool) if boxes is None else boxes.copy()
            for box in self.boxes:
                (left, top), (right, bottom) = np.maximum(
                    (np.reshape(box, (2, 2)) - origin) * scale, 0
                )
                boxes[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
        return replace(guidance, strokes=strokes, boxes=boxes)


class Journal:
    def __init__(self, output: Path) -> None:
        self._folder = output / FOLDER
        self._path = self._folder / "journal.jsonl"
        self.done: list[Action] = []
        self.undone: list[Action] = []
        self.revision = 0
        """The number of actions ever taken, undoing and redoing included."""
        lines = self._path.read_bytes().splitlines() if self._path.is_file() else []
        for number, line in enumerate(lines, 1):
            try:
                self._replay(line)
            except UsageError as error:
                raise UsageError(f"{self._path}, line {number}: {error}") from error

    def record(self, action: Action) -> None:
        """The action is on the disk when this returns."""
        # The newline comes first, so that a line torn by a full disk cannot swallow the next.
        line = "\n" + json.dumps({"version": VERSION, **action})
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(line.encode())
            file.flush()
            os.fsync(file.fileno())
        self._apply(action)

    def keep_mask(self, png: bytes) -> str:
        write_atomically(self.mask_path(digest(png)), png)
        with self.mask_path(digest(png)).open("r+b") as file:
            os.fsync(file.fileno())
        return digest(png)

    def mask_path(self, sha256: str) -> Path:
        # Not .png, or an output folder inside the input would offer it as a picture.
        return self._folder / f"{sha256}.mask"

    @property
    def pick(self) -> Action | None:
        return next((action for action in reversed(self.done) if action["kind"] == "pick"), None)

    def _replay(self, line: bytes) -> None:
        try:
            action = json.loads(line)
        except (ValueError, RecursionError) as error:
            if _START.startswith(line[: len(_START)].rstrip(b"\0")):
                return  # Torn by a crash, and so never confirmed.
            raise UsageError("this is not an action of the editor.") from error
        if not isinstance(action, dict) or action.get("version") != VERSION:
            raise UsageError("this is damaged, or was saved by a newer coseg.")
        self._apply(checked(action, stored=True))

    def _apply(self, action: Action) -> None:
        self.revision += 1
        if action["kind"] == "undo":
            self.undone += [self.done.pop()] if self.done else []
        elif action["kind"] == "redo":
            self.done += [self.undone.pop()] if self.undone else []
        else:
            self.done.append(action)
            self.undone = []


def marks_from(actions: Iterable[Action]) -> Marks:
    return reduce(Marks.after, actions, Marks())


def checked(given: Mapping[str, Any], *, stored: bool) -> Action:
    """The fields of an action that its kind has. The server adds some before it is `stored`."""
    try:
        action: Action = {"kind": (kind := given["kind"])}
        if kind == "stroke":
            points, radius = _numbers(given["points"], 2), float(_numbers(given["radius"], 0))
            _require(points.shape[1] == 2 and len(points) <= MOST_POINTS and radius > 0)
            label = (0, OBJECT, BACKGROUND).index(given["label"])
            action |= {"label": label, "radius": radius, "points": points.round(2).tolist()}
        elif kind == "box":
            left, top, right, bottom = action["box"] = [round(x) for x in _numbers(given["box"], 1)]
            _require(0 <= left < right and 0 <= top < bottom)
        else:
            _require(kind in ("accept", "absent", "clear", "pick", "undo", "redo"))
        if stored and kind == "pick":
            action |= {"model": str(given["model"]), "bias": float(_numbers(given["bias"], 0))}
            action["weights"] = _numbers(given["weights"], 1).tolist()
        elif stored and kind not in ("undo", "redo"):
            action |= {name: str(given[name]) for name in ("image", "sha256", "pixels")}
            if kind == "accept":
                action["mask"] = bytes.fromhex(given["mask"]).hex()
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"Not an action that the editor knows ({error!r:.80}).") from error
    return action


def _numbers(value: Any, dimensions: int) -> Array:
    numbers = np.array(value)
    _require(numbers.dtype.kind in "if" and numbers.ndim == dimensions and numbers.size > 0)
    _require(bool((np.abs(numbers) <= _FARTHEST).all()))
    return numbers.astype(float)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("a value is out of range")
