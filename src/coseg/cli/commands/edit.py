"""The editor."""

from typing import Annotated

from typer import Option

from coseg.cli import options as opt
from coseg.cli import show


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
    keywords = opt.given(locals(), "inputs", "port", "browser")
    from coseg.editor.server import serve
    from coseg.editor.session import Session

    serve(Session(inputs, **keywords, progress=True), port, browser, show.say)
