"""The objects that boxes and clicks point at."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.core.guidance import Guidance
from coseg.outlines.outliner import Sighting, enlarge
from coseg.outlines.prompter import (
    Frame,
    Point,
    Prompter,
    Segment,
    cell_of,
    depth_in,
    spread_points,
)
from coseg.outlines.settings import ShapeSettings
from coseg.outlines.shapes import Shapes, blend


def select(
    prompter: Prompter, sighting: Sighting, guidance: Guidance, settings: ShapeSettings
) -> Shapes:
    """One object for each box. Without boxes, the one object that the clicks describe."""
    shapes, clicks = Shapes.empty(prompter.grid), clicks_of(guidance, prompter.grid)
    shapes.trust[:] = 1
    for x0, y0, x1, y1 in (guidance.frames * np.tile(prompter.grid[::-1], 2)).tolist():
        inside = [each for each in clicks if x0 <= each[0] < x1 and y0 <= each[1] < y1]
        shapes.add(_boxed(prompter, (x0, y0, x1, y1), inside, sighting, settings))
    if not shapes.segments:
        shapes.add(_clicked(prompter, clicks, sighting.features, settings))
    return shapes


def clicks_of(guidance: Guidance, grid: Shape) -> list[Point]:
    return [
        (x * grid[1], y * grid[0], bool(is_on))
        for x, y, is_on in guidance.clicks.tolist()
        if 0 <= x < 1 and 0 <= y < 1
    ]


def likeness(features: Array, point: Point, grid: Shape, settings: ShapeSettings) -> Array:
    """Positive where the picture is of a kind with the point, by its deep features."""
    rows, columns, _ = features.shape
    row, column = cell_of(point, grid)
    similar = features @ features[row * rows // grid[0], column * columns // grid[1]]
    return enlarge(similar - np.interp(settings.alike, (0, 1), (similar.mean(), 1)), grid)


def _boxed(
    prompter: Prompter, frame: Frame, clicks: Sequence[Point], sighting, settings
) -> Segment:
    from coseg.core.resize import bounding_window, box_of

    answers = prompter.ask(clicks, frame)
    if settings.bm == 0:
        return answers[0]

    def fit(a):
        b = np.array(box_of(bounding_window(a.mask)))
        f = np.array(frame)
        i = np.maximum(np.minimum(b[2:], f[2:]) - np.maximum(b[:2], f[:2]), 0).prod()
        return i / ((b[2:] - b[:2]).prod() + (f[2:] - f[:2]).prod() - i)

    wanted = enlarge(sighting.unstroked, prompter.grid).clip(-1, 1)
    if settings.bm >= 2:
        m = answers[0].mask if settings.bm == 2 else wanted > 0
        if m.any():
            answers = answers + prompter.ask(
                [*clicks, *spread_points(depth_in(m) * np.maximum(wanted, 0.1), 3)], frame
            )
    total = np.maximum(wanted, 0).sum() + 1
    return blend(
        answers,
        [
            a.quality + settings.bf * fit(a) + settings.bw * wanted[a.mask].sum() / total
            for a in answers
        ],
        settings.bt,
    )


def _clicked(
    prompter: Prompter, clicks: Sequence[Point], features: Array, settings: ShapeSettings
) -> Segment:
    """SAM's own estimate prefers parts, so deep features choose among its readings."""
    if settings.cm == 2:
        clicks = clicks[:1]
    answers = prompter.ask(clicks)
    if settings.cm == 1 and len(clicks) > 1:
        return answers[0]
    maps = [(likeness(features, each, prompter.grid, settings), each[2]) for each in clicks]
    on = np.max([alike for alike, is_on in maps if is_on], axis=0)
    off = np.max([0 * on, *(alike for alike, is_on in maps if not is_on)], axis=0)
    if settings.cm >= 3 and len(clicks) > 1:
        for n in range(1, len(clicks)):
            answers = answers + prompter.ask(clicks[:n])
    wanted = on - off
    if settings.cm == 4 and len(clicks) > 1:
        total = np.maximum(wanted, 0).sum()
        return blend(
            answers,
            [
                sum(map(a.obeys, clicks)) + a.quality * settings.cq + wanted[a.mask].sum() / total
                for a in answers
            ],
            settings.bt,
        )
    return max(answers, key=lambda a: (sum(map(a.obeys, clicks)), wanted[a.mask].sum()))
