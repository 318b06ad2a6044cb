"""Label images whose values are classes, with a file that names them: VOC's, and Roboflow's."""

import csv
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.core.segmentation import checked_class
from coseg.outlines.instances import split_instances
from coseg.reading.annotations.base import DataSet, Page, Sheet, read_text, reading, whole_number
from coseg.reading.masks import labels_from
from coseg.reading.sources import Source, find_images

VOC_NAMES, ROBOFLOW_NAMES = "labelmap.txt", "_classes.csv"
_VOID = (0xE0E0C0, 255)


def read_voc(folder: Path) -> DataSet:
    listing, classes = folder / VOC_NAMES, folder / "SegmentationClass"
    names = {}
    with reading(listing, "lines of NAME:R,G,B"):
        for line in read_text(listing).splitlines():
            if line.strip() and not line.lstrip().startswith("#"):
                name, colour, *_ = line.split(":")
                red, green, blue = map(whole_number, colour.split(","))
                names[red << 16 | green << 8 | blue] = checked_class(name, listing)
    files = find_images(classes) if classes.is_dir() else []
    objects = {file: folder / "SegmentationObject" / file.relative_to(classes) for file in files}
    return _data_set(listing, classes, names, objects, "RGB")


def read_roboflow(folder: Path) -> DataSet:
    listing = folder / ROBOFLOW_NAMES
    with reading(listing, "rows of a pixel value and a class"):
        lines = [line for line in read_text(listing).splitlines() if line.strip(" ,;\t")]
        separator = max(",;\t", key="".join(lines[:1]).count)
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        rows = rows if rows and rows[0][0].strip().isdecimal() else rows[1:]
        names = {whole_number(value): checked_class(name, listing) for value, name, *_ in rows}
        names[0] = "background"
    files = [file for file in find_images(folder) if file.stem.endswith("_mask")]
    return _data_set(listing, folder, names, dict.fromkeys(files), "index")


def _data_set(
    listing: Path, root: Path, names: Mapping[int, str], files: Mapping[Path, Path | None], by: str
) -> DataSet:
    """`files` has the image of the instances for each image of the classes, if there is one."""
    names = {value: "" if name.lower() == "background" else name for value, name in names.items()}
    pages = []
    for file, objects in files.items():
        with reading(file, "a label image"):
            shape = Source(file.name, file).shape
        draw = partial(_draw, file, objects if objects and objects.is_file() else None, names, by)
        pages.append(
            Page([file.relative_to(root).with_suffix("").as_posix()], str(file), draw, shape)
        )
    inputs = [listing, *files, *filter(None, files.values())]
    return DataSet(listing.parent, [*filter(None, names.values())], pages, inputs)


def _draw(
    file: Path, objects: Path | None, names: Mapping[int, str], by: str, sheet: Sheet
) -> None:
    values, numbers = _values(file, by), None
    if objects:
        with Source(objects.name, objects).open() as image:
            numbers = np.unique(np.append(labels_from(image), 0), return_inverse=True)[1][:-1]
        numbers = numbers.reshape(values.shape)
    found = []
    for value in np.unique(values).tolist():
        if value not in names and value not in (0, *_VOID):
            shown = f"colour #{value:06x}" if by == "RGB" else f"value {value}"
            raise UsageError(f"{file} holds the {shown}, which its list of classes does not name.")
        if names.get(value):
            found += [(each, names[value]) for each in split_instances(values == value, numbers)]
    for each, label in sorted(found, key=lambda pair: pair[0].id):
        sheet.add(label, each.crop, each.box[:2])


def _values(file: Path, by: str) -> Array:
    with Source(file.name, file).open() as image:
        if by == "RGB":
            return np.asarray(image.convert("RGB")) @ np.array([1 << 16, 1 << 8, 1], np.int32)
        return np.atleast_3d(np.asarray(image))[..., 0]
