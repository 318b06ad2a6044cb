"""The pages that show a run's overlays or a search's hits. They need no script and no network."""

import base64
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

import jinja2

from coseg.core.errors import as_flags
from coseg.reports.previews import class_colour
from coseg.reports.report import Report

NOTHING_SHARED = (
    "These pictures have no object in common. If they do, point at it with `box=`, `strokes=` or "
    "`examples=`. For a different object in each picture, use `each=True`; for one in each "
    "subfolder, use `by_folder=True`."
)
_DOUBTFUL = 0.7


@dataclass(frozen=True)
class Card:
    name: str
    score: float
    jpeg: bytes | None


def render_page(
    report: Report, preview_of: Callable[[str], str], lead: str | None, figures: Mapping[int, str]
) -> bytes:
    """`lead` names a picture or a video to show first, and `figures` the method's pictures."""
    page = _template("run.html").render(
        report=report,
        preview_of=preview_of,
        lead=lead,
        figures=figures,
        doubtful=_DOUBTFUL,
        colour_of=lambda name: "#{:02x}{:02x}{:02x}".format(*class_colour(name)),
        nothing_shared=as_flags(NOTHING_SHARED),
    )
    return page.encode(errors="replace")


def render_search(answers: Sequence[tuple[Card, Sequence[Card]]]) -> bytes:
    """Each query with its hits. The pictures are inside the page."""
    return _template("search.html").render(answers=answers).encode(errors="replace")


def render_notebook(heading: str, cards: Sequence[Card]) -> str:
    return _template("notebook.html").render(heading=heading, cards=cards)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("coseg.reports"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["url"] = lambda name: quote(os.fsencode(name))
    environment.filters["inline"] = lambda jpeg: (
        f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    )
    return environment.get_template(name)
