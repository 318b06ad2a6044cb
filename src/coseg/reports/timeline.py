"""A track over time: each object's area and score, and the frames in which it is missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from coseg.reports.previews import css_colour, numbered_colour
from coseg.reports.report import ImageEntry, Report

_WIDTH, _HEIGHT = 1000, 100
_MOST_COLUMNS, _MOST_LANES, _TICKS = 250, 32, 8


@dataclass(frozen=True)
class Span:
    """Frames, and where they lie on the axis."""

    left: float
    width: float
    text: str
    image: str
    """The one to look at."""


@dataclass(frozen=True)
class Lane:
    id: int
    colour: str
    count: int
    """The frames that it is in."""
    largest: int
    areas: str
    scores: str
    """Both as the points of an SVG polyline."""
    gaps: Sequence[Span]
    columns: Sequence[Span]
    guided: Sequence[float]


@dataclass(frozen=True)
class Timeline:
    count: int
    lanes: Sequence[Lane]
    unlisted: int
    ticks: Sequence[tuple[float, int, str]]
    """A place in per cent, a frame's number, and its time."""


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


def timeline_of(report: Report) -> Timeline | None:
    """None unless the report is of a track."""
    frames = sorted((each for each in report.images if "time" in each), key=lambda e: e["time"])
    if not frames or "shot" in frames[0]:
        return None
    ids = sorted({each["id"] for frame in frames for each in frame["instances"]})
    step = next(s for p in range(9) for k in (1, 2, 5) if (s := k * 10**p) * _TICKS >= len(frames))
    ticks = [
        (100 * (place + 0.5) / len(frames), _number(frames, place), clock(frames[place]["time"]))
        for place in range(0, len(frames), step)
    ]
    lanes = [_lane(frames, id_) for id_ in ids[:_MOST_LANES]]
    return Timeline(len(frames), lanes, len(ids) - len(lanes), ticks)


def _lane(frames: Sequence[ImageEntry], id_: int) -> Lane:
    own = [next((i for i in frame["instances"] if i["id"] == id_), None) for frame in frames]
    areas, scores = np.array([(i["area"], i["confidence"]) if i else (0, 0) for i in own]).T
    scale = _WIDTH / len(frames)

    def name(place: int) -> str:
        return f"{_number(frames, place)} ({clock(frames[place]['time'])})"

    def span(places: Sequence[int], shown: int, text: str) -> Span:
        left, width = round(scale * places[0], 2), round(scale * len(places), 2)
        return Span(left, width, text, frames[shown]["image"])

    def line(values: np.ndarray) -> str:
        heights = _HEIGHT * (1 - 0.95 * values[worst])
        return " ".join(f"{scale * (p + 0.5):.1f},{y:.0f}" for p, y in zip(worst, heights))

    # In a long clip a column has several frames, and shows the worst, so that no loss is hidden.
    parts = [p.tolist() for p in np.array_split(range(len(own)), min(len(own), _MOST_COLUMNS))]
    worst = [part[int(scores[part].argmin())] for part in parts]
    columns = [
        span(part, p, f"Frame {name(p)}: {areas[p]:,.0f} pixels, score {scores[p]:.2f}")
        for part, p in zip(parts, worst)
    ]
    runs = ([*run] for seen, run in groupby(range(len(own)), lambda p: bool(own[p])) if not seen)
    gaps = [span(run, run[0], " to ".join(map(name, sorted({run[0], run[-1]})))) for run in runs]
    return Lane(
        id_,
        css_colour(numbered_colour(id_)),
        int(np.count_nonzero(areas)),
        int(areas.max()),
        line(areas / areas.max()),
        line(scores),
        gaps,
        columns,
        [round(scale * (place + 0.5), 1) for place in np.flatnonzero(scores == 1).tolist()],
    )


def _number(frames: Sequence[ImageEntry], place: int) -> int:
    """A frame that cannot be read has no entry, so a place need not be its frame's number."""
    return frames[place].get("frame", place)
