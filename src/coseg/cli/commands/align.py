"""One pose for a set of pictures."""

from pathlib import Path
from typing import Annotated

from typer import Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.cli.pulse import pulsing
from coseg.core import choices
from coseg.exports.options import ExportOptions


@opt.with_export_options
def align(
    inputs: opt.Inputs,
    output: opt.Output,
    keypoints: Annotated[
        Path | None, Option(metavar="CSV", help="Columns: image, x, y and, if known, scale, angle.")
    ] = None,
    method: Annotated[
        choices.AlignMethod | None,
        Option(
            metavar=opt.one_of(choices.AlignMethod),
            help="entropy is the 2008 method, and needs key points. Default: auto.",
        ),
    ] = None,
    instances: Annotated[
        choices.Instances | None,
        Option(
            metavar=opt.one_of(choices.Instances),
            help="Align each picture's best instance, or each that fits. Default: best.",
        ),
    ] = None,
    carry: Annotated[
        Path | None,
        Option(metavar="CSV", help="Points to find in every picture. Columns: image, point, x, y."),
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
    """Bring the common object into one pose, as crops and transforms."""
    keywords = opt.given(locals(), "inputs")
    with pulsing():
        result = coseg.congeal(inputs, **keywords, progress=True)
    unaligned = (name for name, aligned in zip(result.names, result.aligned) if not aligned)
    if misfits := [name for name in unaligned if name not in result.failures]:
        show.say(f"Not aligned: {show.some_of(misfits)}")
    show.summarise(result, output)
