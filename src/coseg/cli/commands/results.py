"""Exports, distances and scores."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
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
    failures = coseg.export(output, names, export_options, images=images, progress=True)
    for name in names:
        show.say(f"Wrote {output / 'exports' / name}")
    show.end_with(failures)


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
    show.say(f"{coseg.distance(**opt.given(locals())):.6f}")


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
