"""`coseg.cosegment`, the main job, and `coseg.learn`, its first half."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor

from coseg.core import choices
from coseg.core.errors import UnreadableWarning
from coseg.core.segmentation import DEFAULT_LABEL
from coseg.exports.options import ExportOptions
from coseg.reading.classes import NamedGuidance
from coseg.reading.guidance import Boxes, PerImage, Points
from coseg.reading.sources import ImageLike, PathLike, collect, named_paths
from coseg.tasks.choosing import plan
from coseg.tasks.learning import keeping_picks, obtain_object
from coseg.tasks.model import Model
from coseg.tasks.recipe import Recipe
from coseg.tasks.result import Result
from coseg.tasks.run import Run


def cosegment(
    images: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
    object: PathLike | Model | None = None,
    pick: int | None = None,
    each: bool = False,
    by_folder: bool = False,
    method: choices.SegmentMethod | None = None,
    features: choices.Features | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    solver: choices.Solver | None = None,
    divergence: choices.Divergence | None = None,
    background_penalty: float | None = None,
    export: str | Sequence[str] = (),
    export_options: ExportOptions | None = None,
    scheduler: str | Executor | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """Cut out what a group of images has in common.

    images: files, folders (searched recursively), RGB arrays or PIL images.
    output: a folder for the masks, the report and the object. A later run adds to it.
    examples, strokes: a folder of files named like their images, or a mapping from an image's
        name or index to a path, an array or a PIL image. Strokes hold 1 (object) and 2 (not).
    box: "NAME:X0,Y0,X1,Y1", a list of those, or a mapping from name or index to (x0, y0, x1, y1).
    point: "NAME:X,Y" or "NAME:X,Y,off", a list of those, or a mapping to (x, y) or (x, y, False).
        Any folder or name may have "CLASS=" before it, and a list may hold several folders.
        `examples` may also be a COCO file, or a YOLO, labelme or VOC folder.
    object: a `Model` or its file, to apply without learning.
    pick: the number of one of the objects that the group has in common.
    each: take each picture by itself, as is done with a single one.
    by_folder: each subfolder is a group of its own, and its name is the class.
    method: "auto", or "histogram" for the energy of Rother et al. 2006 alone, which takes
        `features`, `solver`, `divergence` and `background_penalty`.
    quality: the trade between speed and accuracy.
    model, device: a DINOv2 folder in place of the download, and an ONNX Runtime provider.
    export, export_options: formats to write below `output`.
    scheduler: a Dask scheduler's address, or any `concurrent.futures` executor, to cut on.
    overwrite: replace another run that is in `output`.
    """
    guidance = NamedGuidance(examples, strokes, box, point)
    collection = collect(images, skip=[*guidance.skipped, *named_paths(object)])
    guidance.sort(collection.sources)
    run = Run(
        "segment",
        collection,
        output,
        other_inputs=[*guidance.files, *named_paths(object)],
        export=export,
        export_options=export_options,
        overwrite=overwrite,
        progress=progress,
    )
    name, given, classes = plan(run, guidance, method, object, pick, each=each, by_folder=by_folder)
    recipe = Recipe(name, quality, model, device, features, solver, divergence, background_penalty)
    recipe = recipe.applying(given.learned) if given else keeping_picks(recipe, run, pick)
    chosen = recipe.build(run.progress, classes)
    with run.started(scheduler) as map_:
        run.begin(obtain_object(run, chosen, map_, given, pick), recipe, chosen.settings)
        run.cut_each(chosen, map_)
        run.finish(map_)
    return Result(run)


def learn(
    images: ImageLike | Iterable[ImageLike],
    *,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
    pick: int | None = None,
    by_folder: bool = False,
    label: str = DEFAULT_LABEL,
    method: choices.SegmentMethod = "auto",
    features: choices.Features | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Model:
    """Learn what a group of images has in common, without cutting it out or writing a file.

    label: the class name that the model's instances get.
    The other arguments are those of `cosegment`, whose masks are those of the model's `predict`.
    """
    guidance = NamedGuidance(examples, strokes, box, point)
    collection = collect(images, skip=guidance.skipped)
    guidance.sort(collection.sources)
    options = ExportOptions() if label == DEFAULT_LABEL else ExportOptions(label=label)
    run = Run("segment", collection, None, export_options=options, progress=progress)
    name, _, classes = plan(run, guidance, method, None, pick, by_folder=by_folder)
    recipe = Recipe(name, quality, model, device, features)
    chosen = recipe.build(run.progress, classes)
    with run.started() as map_:
        run.begin(obtain_object(run, chosen, map_, pick=pick), recipe, chosen.settings)
    for error in run.sample.errors:
        warnings.warn(str(error), UnreadableWarning, stacklevel=2)
    return run.model
