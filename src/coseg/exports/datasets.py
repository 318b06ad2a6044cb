"""Data set formats, in which separate copies of the object are separate instances."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from coseg.core.errors import ReadError
from coseg.core.files import encode_json
from coseg.core.segmentation import Instance, Segmentation
from coseg.exports.base import Format, ReadOriginal, origin_of
from coseg.exports.options import ExportOptions
from coseg.exports.outlines import ring, run_lengths
from coseg.exports.split import Member, validation_set
from coseg.reading.images import SUFFIXES, stored_orientation
from coseg.reading.masks import encode_mask
from coseg.reading.originals import upright_copy, upright_name
from coseg.reading.sources import Source

_MOST_IN_VOC = 254


@dataclass(frozen=True)
class _Note:
    source: Source
    found: Segmentation
    member: Member | None


class _DataSet(Format):
    """A format whose pictures can be divided into training and validation."""

    default_split = 0.0

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        self._sources = sources
        self._share = self.default_split if options.split is None else options.split

    def note(self, source: Source, found: Segmentation) -> Any:
        member = Member.of(source, found, self.options.seed) if self._share else None
        return _Note(source, Segmentation(found.shape, found.instances, found.score), member)

    def _sides(self, notes: Sequence[_Note]) -> list[list[_Note]]:
        """Training, then validation."""
        held = validation_set([note.member for note in notes if note.member], self._share)
        return [[n for n in notes if (n.source.name in held) == side] for side in (False, True)]


class Coco(_DataSet):
    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        self.shared_names = ("annotations.json", *(("train.json", "val.json") * bool(self._share)))

    @cached_property
    def _needs_copies(self) -> bool:
        """Trainers differ on EXIF orientation, and none reads a video."""
        return not self.has_copies and any(map(_is_turned_or_frame, self._sources))

    def names(self, source: Source) -> list[str]:
        return [f"images/{upright_name(source)}"] if self._needs_copies else []

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        return [upright_copy(source)]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        images, annotations, ids = {}, {}, count(1)
        for number, note in enumerate(notes, 1):
            source, (height, width) = note.source, note.found.shape
            name = upright_name(source) if self.has_copies or self._needs_copies else source.name
            images[source] = {"id": number, "file_name": name, "width": width, "height": height}
            if self.is_track and source.moment:
                images[source] |= {"frame_id": source.moment.frame, "time": source.moment.time}
            annotations[source] = [
                {"id": next(ids), "image_id": number, **self._annotation(each)}
                for each in note.found.instances
            ]

        def encoded(part: Sequence[_Note]) -> bytes:
            content = {
                "info": {"description": "Model-labelled by coseg, except where source is given"},
                "licenses": [],
                "categories": [
                    {"id": number + 1, "name": name, "supercategory": ""}
                    for name, number in self.classes.items()
                ],
                "images": [images[note.source] for note in part],
                "annotations": [each for note in part for each in annotations[note.source]],
            }
            return json.dumps(content).encode()

        return [encoded(part) for part in [notes, *(self._sides(notes) if self._share else ())]]

    def _annotation(self, instance: Instance) -> dict[str, Any]:
        left, top, right, bottom = instance.box
        return {
            "category_id": self.classes[instance.label] + 1,
            "iscrowd": 0,
            "segmentation": [ring(instance, outset=0.5).ravel().tolist()]
            if self.options.polygons
            else {"size": list(instance.shape), "counts": run_lengths(instance)},
            "area": instance.area,
            "bbox": [left, top, right - left, bottom - top],
            "score": instance.confidence,
            "source": origin_of(instance),
            **({"track_id": instance.id} if self.is_track else {}),
        }


class Yolo(_DataSet):
    """Trainers find the labels from the images' paths, so the images come along."""

    shared_names = ("data.yaml", "train.txt", "val.txt", "given.txt")
    default_split = 0.2

    def names(self, source: Source) -> list[str]:
        # They swap the last "images" of a path for "labels", so no subfolder may have that name.
        *folders, name = upright_name(source).split("/")
        path = PurePosixPath(*(f"{each}_" if each == "images" else each for each in folders), name)
        return [f"labels/{path.with_suffix('.txt')}", f"images/{path}"]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        rows = []
        for instance in found.instances:
            if self.options.boxes:
                start, stop = np.reshape(instance.box, (2, 2))
                points = np.array([(start + stop) / 2, stop - start])
            else:
                # Readers fill the pixels on the ring too, and some truncate where others round.
                points = ring(instance, outset=0) + 0.25
            values = " ".join(f"{value:.6f}" for value in (points / found.shape[::-1]).ravel())
            rows.append(f"{self.classes[instance.label]} {values}\n")
        return ["".join(rows).encode(), upright_copy(source)]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        training, validation = self._sides(notes)
        names = (f"  {n}: {json.dumps(c, ensure_ascii=False)}\n" for c, n in self.classes.items())
        # Trainers need something to validate on, even where nothing can be held out.
        sides = f"train: train.txt\nval: {'val' if validation else 'train'}.txt\n"
        lists = (
            _lines(f"./{self.names(note.source)[1]}" for note in part)
            for part in (training, validation, _given(notes))
        )
        return [f"{sides}names:\n{''.join(names)}".encode(), *lists]


class Voc(_DataSet):
    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        lists = ("default", *(("train", "val") * bool(self._share)))
        self.shared_names = (
            *("labelmap.txt", "given.txt"),
            *(f"ImageSets/Segmentation/{name}.txt" for name in lists),
        )

    def names(self, source: Source) -> list[str]:
        return [f"Segmentation{kind}/{source.stem}.png" for kind in ("Class", "Object")]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        for what, members in (("instances", found.instances), ("classes", self.classes)):
            if len(members) > _MOST_IN_VOC:
                raise ReadError(f"It has {len(members)} {what}, and VOC holds {_MOST_IN_VOC}.")
        if (
            self.is_track
            and (last := max((i.id for i in found.instances), default=0)) > _MOST_IN_VOC
        ):
            raise ReadError(f"It has object number {last}, and VOC's end at {_MOST_IN_VOC}.")
        classes, numbers = np.zeros((2, *found.shape), np.uint8)
        for number, each in sorted(enumerate(found.instances, 1), key=lambda pair: -pair[1].area):
            numbers[each.window][each.crop] = each.id if self.is_track else number
            classes[each.window][each.crop] = self.classes[each.label] + 1
        return [_palette_png(classes), _palette_png(numbers)]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        # A colon separates the fields.
        names = ["background", *(name.replace(":", "_") for name in self.classes)]
        labels = _lines(f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(names, _palette()))
        parts = [_given(notes), notes, *(self._sides(notes) if self._share else ())]
        return [labels, *(_lines(note.source.stem for note in part) for part in parts)]


class Labelme(Format):
    def names(self, source: Source) -> list[str]:
        return [f"{source.stem}.json", upright_name(source)]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        shapes = []
        for instance in found.instances:
            rows, columns = instance.window
            shapes.append(
                {
                    "label": instance.label,
                    "points": [[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]],
                    "group_id": instance.id,
                    "shape_type": "mask",
                    "flags": {},
                    "description": origin_of(instance),
                    "mask": base64.b64encode(encode_mask(instance.crop)).decode(),
                }
            )
        content: dict[str, Any] = {
            "version": "5.4.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": PurePosixPath(upright_name(source)).name,
            "imageData": None,
            "imageHeight": found.shape[0],
            "imageWidth": found.shape[1],
        }
        return [encode_json(content), upright_copy(source)]


def _given(notes: Sequence[_Note]) -> list[_Note]:
    return [note for note in notes if any(each.given for each in note.found.instances)]


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def _is_turned_or_frame(source: Source) -> bool:
    with suppress(ReadError):
        if source.moment and not (source.path and source.path.suffix.lower() in SUFFIXES):
            return True
        with source.open() as image:
            return stored_orientation(image).tag != 1
    return False


def _palette() -> np.ndarray:
    # The index's bits go in turn to red, green and blue, from their top bits down.
    numbers = np.arange(256)[:, None]
    return np.sum([(numbers >> (3 * n + np.arange(3)) & 1) << (7 - n) for n in range(3)], axis=0)


def _palette_png(indices: np.ndarray) -> bytes:
    image = Image.fromarray(indices)
    image.putpalette(_palette().ravel().tolist())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
