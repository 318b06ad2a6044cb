"""`coseg.evaluate`: masks against the truth."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from coseg.core import metrics
from coseg.core.errors import UsageError
from coseg.core.workers import parallel_map
from coseg.reading.masks import read_mask, read_truth
from coseg.reading.sources import PathLike, Source, collect, folded, refuse_shared_names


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
class Evaluation:
    """Means in per cent over the images that hold the object, or None if there are none."""

    images: list[ImageScore]
    j: float | None
    accuracy: float | None
    boundary_f: float | None
    absent_recall: float | None
    """The share of the images without the object that got an empty mask."""


def evaluate(predicted: PathLike, truth: PathLike) -> Evaluation:
    """Compare two mask files, or two folders of masks paired by name.

    A folder that holds `masks/`, such as a run's output, stands for that subfolder.
    """
    found, wanted = _masks(Path(predicted)), _masks(Path(truth))
    if Path(predicted).is_file() and Path(truth).is_file():
        found = dict(zip(wanted, found.values()))
    if missing := [source.name for name, source in wanted.items() if name not in found]:
        raise UsageError(
            f"{predicted} has no mask for {missing[0]}"
            + (f", nor for {len(missing) - 1} more." if missing[1:] else ".")
        )
    with parallel_map() as map_:
        images = list(map_(lambda name: _score(found[name], wanted[name]), wanted))

    def mean(measure: str, present: bool = True) -> float | None:
        values = [getattr(image, measure) for image in images if image.present == present]
        return fmean(values) if values else None

    return Evaluation(images, mean("j"), mean("accuracy"), mean("boundary_f"), mean("j", False))


def _masks(path: Path) -> dict[str, Source]:
    sources = collect(path / "masks" if (path / "masks").is_dir() else path).sources
    refuse_shared_names(sources, lambda source: source.stem)
    return {folded(source.stem): source for source in sources}


def _score(found: Source, wanted: Source) -> ImageScore:
    mask, (truth, counted) = read_mask(Path(found.label)), read_truth(Path(wanted.label))
    if mask.shape != truth.shape:
        raise UsageError(
            f"{found.label} is {mask.shape[1]}x{mask.shape[0]} but {wanted.label} is "
            f"{truth.shape[1]}x{truth.shape[0]}. Masks are compared at one size."
        )
    return ImageScore(
        wanted.name,
        j=100 * metrics.jaccard(mask[counted], truth[counted]),
        accuracy=100 * metrics.pixel_accuracy(mask[counted], truth[counted]),
        boundary_f=100 * metrics.boundary_f(mask, truth & counted | mask & ~counted),
        present=bool(truth[counted].any()),
    )
