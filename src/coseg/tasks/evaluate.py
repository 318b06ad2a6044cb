"""`coseg.evaluate`: masks, classes and instances against the truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from coseg.core import metrics
from coseg.core.arrays import Mask, Shape
from coseg.core.errors import UsageError
from coseg.core.instance_metrics import Matches, average_precisions, f1
from coseg.core.segmentation import DEFAULT_LABEL, Instance, union_of
from coseg.core.workers import parallel_map
from coseg.outlines.instances import split_instances
from coseg.reading.annotations.base import Page
from coseg.reading.annotations.find import drawn, match_pages, read_data_sets
from coseg.reading.images import opened
from coseg.reading.masks import labels_from, truth_from
from coseg.reading.sources import PathLike, Source, collect, folded, refuse_shared_names
from coseg.workspace.ledger import Ledger
from coseg.workspace.masks import MaskStore
from coseg.workspace.state import read_state


@dataclass(frozen=True)
class ImageScore:
    """Measures are in per cent."""

    image: str
    j: float
    accuracy: float
    boundary_f: float
    present: bool
    """Whether the true mask holds an object."""


@dataclass(frozen=True)
class ClassScore:
    """Measures are in per cent."""

    name: str
    j: float
    """The mean over the images that truly hold the class."""
    ap: float
    """COCO's mask AP, with no limit on the instances of a picture."""
    ap50: float
    f1: float
    """Of the instances, matched at an overlap of one half."""
    found: int
    wanted: int


@dataclass(frozen=True)
class Evaluation:
    """Means in per cent over the images that hold the object, or None if there are none."""

    images: list[ImageScore]
    j: float | None
    accuracy: float | None
    boundary_f: float | None
    absent_recall: float | None
    """The share of the images without the object that got an empty mask."""
    classes: list[ClassScore] = field(default_factory=list)
    """Those that the truth holds. Where either side names none, all instances are one class."""
    ap: float | None = None
    """The mean over those."""


@dataclass(frozen=True)
class _Side:
    """One picture's prediction, or its truth."""

    place: str
    shape: Shape
    instances: Sequence[Instance]
    counted: Mask | None = None
    """The pixels that count, unless all do."""


_Read = Callable[[], _Side]
_ByClass = Mapping[str, tuple[float | None, Matches]]


def evaluate(predicted: PathLike, truth: PathLike) -> Evaluation:
    """Compare two mask files, or two folders of masks or label images paired by name.

    A folder that holds `masks/`, such as a run's output, stands for that subfolder, with its
    `instances/`. The truth may also be a COCO file, or a YOLO, labelme or VOC folder.
    """
    predicted, truth = Path(predicted), Path(truth)
    found, is_named = _folder(predicted)
    if not (truth / "masks").is_dir() and (data_sets := read_data_sets(truth)):
        pages = [page for each in data_sets for page in each.pages]
        matched = match_pages(pages, [*found])
        paired = {id(page) for page in matched.values()}
        missing = [page.names[0] for page in pages if id(page) not in paired]
        pairs: list[tuple[str, _Read, _Read]] = [
            (s.name, found[s], partial(_annotated, p, s)) for s, p in matched.items()
        ]
        names = [name for each in data_sets for name in each.classes]
    else:
        wanted, names_classes = _folder(truth)
        by_stem = {folded(source.stem): read for source, read in found.items()}
        if predicted.is_file() and truth.is_file():
            by_stem = dict(zip((folded(source.stem) for source in wanted), found.values()))
        missing = [source.name for source in wanted if folded(source.stem) not in by_stem]
        pairs = [(s.name, by_stem[folded(s.stem)], wanted[s]) for s in wanted if not missing]
        names, is_named = [], is_named and names_classes
    if missing:
        raise UsageError(
            f"{predicted} has no mask for {missing[0]}"
            + (f", nor for {len(missing) - 1} more." if missing[1:] else ".")
        )
    with parallel_map() as map_:
        scored = list(map_(lambda pair: _score(pair[0], pair[1](), pair[2](), is_named), pairs))
    images, classes = [image for image, _ in scored], _classes([each for _, each in scored], names)

    def mean(measure: str, present: bool = True) -> float | None:
        values = [getattr(image, measure) for image in images if image.present == present]
        return fmean(values) if values else None

    means = mean("j"), mean("accuracy"), mean("boundary_f"), mean("j", False)
    return Evaluation(images, *means, classes, fmean(c.ap for c in classes) if classes else None)


def _folder(path: Path) -> tuple[dict[Source, _Read], bool]:
    """A reader for each mask, and whether they know classes."""
    has_masks = (path / "masks").is_dir()
    sources = collect(path / "masks" if has_masks else path).sources
    refuse_shared_names(sources, lambda source: source.stem)
    if not has_masks:
        return {source: partial(_from_files, source, None) for source in sources}, False
    store, state = MaskStore(ledger := Ledger(path)), read_state(ledger)
    entries = {entry["file"]: entry for entry in store.entries().values()}

    def read(source: Source) -> _Side:
        numbers = path / "instances" / f"{source.stem}.png"
        side = _from_files(source, numbers if numbers.is_file() else None)
        if not (entry := entries.get(f"masks/{source.name}")):
            return side
        found = store.fitted(entry, union_of(side.instances, side.shape)).labelled(state.label)
        return _Side(side.place, side.shape, found.instances)

    return {source: partial(read, source) for source in sources}, bool(state.classes)


def _from_files(source: Source, numbers: Path | None) -> _Side:
    with source.open() as image:
        labels, counted = truth_from(image)
    mask = labels > 0
    if numbers:
        with opened(numbers) as image:
            labels = labels_from(image)
    is_numbered = labels.shape == mask.shape and labels.max() > 1
    instances = split_instances(mask, labels if is_numbered else None)
    return _Side(source.label, mask.shape, instances, None if counted.all() else counted)


def _annotated(page: Page, mask: Source) -> _Side:
    sheet = drawn(page, mask.shape, mask.label)
    if sheet.boxes:
        raise UsageError(f"{page.place} has boxes without outlines, and masks are what is scored.")
    return _Side(page.place, sheet.shape, sheet.instances)


def _score(name: str, found: _Side, wanted: _Side, is_named: bool) -> tuple[ImageScore, _ByClass]:
    if found.shape != wanted.shape:
        raise UsageError(
            f"{found.place} is {found.shape[1]}x{found.shape[0]} but {wanted.place} is "
            f"{wanted.shape[1]}x{wanted.shape[0]}. Masks are compared at one size."
        )
    shape, sides = found.shape, (found.instances, wanted.instances)
    counted = ... if wanted.counted is None else wanted.counted
    mask, truth = (union_of(side, shape) for side in sides)
    if wanted.counted is not None:
        np.copyto(truth, mask, where=~wanted.counted)
    image = ImageScore(
        name,
        j=100 * metrics.jaccard(mask[counted], truth[counted]),
        accuracy=100 * metrics.pixel_accuracy(mask[counted], truth[counted]),
        boundary_f=100 * metrics.boundary_f(mask, truth),
        present=bool(truth[counted].any()),
    )
    by_class = {}
    for label in {e.label for side in sides for e in side} if is_named else {DEFAULT_LABEL}:
        own, true = ([e for e in side if e.label == label or not is_named] for side in sides)
        overlap = metrics.jaccard(union_of(own, shape)[counted], union_of(true, shape)[counted])
        by_class[label] = overlap if true else None, Matches.of(own, true)
    return image, by_class


def _classes(scored: Sequence[_ByClass], order: Sequence[str]) -> list[ClassScore]:
    classes = []
    for name in dict.fromkeys([*order, *sorted({name for each in scored for name in each})]):
        rows = [each[name] for each in scored if name in each]
        if overlaps := [overlap for overlap, _ in rows if overlap is not None]:
            matches = [each for _, each in rows]
            precisions = average_precisions(matches)
            shares = fmean(overlaps), precisions.mean(), precisions[0], f1(matches)
            j, ap, ap50, matched = (100 * float(share) for share in shares)
            counts = sum(len(m.hits) for m in matches), sum(m.wanted for m in matches)
            classes.append(ClassScore(name, j, ap, ap50, matched, *counts))
    return classes
