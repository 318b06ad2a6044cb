"""`coseg.cosegment`: the main job."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.exports.options import ExportOptions
from coseg.reading.guidance import Boxes, PerImage
from coseg.reading.sources import ImageLike, PathLike
from coseg.tasks.configure import segment_method
from coseg.tasks.job import Job
from coseg.tasks.objects import saved_object
from coseg.tasks.result import Result
from coseg.workspace.object_file import StoredObject


def cosegment(
    images: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    object: PathLike | StoredObject | None = None,
    pick: int | None = None,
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
    progress: bool = False,
) -> Result:
    """Cut out what a group of images has in common.

    images: files, folders (searched recursively), RGB arrays or PIL images.
    output: a folder for the masks, the report and the object. A second run resumes there.
    examples, strokes: a folder of files named like their images, or a mapping from an image's
        name or index to a path, an array or a PIL image. Strokes hold 1 (object) and 2 (not).
    box: "NAME:X0,Y0,X1,Y1", a list of those, or a mapping from name or index to (x0, y0, x1, y1).
    object: an object.npz, or `result.object`, to apply without learning.
    pick: the number of a runner-up. The default object is 1.
    method: "auto", or "histogram" for the energy of Rother et al. 2006 alone, which takes
        `features`, `solver`, `divergence` and `background_penalty`.
    quality: the trade between speed and accuracy.
    model, device: a DINOv2 folder in place of the download, and an ONNX Runtime provider.
    export, export_options: formats to write below `output`.
    scheduler: a Dask scheduler's address, or any `concurrent.futures` executor, to cut on.
    """
    job = Job(
        images,
        output,
        examples=examples,
        strokes=strokes,
        boxes=box,
        other_inputs=[object],
        progress=progress,
    )
    given = saved_object(object, {"auto": "auto", "histogram": "histogram"}, method)
    if given is None:
        job.refuse_lone_image()
    check_choice("quality", quality, choices.Quality)
    job.plan_exports(export, export_options)
    chosen = segment_method(
        method or (given.header["method"] if given else "auto"),
        given,
        job.progress,
        features=features,
        quality=quality,
        model=model,
        device=device,
        solver=solver,
        divergence=divergence,
        background_penalty=background_penalty,
    )
    return Result(*job.run(chosen, given, pick, scheduler=scheduler))
