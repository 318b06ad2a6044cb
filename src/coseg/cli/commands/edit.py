"""The editor."""

import signal
from typing import Annotated

from typer import Option

import coseg
from coseg.cli import options as opt


def edit(
    inputs: opt.Inputs,
    output: opt.Output,
    port: Annotated[int, Option(metavar="N", help="0 takes one that stays with OUT.")] = 0,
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
    """Correct a picture or a video's frame in the browser. The others follow. Ctrl-C ends it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    coseg.edit(inputs, **opt.given(locals(), "inputs"), progress=True)
