"""An index, and questions to it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coseg
from coseg.cli import options as opt
from coseg.cli import show
from coseg.cli.pulse import pulsing


def index(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The pictures, searched recursively.")],
    output: Annotated[Path, Option("--output", "-o", metavar="INDEX", help="The index's folder.")],
    model: opt.Model = None,
    device: opt.Device = "cpu",
    scheduler: opt.Scheduler = None,
) -> None:
    """Make a collection searchable, or bring its index up to date."""
    with pulsing():
        built = coseg.Index.build(**opt.given(locals()), progress=True)
    changes = built.changes
    show.say(f"{len(built)} pictures: {changes.added} new or changed, {changes.removed} removed.")
    if changes.repaired:
        show.say(f"The index was damaged. {changes.repaired} pictures were described again.")
    show.end_with(changes.failures)


def search(
    index: Annotated[Path, Argument(metavar="INDEX", help="A folder made by coseg index.")],
    queries: Annotated[list[Path] | None, Argument(metavar="QUERY...", help="Pictures.")] = None,
    top: Annotated[int, Option(metavar="K", help="Results for each query. Default: 10.")] = 10,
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
    """List the pictures that hold the same object as a query."""
    keywords = opt.given(locals(), "index", "queries", "as_json", "model", "device")
    with pulsing():
        opened = coseg.Index(index, model=model, device=device)
        answers = opened.search_each(queries or [], **keywords)
    show.list_hits(answers, as_json)
    if output:
        show.say(f"Open {output / 'search.html'}", error=True)
