"""The pages that show a run's overlays or a search's hits. They need no network."""

import base64
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import jinja2

from coseg.core.errors import as_flags
from coseg.reports.previews import class_colour, css_colour
from coseg.reports.report import ImageEntry, Report
from coseg.reports.timeline import timeline_of

NOTHING_SHARED = (
    "These pictures have no object in common. If they do, point at it with `box=`, `strokes=` or "
    "`examples=`. For a different object in each picture, use `each=True`; for one in each "
    "subfolder, use `by_folder=True`."
)
_DOUBTFUL = 0.7
_MOST_TAGS = 40


@dataclass(frozen=True)
class Card:
    name: str
    score: float
    jpeg: bytes | None
    photo: str | None = None
    """The way from the page to the picture's own file."""
    mask: bytes = b""
    """A PNG, to draw on that."""


@dataclass(frozen=True)
class Origin:
    """What a page was made by, and from."""

    command: str
    input: str
    photos: str | None = None
    """The way from the page to the folder of pictures, if there is one."""


@dataclass(frozen=True)
class Files:
    """Each gives the name of a picture's file in the output folder."""

    preview: Callable[[str], str]
    instances: Callable[[str], str]
    crop: Callable[[str], str]


def render_page(
    report: Report,
    origin: Origin,
    files: Files,
    lead: str | None,
    figures: Mapping[int, str],
    rivals: Mapping[int, str],
    coloured: Sequence[str],
) -> bytes:
    """`lead` names a picture or a video to show first, and `figures` the method's pictures.

    `rivals` has the command that takes each object which the user may well have meant. `coloured`
    has the classes in the order of their colours in the previews.
    """
    listed = {image["image"] for image in report.images}

    def colour_of(name: str) -> str:
        return css_colour(class_colour(name, coloured))

    page = _template("run.html").render(
        report=report,
        origin=origin,
        files=files,
        preview_of=files.preview,
        lead=lead,
        figures=figures,
        rivals=rivals,
        timeline=timeline_of(report),
        # A damaged video is named among the failures too, but is no picture.
        failed=len(report.failed.keys() - listed - {origin.input}),
        doubtful=_DOUBTFUL,
        coloured=coloured,
        colour_of=colour_of,
        tags_of=partial(_tags, colour_of),
        nothing_shared=as_flags(NOTHING_SHARED),
    )
    return page.encode(errors="replace")


def render_search(answers: Sequence[tuple[Card, Sequence[Card]]], index: str) -> bytes:
    """Each query with its hits. The small pictures are inside the page."""
    page = _template("search.html").render(answers=answers, origin=Origin("search", index))
    return page.encode(errors="replace")


def way_to(target: Path, folder: Path) -> str | None:
    """As a page in the folder links to it. There is none to another drive."""
    target, folder = target.resolve(), folder.resolve()
    return (
        Path(os.path.relpath(target, folder)).as_posix() if target.anchor == folder.anchor else None
    )


def _tags(colour_of: Callable[[str], str], image: ImageEntry) -> list[object]:
    instances = image["instances"] if len(image["instances"]) <= _MOST_TAGS else ()
    return [(each["class"], colour_of(each["class"]), each["box"]) for each in instances]


def render_notebook(heading: str, cards: Sequence[Card]) -> str:
    return _template("notebook.html").render(heading=heading, cards=cards)


def inline(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("coseg.reports"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["url"] = lambda name: quote(os.fsencode(name))
    environment.filters["inline"] = inline
    return environment.get_template(name)
