"""Exports, distances and scores."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.cli.pulse import pulsing
from coseg.core import choices
from coseg.exports.options import ExportOptions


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
    with pulsing():
        failures = coseg.export(output, names, export_options, images=images, progress=True)
    for name in names:
        show.say(f"Wrote {output / 'exports' / name}")
    show.end_with(failures)


def distance(
    a: Annotated[Path, Argument(metavar="A", help="A picture.")],
    b: Annotated[Path, Argument(metavar="B", help="Another.")],
    part: Annotated[
        choices.Part,
        Option(
            metavar=opt.one_of(choices.Part),
            help="Compare what they share, or the rest. Default: subject.",
        ),
    ] = "subject",
    features: opt.Features = None,
    solver: opt.Solver = None,
    divergence: opt.Divergence = None,
    background_penalty: opt.Penalty = None,
    model: opt.Model = None,
    device: opt.Device = "cpu",
) -> None:
    """Print how unlike two pictures are in what they share. Identical ones give 0."""
    with pulsing():
        value = coseg.distance(**opt.given(locals()))
    show.say(f"{value:.6f}")


def evaluate(
    predicted: Annotated[
        Path, Argument(metavar="PREDICTED", help="A run's folder, a folder of masks, or one mask.")
    ],
    truth: Annotated[
        Path,
        Argument(
            metavar="TRUTH", help="True masks with the same names, a COCO file, or a data set."
        ),
    ],
    each: Annotated[bool, Option("--each", help="Add a row for every image.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Score masks against the truth. It prints J, accuracy, boundary F, and the instances' AP."""
    with pulsing():
        evaluation = coseg.evaluate(predicted, truth)
    if as_json:
        show.say(json.dumps(asdict(evaluation), indent=1))
    else:
        show.tabulate(evaluation, each)
