"""What every format is read into, and the plumbing that the readers share."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.errors import ReadError, UsageError
from coseg.core.resize import Box
from coseg.core.segmentation import Instance

SIZE_LIMIT, MOST_CLASSES, MOST_INSTANCES = 256 * 2**20, 2000, 65535


@dataclass
class Sheet:
    """One picture's annotations, as they are drawn."""

    shape: Shape
    instances: list[Instance] = field(default_factory=list)
    boxes: list[tuple[str, Box]] = field(default_factory=list)

    def add(self, label: str, pixels: Mask, corner: tuple[int, int] = (0, 0)) -> None:
        """`pixels` start at `corner` (x, y). What lies off the picture is dropped."""
        x, y = corner
        height, width = self.shape
        pixels = pixels[max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)]
        if len(self.instances) == MOST_INSTANCES:
            raise ValueError(f"a picture can hold {MOST_INSTANCES} instances")
        if pixels.any():
            number, corner = len(self.instances) + 1, (max(x, 0), max(y, 0))
            new = Instance.of(number, pixels, self.shape, corner, label=label, given=True)
            self.instances.append(new)

    def add_box(self, label: str, corners: Array) -> None:
        low, high = (np.clip(np.rint(f(corners, 0)), 0, self.shape[::-1]) for f in (np.min, np.max))
        if (low < high).all():
            self.boxes.append((label, (int(low[0]), int(low[1]), int(high[0]), int(high[1]))))

    def points(self, numbers: Any, scale: Shape = (1, 1)) -> Array:
        """Coordinates as (count, 2). Tools let them stray off the picture, but not far."""
        points = np.array(numbers, float)
        if points.size % 2:
            raise ValueError("a shape has an odd number of coordinates")
        if not np.isfinite(points).all():
            raise ValueError("a shape has a coordinate that is not a number")
        points, size = points.reshape(-1, 2) * scale, np.array(self.shape[::-1])
        if not ((-size <= points) & (points <= 2 * size)).all():
            raise ValueError(f"a shape lies far off the picture, which is {size[0]}x{size[1]}")
        return points


@dataclass(frozen=True)
class Page:
    """What a file says about one picture. It is drawn only if that picture is among the inputs."""

    names: Sequence[str]
    """What the picture may be called, the likeliest first."""
    place: str
    """Where this is, for messages."""
    draw: Callable[[Sheet], None]
    shape: Shape | None = None


@dataclass(frozen=True)
class DataSet:
    path: Path
    classes: Sequence[str]
    pages: Sequence[Page]
    files: Sequence[Path]


@contextmanager
def reading(place: object, kind: str) -> Iterator[None]:
    """Whatever is wrong with a file becomes a message that names it."""
    try:
        yield
    except UsageError:
        raise
    except KeyError as error:
        raise UsageError(f"{place} cannot be read as {kind}: {error} is missing.") from error
    except (
        *(OSError, ReadError, ValueError, TypeError, IndexError),
        *(AttributeError, OverflowError, RecursionError, csv.Error),
    ) as error:
        raise UsageError(f"{place} cannot be read as {kind}: {error}".rstrip(".") + ".") from error


def read_text(path: Path) -> str:
    if path.stat().st_size > SIZE_LIMIT:
        raise UsageError(f"{path} is larger than {SIZE_LIMIT >> 20} MB. Export fewer pictures.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as that.") from error


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(read_text(path))


def whole_number(value: Any) -> int:
    """Tools write 3, 3.0 and "3"."""
    if isinstance(value, bool) or float(value) != int(float(value)):
        raise ValueError(f"{value!r} is not a whole number")
    return int(float(value))


def declared_shape(height: Any, width: Any) -> Shape | None:
    """Label Studio leaves the size of an unlabelled picture empty."""
    return (whole_number(height), whole_number(width)) if height and width else None
