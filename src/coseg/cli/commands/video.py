"""Commands on a clip."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from typer import Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.cli.pulse import pulsing
from coseg.core import choices
from coseg.exports.options import ExportOptions

_LISTED = 8


@opt.with_export_options
def track(
    video: opt.Clip,
    output: opt.Output,
    method: Annotated[
        choices.SegmentMethod | None,
        Option(
            metavar=opt.one_of(choices.SegmentMethod),
            help="histogram is the 2006 tracker. Default: auto.",
        ),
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
    """Follow objects through a clip. A video's frames are named by their numbers, from 0."""
    with pulsing():
        result = coseg.track(**opt.given(locals()), progress=True)
    count, objects = len(result.names), list(result.frames_of.items())
    for id_, frames in objects[:_LISTED]:
        if objects[1:] or len(frames) < count:
            show.say(f"Object {id_} is in {len(frames)} of {count} frames{_gaps(frames, count)}.")
    if objects[_LISTED:]:
        show.say(f"The page lists {len(objects) - _LISTED} more objects.")
    show.summarise(result, output, "frames")


def _gaps(frames: Sequence[int], count: int) -> str:
    ends = [(a + 1, b - 1) for a, b in pairwise([-1, *frames, count]) if b - a > 1]
    spans = [str(a) if a == b else f"{a}-{b}" for a, b in ends[:_LISTED]]
    return f", and missing from {', '.join(spans)}{', ...' * bool(ends[_LISTED:])}" if ends else ""


def summarize(
    video: opt.Clip,
    output: opt.Output,
    count: Annotated[int, Option(metavar="N", help="How many key frames. Default: 8.")] = 8,
    examples: opt.Examples = None,
    strokes: opt.Strokes = None,
    box: opt.Boxes = None,
    point: opt.Points = None,
    pick: opt.Pick = None,
    quality: opt.Quality = "balanced",
    model: opt.Model = None,
    device: opt.Device = "cpu",
    overwrite: opt.Overwrite = False,
) -> None:
    """Lay out a clip's key frames and their subject as one picture."""
    with pulsing():
        result = coseg.summarize(**opt.given(locals()), progress=True)
    show.summarise(result, output, "key frames", "Cut out a subject")
