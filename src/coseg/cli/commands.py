"""The commands: parse, call the library, show."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.core import choices
from coseg.exports.options import ExportOptions

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

command = partial(app.command, cls=opt.OnceEach)


def _version(asked: bool) -> None:
    if asked:
        show.say(f"coseg {coseg.__version__}")
        raise Exit


@app.callback()
def _coseg(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Cut out what your pictures have in common."""


@command(epilog="Example: coseg demo -o out")
def demo(
    output: opt.Output,
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
) -> None:
    """Run the main job on a small synthetic sample."""
    sample = Path(coseg.__file__).parent / "sample"
    result = coseg.cosegment(
        sample,
        output=output,
        model=model,
        device=device,
        export="cutout",
        overwrite=overwrite,
        progress=True,
    )
    show.summarise(result, output)


@command(epilog="Example: coseg segment photos/ -o out --export cutout")
@opt.with_export_options
def segment(
    inputs: opt.Inputs,
    output: opt.Output,
    method: Annotated[
        choices.SegmentMethod | None,
        Option(help="histogram is the 2006 energy alone, and needs no model. Default: auto."),
    ] = None,
    examples: opt.Examples = None,
    strokes: opt.Strokes = None,
    box: opt.Boxes = None,
    point: opt.Points = None,
    object: opt.Object = None,
    pick: opt.Pick = None,
    each: Annotated[
        bool, Option("--each", help="Take what stands out in each picture by itself.")
    ] = False,
    by_folder: Annotated[
        bool, Option("--by-folder", help="Each subfolder is a group, and its name is the class.")
    ] = False,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    scheduler: opt.Scheduler = None,
    features: opt.Features = None,
    solver: opt.Solver = None,
    divergence: opt.Divergence = None,
    background_penalty: opt.Penalty = None,
    overwrite: opt.Overwrite = False,
    export: opt.Export = None,
    export_options: ExportOptions | None = None,
) -> None:
    """Write a mask of the common object for every picture."""
    keywords = _given(locals(), "inputs")
    show.summarise(coseg.cosegment(inputs, **keywords, progress=True), output)


@command(epilog="Example: coseg edit photos/ -o out")
def edit(
    inputs: opt.Inputs,
    output: opt.Output,
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    examples: opt.Examples = None,
    strokes: opt.Strokes = None,
    box: opt.Boxes = None,
    point: opt.Points = None,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
) -> None:
    """Correct one picture in the browser, and watch the others follow. Ctrl-C ends it."""
    keywords = _given(locals(), "inputs", "port", "browser")
    from coseg.editor.server import serve
    from coseg.editor.session import Session

    serve(Session(inputs, **keywords, progress=True), port, browser, show.say)


@command(epilog="Example: coseg align photos/ -o out --keypoints points.csv")
@opt.with_export_options
def align(
    inputs: opt.Inputs,
    output: opt.Output,
    keypoints: Annotated[
        Path | None, Option(metavar="CSV", help="Columns: image, x, y and, if known, scale, angle.")
    ] = None,
    method: Annotated[
        choices.AlignMethod | None,
        Option(help="entropy is the 2008 method, and needs key points. Default: auto."),
    ] = None,
    object: opt.Object = None,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
    export: opt.Export = None,
    export_options: ExportOptions | None = None,
) -> None:
    """Bring the common object into one pose, and write crops, transforms and masks."""
    keywords = _given(locals(), "inputs")
    result = coseg.congeal(inputs, **keywords, progress=True)
    for name, aligned in zip(result.names, result.aligned):
        if not aligned and name not in result.failures:
            show.say(f"Not aligned: {name}")
    show.summarise(result, output)


@command(epilog="Example: coseg track clip.mp4 -o out --box 0:80,40,300,420 --export frames")
@opt.with_export_options
def track(
    video: opt.Clip,
    output: opt.Output,
    method: Annotated[
        choices.SegmentMethod | None,
        Option(help="histogram is the 2006 tracker. Default: auto."),
    ] = None,
    examples: opt.Examples = None,
    strokes: opt.Strokes = None,
    box: opt.Boxes = None,
    point: opt.Points = None,
    object: opt.Object = None,
    pick: opt.Pick = None,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
    export: opt.Export = None,
    export_options: ExportOptions | None = None,
) -> None:
    """Follow an object through a clip. A video's frames are named by their numbers, from 0."""
    show.summarise(coseg.track(**_given(locals()), progress=True), output, "frames")


@command(epilog="Example: coseg summarize clip.mp4 -o out")
def summarize(
    video: opt.Clip,
    output: opt.Output,
    count: Annotated[int, Option(metavar="N", help="How many key frames.")] = 8,
    pick: opt.Pick = None,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
) -> None:
    """Lay out what a clip's key frames have in common as one picture, summary.png."""
    show.summarise(coseg.summarize(**_given(locals()), progress=True), output, "key frames")


@command(epilog="Example: coseg index photos/ -o photos.index")
def index(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The pictures, searched recursively.")],
    output: Annotated[Path, Option("--output", "-o", metavar="INDEX", help="The index's folder.")],
    model: opt.Model = None,
    device: opt.Device = "cpu",
    scheduler: opt.Scheduler = None,
) -> None:
    """Make a collection searchable, or bring its index up to date."""
    built = coseg.Index.build(**_given(locals()), progress=True)
    changes = built.changes
    show.say(f"{len(built)} pictures: {changes.added} new or changed, {changes.removed} removed.")
    if changes.repaired:
        show.say(f"The index was damaged. {changes.repaired} pictures were described again.")
    show.end_with(changes.failures)


@command(epilog="Example: coseg search photos.index cat.jpg --box cat.jpg:10,20,300,400 -o hits")
def search(
    index: Annotated[Path, Argument(metavar="INDEX", help="A folder made by coseg index.")],
    queries: Annotated[list[Path] | None, Argument(metavar="QUERY...", help="Pictures.")] = None,
    top: Annotated[int, Option(metavar="K", help="Results for each query.")] = 10,
    as_json: opt.Json = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="A folder for search.html.")
    ] = None,
    examples: opt.Examples = None,
    strokes: opt.Strokes = None,
    box: opt.Boxes = None,
    point: opt.Points = None,
    object: opt.Object = None,
    pick: opt.Pick = None,
    model: opt.Model = None,
    device: opt.Device = "cpu",
) -> None:
    """List the pictures that hold the same object as a query, best first."""
    keywords = _given(locals(), "index", "queries", "as_json", "model", "device")
    answers = coseg.Index(index, model=model, device=device).search_each(queries or [], **keywords)
    show.list_hits(answers, as_json)
    if output:
        show.say(f"Open {output / 'search.html'}", error=True)


@command(epilog="Example: coseg export out coco cutout --crop")
@opt.with_export_options
def export(
    output: Annotated[Path, Argument(metavar="OUT", help="The folder of a finished run.")],
    names: Annotated[list[str], Argument(metavar="NAME...", help=f"Any of {opt.FORMAT_LIST}.")],
    images: Annotated[
        Path | None, Option(metavar="DIR", help="The pictures or the video, if they have moved.")
    ] = None,
    export_options: ExportOptions | None = None,
) -> None:
    """Add formats to a finished run."""
    failures = coseg.export(output, names, export_options, images=images, progress=True)
    for name in names:
        show.say(f"Wrote {output / 'exports' / name}")
    show.end_with(failures)


@command(epilog="Example: coseg distance a.jpg b.jpg --features texton")
def distance(
    a: Path,
    b: Path,
    part: Annotated[choices.Part, Option(help="Compare what they share, or the rest.")] = "subject",
    features: opt.Features = None,
    solver: opt.Solver = None,
    divergence: opt.Divergence = None,
    background_penalty: opt.Penalty = None,
    model: opt.Model = None,
    device: opt.Device = "cpu",
) -> None:
    """Print how unlike two pictures are in what they share. Identical ones give 0."""
    show.say(f"{coseg.distance(**_given(locals())):.6f}")


@command(epilog="Example: coseg evaluate out truth/")
def evaluate(
    predicted: Annotated[Path, Argument(help="A run's folder, a folder of masks, or one mask.")],
    truth: Annotated[
        Path, Argument(help="True masks with the same names, a COCO file, or a data set.")
    ],
    each: Annotated[bool, Option("--each", help="Add a row for every image.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Score masks against the truth: J, pixel accuracy, boundary F, and AP for instances."""
    evaluation = coseg.evaluate(predicted, truth)
    if as_json:
        show.say(json.dumps(asdict(evaluation), indent=1))
    else:
        show.tabulate(evaluation, each)


def _given(arguments: dict[str, Any], *but: str) -> dict[str, Any]:
    """Options are the library's keywords. Those left out keep the library's defaults."""
    return {
        name: choices.Repeated(value) if name in ("examples", "strokes") else value
        for name, value in arguments.items()
        if value is not None and name not in but
    }
