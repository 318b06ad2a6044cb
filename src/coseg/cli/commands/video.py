"""Commands on a clip."""

from typing import Annotated

from typer import Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.core import choices
from coseg.exports.options import ExportOptions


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
    show.summarise(coseg.track(**opt.given(locals()), progress=True), output, "frames")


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
    show.summarise(coseg.summarize(**opt.given(locals()), progress=True), output, "key frames")
