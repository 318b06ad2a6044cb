"""Example masks, strokes and boxes: matched to their images and checked before any work."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import ReadError, UsageError
from coseg.core.files import digest
from coseg.core.guidance import Box, Guidance, Picture
from coseg.core.poses import similarity
from coseg.reading.keypoints import KeyPoint, read_keypoints
from coseg.reading.masks import mask_from, strokes_from
from coseg.reading.sources import ImageLike, PathLike, Source, find_images, folded
from coseg.workspace.journal import Marks

PerImage = PathLike | Mapping[Any, ImageLike] | Sequence[ImageLike | None]
"""A folder of files named like their images, a mapping from name or index, or one per image."""
Boxes = str | Sequence[str] | Mapping[Any, Box | Sequence[Box]]


@dataclass
class Guided:
    """An image and the guidance for it, none of it in memory until it is read."""

    source: Source
    example: Source | None = None
    strokes: Source | None = None
    boxes: list[Box] = field(default_factory=list)
    pose: Array | None = None
    marks: Marks = field(default_factory=Marks)
    """From the editor. They come on top of the rest."""
    accepted: Source | None = None
    """The mask that the marks call right."""

    @property
    def layers(self) -> list[Source]:
        return [layer for layer in (self.example, self.strokes) if layer]

    @property
    def has_guidance(self) -> bool:
        return bool(self.layers or self.boxes or self.marks)

    @property
    def digest(self) -> str:
        layers = [layer and layer.digest for layer in (self.example, self.strokes)]
        return digest(
            self.source.digest,
            layers,
            sorted(self.boxes),
            None if self.pose is None else self.pose.tolist(),
            self.marks,
        )

    def read(self) -> Picture:
        picture = self.source.read()
        return Picture(
            picture.rgb, replace(self.guidance(), opaque=picture.guidance.opaque), self.pose
        )

    def guidance(self) -> Guidance:
        if self.accepted:
            with self.accepted.open() as image:
                return Guidance(mask_from(image))
        example = strokes = boxes = None
        if self.example:
            with self.example.open() as image:
                example = mask_from(image)
        if self.strokes:
            with self.strokes.open() as image:
                strokes = strokes_from(image, self.strokes.label)
        if self.boxes:
            boxes = np.zeros(self.source.shape, bool)
            for left, top, right, bottom in self.boxes:
                boxes[max(top, 0) : bottom, max(left, 0) : right] = True
        given = Guidance(example, strokes if strokes is not None and strokes.any() else None, boxes)
        if not self.marks:
            return given
        height, width = self.source.shape
        return self.marks.drawn_on(given, (slice(0, height), slice(0, width)), (height, width))


def attach_guidance(
    sources: Sequence[Source],
    examples: PerImage | None,
    strokes: PerImage | None,
    boxes: Boxes | None,
) -> list[Guided]:
    items = [Guided(source) for source in sources]
    names = _Names(sources)
    for kind, given in (("example", examples), ("strokes", strokes)):
        for index, layer in _layers(given, names, kind):
            if earlier := getattr(items[index], kind):
                raise UsageError(
                    f"{earlier.label} and {layer.label} both belong to {sources[index].name}. "
                    "Remove one."
                )
            setattr(items[index], kind, layer)
    for name, box in _boxes(boxes):
        items[names.index(name, f"The box for {name}")].boxes.append(box)
    for item in items:
        if item.has_guidance:
            _check(item)
    return items


def attach_keypoints(
    items: Sequence[Guided], given: PathLike | Mapping[Any, Any] | Sequence[Any] | None
) -> None:
    """Turn key points into poses. The scale defaults to a third of the shorter side."""
    names = _Names([item.source for item in items])
    for name, point, place in _keypoints(given):
        item = items[names.index(name, f"{place}: {name}")]
        if item.pose is not None:
            raise UsageError(f"{place} is a second key point for {item.source.name}. Keep one.")
        try:
            height, width = item.source.shape
        except ReadError:
            item.pose = np.eye(3)  # The run names the broken file and goes on.
            continue
        if not (-0.5 <= point.x <= width and -0.5 <= point.y <= height):
            raise UsageError(
                f"{place}: ({point.x:g}, {point.y:g}) is off {item.source.name}, "
                f"which is {width}x{height}."
            )
        scale = min(height, width) / 3 if point.scale is None else point.scale
        if not (2 <= scale <= 4 * max(height, width) and np.isfinite(point.angle or 0)):
            raise UsageError(
                f"{place}: the scale is {scale:g}. "
                "Give the radius in pixels of a window around the object."
            )
        item.pose = similarity(point.x, point.y, scale, point.angle or 0)


def _keypoints(given: Any) -> Iterator[tuple[object, KeyPoint, str]]:
    if isinstance(given, str | os.PathLike):
        yield from read_keypoints(Path(given))
    elif given is not None:
        for name, numbers in given.items() if isinstance(given, Mapping) else enumerate(given):
            if numbers is not None and np.shape(numbers) not in ((2,), (3,), (4,)):
                raise UsageError(f"The key point for {name} must be (x, y[, scale[, angle]]).")
            if numbers is not None:
                yield name, KeyPoint(*numbers), f"The key point for {name}"


class _Names:
    """Finds an image by its path, with or without folders and extension, or by its index."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._exact: dict[str, set[int]] = {}
        self._loose: dict[str, set[int]] = {}
        for index, source in enumerate(sources):
            for name in (source.name, source.stem):
                self._exact.setdefault(folded(name), set()).add(index)
                self._loose.setdefault(folded(PurePosixPath(name).name), set()).add(index)
            if source.stem.isdecimal():  # Frame numbers need no padding.
                self._loose.setdefault(source.stem.lstrip("0") or "0", set()).add(index)
            if isinstance(source.content, Path):
                self._loose.setdefault(folded(source.content.as_posix()), set()).add(index)

    def index(self, key: object, what: str) -> int:
        if isinstance(key, int | np.integer) and 0 <= key < len(self.sources):
            return int(key)
        name = folded(PurePosixPath(str(key).replace("\\", "/")).as_posix())
        absolute = folded(Path(str(key)).absolute().as_posix())
        matches = self._exact.get(name) or self._loose.get(name) or self._loose.get(absolute)
        if not matches and name.isdecimal():
            matches = self._loose.get(name.lstrip("0") or "0")
        if not matches:
            raise UsageError(
                f"{what} matches no image. Name it like its image, such as {self.sources[0].stem}."
            )
        if len(matches) > 1:
            both = " and ".join(self.sources[index].name for index in sorted(matches)[:2])
            raise UsageError(f"{what} matches both {both}. Give its subfolder too.")
        return next(iter(matches))


def _layers(given: PerImage | None, names: _Names, kind: str) -> Iterator[tuple[int, Source]]:
    if given is None:
        return
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        files = find_images(path) if path.is_dir() else [path]
        if not files or not path.exists():
            raise UsageError(f"Found no {kind} images in {path}.")
        for file in files:
            name = file.relative_to(path if path.is_dir() else path.parent).with_suffix("")
            yield names.index(name.as_posix(), str(file)), Source(file.name, file)
        return
    if not isinstance(given, Mapping) and len(given) != len(names.sources):
        raise UsageError(
            f"Got {len(given)} {kind} entries for {len(names.sources)} images. "
            "Give None for an image without, or use a mapping."
        )
    entries: Iterable[Any] = given.items() if isinstance(given, Mapping) else enumerate(given)
    for key, layer in entries:
        if layer is not None:
            label = f"The {kind} entry for {key!r}"
            yield names.index(key, label), Source.of(layer, label)


def _boxes(given: Boxes | None) -> Iterator[tuple[object, Box]]:
    if given is None:
        return
    for entry in [given] if isinstance(given, str) else given:
        try:
            if isinstance(given, Mapping):
                name, corners = entry, np.reshape(given[entry], (-1, 4))
            else:
                name, numbers = entry.rsplit(":", 1)
                corners = np.array([numbers.split(",")], float).reshape(1, 4)
            boxes = [tuple(round(float(value)) for value in box) for box in corners]
        except (ValueError, OverflowError, AttributeError) as error:
            raise UsageError(
                f"Cannot read the box {entry!r}. "
                "Write NAME:X0,Y0,X1,Y1, as in cat.jpg:10,20,300,400"
            ) from error
        for left, top, right, bottom in boxes:
            yield name, (left, top, right, bottom)


def _check(item: Guided) -> None:
    name = item.source.name
    try:
        height, width = item.source.shape
        for layer in item.layers:
            if layer.shape != (height, width):
                raise UsageError(
                    f"{layer.label} is {layer.shape[1]}x{layer.shape[0]} but {name} is "
                    f"{width}x{height}. Draw at the image's own upright size."
                )
        for left, top, right, bottom in item.boxes:
            if not (max(left, 0) < min(right, width) and max(top, 0) < min(bottom, height)):
                raise UsageError(
                    f"The box {left},{top},{right},{bottom} holds no pixel of {name}, which is "
                    f"{width}x{height}. Give the top left corner, then the bottom right."
                )
        item.guidance()
    except ReadError as error:
        raise UsageError(f"The guidance for {name} cannot be used. {error}") from error
