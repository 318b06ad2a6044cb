"""The objects that boxes and clicks point at."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.guidance import Guidance
from coseg.core.resize import coverage
from coseg.outlines.cover import Shapes
from coseg.outlines.outliner import Sighting
from coseg.outlines.prompter import Point, Prompter, Segment
from coseg.outlines.settings import ShapeSettings


def select(prompter: Prompter, sighting: Sighting, guidance: Guidance, settings: ShapeSettings) -> Shapes:
    shapes, size = Shapes.empty(prompter), prompter.grid[::-1]
    shapes.trust[:] = 1
    clicks = clicks_of(guidance, prompter)
    for x0, y0, x1, y1 in (guidance.frames * np.tile(size, 2)).tolist():
        inside = [each for each in clicks if x0 <= each[0] < x1 and y0 <= each[1] < y1]
        shapes.add(prompter.ask(inside, (x0, y0, x1, y1))[0])
    if not shapes.segments:
        answers = prompter.ask(clicks)
        shapes.add(answers[0] if len(clicks) > 1 else max(answers[1:], key=lambda a: a.quality))
    return shapes


def clicks_of(guidance: Guidance, prompter: Prompter) -> list[Point]:
    rows, columns = prompter.grid
    return [
        (x * columns, y * rows, bool(is_on))
        for x, y, is_on in guidance.clicks.tolist()
        if 0 <= x < 1 and 0 <= y < 1
    ]
