"""The editor."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.cli.pulse import pulsing


def edit(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Image files, folders to search, or one video."),
    ],
    output: opt.Output,
    port: Annotated[int, Option(metavar="N", help="Default: one that stays with OUT.")] = 0,
    browser: Annotated[bool, Option(help="Open the page, which is the default.")] = True,
    examples: opt.Examples = None,
    strokes: opt.Strokes = None,
    box: opt.Boxes = None,
    point: opt.Points = None,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
) -> None:
    """Correct a picture or a frame in the browser. The others follow."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with pulsing():
        editor = coseg.edit(inputs, **opt.given(locals(), "inputs"), block=False, progress=True)
    show.say("The editor is at this address. It saves as you go, and Ctrl-C ends it.", error=True)
    show.say(editor.url)
    editor.wait()
    show.say(f"Saved. Open {output / 'index.html'}", error=True)
