"""Example masks, strokes and boxes: matched to their images and checked before any work."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.core.errors import ReadError, UsageError
from coseg.core.files import digest
from coseg.core.guidance import Click, Guidance, Marks
from coseg.core.labelling import Labelling
from coseg.core.picture import Picture
from coseg.core.poses import similarity
from coseg.core.resize import Box, rescaling
from coseg.core.segmentation import DEFAULT_LABEL
from coseg.outlines.edits import Edited
from coseg.reading.keypoints import KeyPoint, read_keypoints
from coseg.reading.masks import labels_from, strokes_from
from coseg.reading.names import Names
from coseg.reading.sources import ImageLike, PathLike, Source, find_images

PerImage = PathLike | Mapping[Any, ImageLike] | Sequence[ImageLike | None]
"""A folder of files named like their images, a mapping from name or index, or one per image."""
Boxes = str | Sequence[str] | Mapping[Any, Box | Sequence[Box]]
Point = tuple[float, float] | tuple[float, float, bool | str]
"""x, y and, for a click off the object, False or "off"."""
Points = str | Sequence[str] | Mapping[Any, Point | Sequence[Point]]
KeyPoints = PathLike | Mapping[Any, Sequence[float]] | Sequence[Sequence[float] | None]


@dataclass(frozen=True)
class LazyGuidance:
    """Where one image's guidance is to be read from."""

    example: Source | None = None
    strokes: Source | None = None
    boxes: tuple[Box, ...] = ()
    clicks: tuple[Click, ...] = ()
    pose: Array | None = None
    marks: Marks = field(default_factory=Marks)
    """From the journal. They come on top of the rest."""
    finished: Source | None = None
    """The mask that the marks accept, or else the retouched one."""
    edited: Edited | None = None
    """Gives the answer that the marks decide, if they have a base. It overrules all else."""
    order: int = 0
    """The place in the journal of the first action on this image."""
    labelling: Labelling | None = None

    @property
    def layers(self) -> list[Source]:
        return [layer for layer in (self.example, self.strokes) if layer]

    @property
    def given(self) -> bool:
        is_marked = self.marks and self.marks.teaches
        return bool(self.layers or self.boxes or self.clicks or is_marked or self.labelling)

    @property
    def key(self) -> str | None:
        if not (self.given or self.marks) and self.pose is None:
            return None
        layers = [layer and layer.digest for layer in (self.example, self.strokes)]
        pose = None if self.pose is None else self.pose.tolist()
        classes = [self.labelling.parts] if self.labelling else []
        return digest(
            layers, sorted(self.boxes), self.clicks, pose, self.marks, self.order, *classes
        )

    def applied_to(self, picture: Picture, shape: Shape) -> Picture:
        """`shape` is the image's full size. The picture may be smaller."""
        if not self.given and self.pose is None:
            return picture
        guidance, pose = self.read(shape), self.pose
        if not self.edited:
            guidance = replace(guidance, labelling=self.labelling)
        if picture.shape != shape:
            guidance = guidance.resized(picture.shape)
            pose = None if pose is None else rescaling(shape, picture.shape) @ pose
        return Picture(
            picture.rgb, replace(guidance, opaque=picture.guidance.opaque, order=self.order), pose
        )

    def read(self, shape: Shape) -> Guidance:
        marks = self.marks
        if self.edited:
            return _taught_by(self.edited, marks)
        if marks.absent:
            return Guidance(np.zeros(shape, bool))
        if self.finished:
            guidance = _example(self.finished)
            return guidance if marks.accepted else guidance.with_lines(marks.strokes, shape)
        guidance = _example(self.example) if self.example else Guidance()
        if self.strokes:
            with self.strokes.open() as image:
                strokes = strokes_from(image, self.strokes.label)
            guidance = replace(guidance, strokes=strokes if strokes.any() else None)
        guidance = guidance.with_boxes(self.boxes + marks.boxes, shape)
        return guidance.with_clicks(self.clicks, shape).with_lines(marks.strokes, shape)


def _taught_by(edited: Edited, marks: Marks) -> Guidance:
    """An edited picture is an example, except of the classes that were added since."""
    found = edited.answer()
    if marks.classes is not None:
        known = frozenset(marks.classes)
        return Guidance(labelling=Labelling(found.shape, found.instances, finished=known))
    ids, labelling = found.ids, None
    if any(each.label != DEFAULT_LABEL for each in found.instances):
        labelling = Labelling(found.shape, found.instances, is_complete=True)
    mask, numbers = ids > 0, ids if ids.any() else None
    mended = None if edited.is_accepted else mask != edited.base().mask
    return Guidance(mask, instances=numbers, mended=mended, labelling=labelling)


def _example(source: Source) -> Guidance:
    with source.open() as image:
        labels = labels_from(image)
    if labels.max() > np.iinfo(np.uint16).max:  # Such as colours. Only their order is kept.
        labels = np.searchsorted(np.union1d(labels, 0), labels)
    return Guidance(labels > 0, instances=labels if labels.max() > 1 else None)


def guidance_of(source: Source) -> LazyGuidance:
    return source.guidance or LazyGuidance()


def attach_guidance(
    sources: Sequence[Source],
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
) -> None:
    names = Names(sources)
    for kind, given in (("example", examples), ("strokes", strokes)):
        for index, layer in _layers(given, names, kind):
            source = sources[index]
            if earlier := getattr(source.guidance, kind, None):
                raise UsageError(
                    f"{earlier.label} and {layer.label} both belong to {source.name}. Remove one."
                )
            fields: dict[str, Any] = {kind: layer}
            source.guidance = replace(guidance_of(source), **fields)
    for name, corners in _boxes(box):
        source = sources[names.index(name, f"The box for {name}")]
        source.guidance = replace(guidance_of(source), boxes=(*guidance_of(source).boxes, corners))
    for name, click in _clicks(point):
        source = sources[names.index(name, f"The point for {name}")]
        source.guidance = replace(guidance_of(source), clicks=(*guidance_of(source).clicks, click))
    for source in sources:
        if source.guidance:
            _check(source, source.guidance)


def attach_keypoints(sources: Sequence[Source], given: KeyPoints | None) -> None:
    """Turn key points into poses. The scale defaults to a third of the shorter side."""
    names = Names(sources)
    for name, point, place in _keypoints(given):
        source = sources[names.index(name, f"{place}: {name}")]
        if guidance_of(source).pose is not None:
            raise UsageError(
                f"{place} is a second key point for {source.name}. Keep one, or pass several "
                "points of a picture as `carry=`."
            )
        try:
            height, width = source.shape
        except ReadError:  # The run names the broken file and goes on.
            source.guidance = replace(guidance_of(source), pose=np.eye(3))
            continue
        if not (-0.5 <= point.x <= width and -0.5 <= point.y <= height):
            raise UsageError(
                f"{place}: ({point.x:g}, {point.y:g}) is off {source.name}, "
                f"which is {width}x{height}."
            )
        scale = min(height, width) / 3 if point.scale is None else point.scale
        if not (2 <= scale <= 4 * max(height, width) and np.isfinite(point.angle or 0)):
            raise UsageError(
                f"{place}: the scale is {scale:g}. "
                "Give the radius in pixels of a window around the object."
            )
        pose = similarity(point.x, point.y, scale, point.angle or 0)
        source.guidance = replace(guidance_of(source), pose=pose)


def _keypoints(given: Any) -> Iterator[tuple[object, KeyPoint, str]]:
    if isinstance(given, str | os.PathLike):
        yield from read_keypoints(Path(given))
    elif given is not None:
        for name, numbers in given.items() if isinstance(given, Mapping) else enumerate(given):
            if numbers is not None and np.shape(numbers) not in ((2,), (3,), (4,)):
                raise UsageError(f"The key point for {name} must be (x, y[, scale[, angle]]).")
            if numbers is not None:
                yield name, KeyPoint(*numbers), f"The key point for {name}"


def _layers(given: PerImage | None, names: Names, kind: str) -> Iterator[tuple[int, Source]]:
    if given is None:
        return
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        files = find_images(path) if path.is_dir() else [path]
        if not files or not path.exists():
            raise UsageError(f"Found no {kind} images in {path}.")
        for file in files:
            name = file.relative_to(path if path.is_dir() else path.parent).with_suffix("")
            index = names.guess(name.as_posix(), str(file))
            index = names.index(name.as_posix(), str(file)) if index is None else index
            yield index, Source(file.name, file)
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
            yield names.index(key, label), Source.of(layer, label, is_mask=True)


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


def _clicks(given: Points | None) -> Iterator[tuple[object, Click]]:
    for entry in [given] if isinstance(given, str) else given or ():
        try:
            if isinstance(given, Mapping):
                name, value = entry, given[entry]
                points: Any = value if not len(value) or np.iterable(value[0]) else [value]
            else:
                name, numbers = entry.rsplit(":", 1)
                points = [numbers.split(",")]
            clicks = [_click(*point) for point in points]
        except (ValueError, OverflowError, AttributeError, TypeError, KeyError) as error:
            raise UsageError(
                f"Cannot read the point {entry!r}. Write NAME:X,Y or NAME:X,Y,off, "
                "as in cat.jpg:150,200"
            ) from error
        for click in clicks:
            yield name, click


def _click(x: float | str, y: float | str, side: bool | str = True) -> Click:
    sides = {"on": True, "off": False, True: True, False: False}
    return (
        round(float(x)),
        round(float(y)),
        sides[side.strip().lower() if isinstance(side, str) else side],
    )


def _check(source: Source, guidance: LazyGuidance) -> None:
    name = source.name
    try:
        height, width = source.shape
        for layer in guidance.layers:
            if layer.shape != (height, width):
                raise UsageError(
                    f"{layer.label} is {layer.shape[1]}x{layer.shape[0]} but {name} is "
                    f"{width}x{height}. Draw at the image's own upright size."
                )
        for left, top, right, bottom in guidance.boxes:
            if not (max(left, 0) < min(right, width) and max(top, 0) < min(bottom, height)):
                raise UsageError(
                    f"The box {left},{top},{right},{bottom} holds no pixel of {name}, which is "
                    f"{width}x{height}. Give the top left corner, then the bottom right."
                )
        for x, y, _ in guidance.clicks:
            if not (0 <= x < width and 0 <= y < height):
                raise UsageError(f"The point {x},{y} is off {name}, which is {width}x{height}.")
        guidance.read(source.shape)
    except ReadError as error:
        raise UsageError(f"The guidance for {name} cannot be used. {error}") from error
