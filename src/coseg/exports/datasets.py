"""Data set formats, in which separate copies of the object are separate instances."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from coseg.core.errors import ReadError
from coseg.core.files import encode_json
from coseg.core.segmentation import Segmentation
from coseg.exports.base import Format, ReadOriginal
from coseg.exports.outlines import ring, run_lengths
from coseg.reading.masks import encode_mask
from coseg.reading.originals import upright_copy, upright_name
from coseg.reading.sources import Source

_MOST_IN_VOC = 254


class Coco(Format):
    shared_names = ("annotations.json",)

    def note(self, source: Source, found: Segmentation) -> Any:
        height, width = found.shape
        annotations = []
        for instance in found.instances:
            left, top, right, bottom = instance.box
            segmentation: Any = (
                [ring(instance, outset=0.5).ravel().tolist()]
                if self.options.polygons
                else {"size": [height, width], "counts": run_lengths(instance)}
            )
            box = [left, top, right - left, bottom - top]
            measures = {"area": instance.area, "bbox": box, "score": instance.confidence}
            annotations.append({"segmentation": segmentation, **measures})
        name = upright_name(source) if self.has_copies else source.name
        return {"file_name": name, "width": width, "height": height}, annotations

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        images: list[Any] = []
        annotations: list[Any] = []
        for number, (image, found) in enumerate(notes, 1):
            images.append({"id": number, **image})
            for annotation in found:
                links = {"id": len(annotations) + 1, "image_id": number, "category_id": 1}
                annotations.append({**links, "iscrowd": 0, **annotation})
        content = {
            "info": {"description": "Model-labelled masks from coseg"},
            "licenses": [],
            "categories": [{"id": 1, "name": self.options.label, "supercategory": ""}],
            "images": images,
            "annotations": annotations,
        }
        return [json.dumps(content).encode()]


class Yolo(Format):
    """Trainers find the labels from the images' paths, so the images come along."""

    shared_names = ("data.yaml",)

    def names(self, source: Source) -> list[str]:
        # They swap the last "images" of a path for "labels", so no subfolder may have that name.
        *folders, name = upright_name(source).split("/")
        path = PurePosixPath(*(f"{each}_" if each == "images" else each for each in folders), name)
        return [f"labels/{path.with_suffix('.txt')}", f"images/{path}"]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        rows = []
        for instance in found.instances:
            # Readers fill the pixels on the ring too, and some truncate where others round.
            points = (ring(instance, outset=0) + 0.25) / found.shape[::-1]
            rows.append("0 " + " ".join(f"{value:.6f}" for value in points.ravel()) + "\n")
        return ["".join(rows).encode(), upright_copy(source)]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        label = json.dumps(self.options.label, ensure_ascii=False)
        return [f"train: images\nval: images\nnames:\n  0: {label}\n".encode()]


class Voc(Format):
    shared_names = ("ImageSets/Segmentation/default.txt", "labelmap.txt")

    def names(self, source: Source) -> list[str]:
        return [f"Segmentation{kind}/{source.stem}.png" for kind in ("Class", "Object")]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        if len(found.instances) > _MOST_IN_VOC:
            raise ReadError(
                f"It has {len(found.instances)} instances, and VOC holds {_MOST_IN_VOC}."
            )
        numbers = np.zeros(found.shape, np.uint8)
        for number, instance in enumerate(found.instances, 1):
            numbers[instance.window][instance.crop] = number
        return [_palette_png(found.mask.view(np.uint8)), _palette_png(numbers)]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        stems = "".join(f"{source.stem}\n" for source in notes)
        labels = f"background:0,0,0::\n{self.options.label}:128,0,0::\n"
        return [stems.encode(errors="surrogateescape"), labels.encode()]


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


def _palette_png(indices: np.ndarray) -> bytes:
    # The index's bits go in turn to red, green and blue, from their top bits down.
    numbers = np.arange(256)[:, None]
    palette = sum((numbers >> (3 * step + np.arange(3)) & 1) << (7 - step) for step in range(3))
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(palette).tolist())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
