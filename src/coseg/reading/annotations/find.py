"""Telling which format a path holds, and which picture each of its entries means."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from coseg.core.errors import ReadError, UsageError
from coseg.reading.annotations.base import MOST_CLASSES, DataSet, Page, Sheet, read_json, reading
from coseg.reading.annotations.class_images import (
    ROBOFLOW_NAMES,
    VOC_NAMES,
    read_roboflow,
    read_voc,
)
from coseg.reading.annotations.coco import read_coco
from coseg.reading.annotations.labelme import read_labelme
from coseg.reading.annotations.yolo import class_list, is_label_file, read_yolo
from coseg.reading.names import Names
from coseg.reading.sources import Source, find_files, find_images

_OTHER_FILES = {
    ".zip": "Unpack it first.",
    ".xml": "Export the labels as COCO, YOLO or segmentation masks.",
}


def read_data_sets(path: Path) -> list[DataSet]:
    """There are none if the path is a mask, or a folder of masks."""
    suffix = path.suffix.lower()
    if path.is_file() and suffix in _OTHER_FILES:
        raise UsageError(f"coseg does not read {path} as it is. {_OTHER_FILES[suffix]}")
    if suffix == ".json" and not path.is_dir():
        if not (found := _from_json(path, [path])):
            raise UsageError(
                f"{path} is neither a COCO file, with images, annotations and categories, nor one "
                "of labelme's. In Label Studio, export as COCO or YOLO."
            )
    else:
        folder = path.parent if suffix in (".yaml", ".yml") and path.is_file() else path
        found = _from_folder(folder) if folder.is_dir() else []
    for each in found:
        if len(each.classes) > MOST_CLASSES:
            raise UsageError(
                f"{path} has {len(each.classes)} classes; the limit is {MOST_CLASSES}."
            )
    return found


def _from_folder(folder: Path) -> list[DataSet]:
    if (folder / VOC_NAMES).is_file():
        return [read_voc(folder)]
    if folder.name == "SegmentationClass" and (folder.parent / VOC_NAMES).is_file():
        return [read_voc(folder.parent)]
    files = find_files(folder, {".json", ".txt", ".csv"})
    if listings := [file for file in files if file.name == ROBOFLOW_NAMES]:
        return [read_roboflow(file.parent) for file in listings]
    if found := _from_json(folder, [file for file in files if file.suffix.lower() == ".json"]):
        return found
    if not (labels := [*filter(is_label_file, files)]):
        return []
    # Without class names or a labels folder, text files beside masks are only notes.
    in_labels = [file for file in labels if "labels" in file.absolute().parts[-4:-1]]
    listed = class_list(folder)
    if listed or not find_images(folder) or (in_labels and (folder / "images").is_dir()):
        return [read_yolo(folder, in_labels or labels, listed)]
    return []


def _from_json(path: Path, files: Sequence[Path]) -> list[DataSet]:
    coco, shapes = {}, {}
    for file in files:
        content = read_json(file)
        if isinstance(content, dict) and "shapes" in content:
            shapes[file] = {**content, "imageData": None}
        elif isinstance(content, dict) and "annotations" in content and "images" in content:
            coco[file] = content
    # Our own export has the whole set in one file, and again in two parts.
    whole = [file for file in coco if file.name == "annotations.json"]
    found = [read_coco(file, coco[file]) for file in whole or coco]
    return found + ([read_labelme(path, shapes)] if shapes else [])


def match_pages(pages: Sequence[Page], sources: Sequence[Source]) -> dict[Source, Page]:
    """A page whose name fits with its folders wins over one that fits only without them."""
    names, ranked = Names(sources), dict[Source, tuple[int, Page]]()
    for page in pages:
        if match := _match(page, names):
            source, rank = match
            if source in ranked and ranked[source][0] == rank:
                raise UsageError(
                    f"{ranked[source][1].place} and {page.place} both belong to {source.name}. "
                    "Keep one. Export a data set without augmented copies."
                )
            if source not in ranked or rank < ranked[source][0]:
                ranked[source] = rank, page
    return {source: page for source, (_, page) in ranked.items()}


def _match(page: Page, names: Names) -> tuple[Source, int] | None:
    for name in page.names:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        for dropped in range(len(parts)):
            index = names.guess("/".join(parts[dropped:]), page.place)
            if index is not None and not (dropped and _is_another(names.sources[index], parts)):
                return names.sources[index], dropped
    return None


def _is_another(source: Source, parts: Sequence[str]) -> bool:
    """Whether the name, with its folders, leads to a different picture nearby."""
    for folder in list(source.path.parents)[:4] if source.path else ():
        with suppress(ReadError, OSError, ValueError):
            if (other := folder.joinpath(*parts)).is_file():
                return Source(other.name, other).digest != source.digest
    return False


def drawn(page: Page, shape: tuple[int, ...], name: str) -> Sheet:
    """The page's annotations on the picture with this upright shape and name."""
    if page.shape not in (None, shape) and page.shape:
        cure = "Export the labels without resizing, or use the pictures that came with them."
        if page.shape == shape[::-1]:
            cure = (
                "The labelling tool seems to have ignored its EXIF orientation. Label it upright."
            )
        raise UsageError(
            f"{page.place} is for a picture of {page.shape[1]}x{page.shape[0]}, but {name} is "
            f"{shape[1]}x{shape[0]}. {cure}"
        )
    with reading(page.place, "annotations"):
        page.draw(sheet := Sheet(shape))
    return sheet


def renamed(sheet: Sheet, label: str) -> Sheet:
    instances = [replace(each, label=label) for each in sheet.instances]
    return Sheet(sheet.shape, instances, [(label, box) for _, box in sheet.boxes])
