"""Masks for a set of pictures."""

from pathlib import Path
from typing import Annotated

from typer import Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.cli.pulse import pulsing
from coseg.core import choices
from coseg.exports.options import ExportOptions


def demo(
    output: opt.Output,
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
) -> None:
    """Run the main job on a small synthetic sample."""
    sample = Path(coseg.__file__).parent / "sample"
    with pulsing():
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


@opt.with_export_options
def segment(
    inputs: opt.Inputs,
    output: opt.Output,
    method: Annotated[
        choices.SegmentMethod | None,
        Option(
            metavar=opt.one_of(choices.SegmentMethod),
            help="histogram is the 2006 energy alone, and needs no model. Default: auto.",
        ),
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
    keywords = opt.given(locals(), "inputs")
    with pulsing():
        result = coseg.cosegment(inputs, **keywords, progress=True)
    show.summarise(result, output)
