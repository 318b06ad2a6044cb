"""The default tracker: from guided frame to guided frame, and back from each as far as it helps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product, takewhile

import numpy as np

from coseg.core.boxes import overlap
from coseg.core.files import digest
from coseg.core.guidance import BACKGROUND, Guidance
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.tracking.correction import Correction
from coseg.tracking.footage import Footage, Step
from coseg.tracking.hints import Hints
from coseg.tracking.history import Answers, History, changed, is_settled, settled
from coseg.tracking.looks import Camera
from coseg.tracking.sweep import Sweep

Spare = Callable[[int, str], Segmentation | None]
"""Gives a frame's answer from an earlier run, if it had this `Step.basis`."""


@dataclass(frozen=True)
class Tracker:
    camera: Camera
    backbone: Backbone
    hints: Hints
    map_: Map

    def started(self, footage: Footage) -> Footage:
        """Clicks before the first mask or box start the track, if they give an object of it whole.

        They would mend nothing in a track from there, so it is the mask or box that corrects them.
        """
        origin, history = footage.origin or 0, History(footage, {})
        frames = ((n, footage.read(n)) for n in sorted(footage.guided) if n < origin)
        clicked = next((n for n, each in frames if each and each.guidance.clicks[:, 2].any()), None)
        if clicked is None:
            return footage
        first, later = self._first(history, clicked), self._first(history, origin)
        if later.picture.guidance.instances is not None:
            return footage  # A label image has numbers of its own.
        sweep = Sweep(self.camera, self.backbone, footage, self.map_)
        for own, other in product(first.found.instances, later.found.instances):
            known = sweep.recall(first, (other.id, own.box), [later])
            if overlap(own, known) > self.hints.settings.same:
                return replace(footage, start=clicked)
        return footage

    def track(self, footage: Footage, answers: Answers, spare: Spare) -> Iterator[Step]:
        """Fill in the answers, and give each as it comes. A corrected one is given again.

        Those that are there already stay. They must be what `Footage.resumable` allows.
        """
        for step in self._steps(History(footage, answers), spare):
            answers[step.number] = step.found
            yield step

    def _steps(self, history: History, spare: Spare) -> Iterator[Step]:
        origin, *stops = history.footage.stops
        if origin not in history.answers:
            yield self._first(history, origin)
        for direction in (-1, 1):
            ahead = [number for number in stops if (number - origin) * direction > 0]
            start = origin
            for stop in [*ahead, None]:
                if stop not in history.answers:
                    yield from self._stretch(history, spare, start, stop, direction)
                if stop is not None:
                    history.stage += 1
                    start = start if _only_confirms(history, stop) else stop

    def _first(self, history: History, number: int) -> Step:
        if seed := history.footage.seed:
            found = changed(seed[1], settled({each.id: each for each in seed[1].instances}))
            return history.step(number, replace(found, score=seed[1].score))
        step = history.step(number, nothing := Segmentation((0, 0), (), 1))
        verdict = self.hints.read(step.picture, (), {})
        said = settled({**verdict.settled, **dict(enumerate(verdict.unnamed, 1))})
        return replace(step, found=changed(replace(nothing, shape=step.picture.shape), said))

    def _stretch(
        self, history: History, spare: Spare, start: int, stop: int | None, direction: int
    ) -> Iterator[Step]:
        """From a guided frame, past those that confirm it, to the next or to the clip's end."""
        sweep = partial(Sweep, self.camera, self.backbone, history.footage, self.map_)

        def obey(tracked: Step) -> Iterator[Step]:
            for step in Correction(history, sweep, self.hints, tracked, -direction).steps():
                yield replace(step, stage=history.stage + 1)

        origin = history.step(start, history.answers[start])
        if stop == start + direction:
            neighbour = history.step(stop, origin.found)
            if _needs_no_track(neighbour.picture.guidance, origin.found):
                yield from obey(neighbour)
                return
        anchors = history.anchors()
        obeyed = history.footage.stops[: history.stage + 1]
        passed = [(n, history.answers[n]) for n in obeyed if (n - start) * direction >= 0]
        guides = [*passed, *((step.number, step.found) for step in anchors)]
        basis = digest(direction, [(number, _content(found)) for number, found in guides])
        tracked = partial(replace, stage=history.stage, basis=basis)
        for number in takewhile(lambda n: n != stop, history.footage.beyond(start, direction)):
            if number not in history.answers:
                if not (found := spare(number, basis)):
                    break
                yield tracked(history.step(number, found))
        known = {number: history.answers[number] for number in history.answered(start, direction)}
        for step in sweep().run(origin, direction, anchors, known, stop):
            if step.number == stop:
                yield from obey(step)
                return
            yield tracked(step)


def _only_confirms(history: History, stop: int) -> bool:
    """Whether the track had all that a frame's guidance asks for. Then it just goes on."""
    step = history.step(stop, history.answers[stop])
    guidance = step.picture.guidance
    only_points = guidance.example is None and not np.any(guidance.strokes == BACKGROUND)
    return only_points and not any(map(is_settled, step.found.instances))


def _needs_no_track(guidance: Guidance, before: Segmentation) -> bool:
    """Whether a finished mask says by itself which object is which."""
    if guidance.instances is None:
        return guidance.example is not None and len(before.instances) < 2
    return bool(np.isin([each.id for each in before.instances], guidance.instances).any())


def _content(found: Segmentation) -> object:
    return [(each.id, each.box, digest(each.packed)) for each in found.instances]
