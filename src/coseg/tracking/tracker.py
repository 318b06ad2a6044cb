"""The default tracker: from guided frame to guided frame, and back from each as far as it helps."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise, takewhile

from coseg.core.errors import ReadError
from coseg.core.files import digest
from coseg.core.guidance import Guidance
from coseg.core.picture import Picture
from coseg.core.resize import Box, window_of
from coseg.core.segmentation import Instance, Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.tracking.boxes import (
    area_of,
    box_overlap,
    gap_between,
    holds,
    overlap,
    pixels_in,
    redrawn,
    shared_area,
    stacked,
    united,
)
from coseg.tracking.correction import frames_to_replace
from coseg.tracking.edges import GUIDED, outline
from coseg.tracking.footage import Footage, Step, instance_of
from coseg.tracking.hints import Hints, Verdict, boxes_of
from coseg.tracking.looks import Camera, Memories
from coseg.tracking.sweep import Sweep

Answers = MutableMapping[int, Segmentation]
Spare = Callable[[int, str], Segmentation | None]
"""Gives a frame's answer from an earlier run, if it had this `Step.basis`."""
_Changes = dict[int, dict[int, Instance | None]]
"""By frame, and then by object."""


@dataclass(frozen=True)
class Tracker:
    """It keeps nothing between calls: all that it knows of a track is in the answers."""

    camera: Camera
    backbone: Backbone
    hints: Hints
    map_: Map = map

    def track(
        self, footage: Footage, answers: Answers, spare: Spare = lambda *_: None
    ) -> Iterator[Step]:
        """Fill in the answers, and give each as it comes. A corrected one is given again.

        Those that are there already stay. They must be what `Footage.resumable` allows.
        """
        return _Track(self, footage, answers, spare).steps()


class _Track:
    def __init__(self, tracker: Tracker, footage: Footage, answers: Answers, spare: Spare) -> None:
        self._tracker, self._footage, self._answers = tracker, footage, answers
        self._settings = tracker.camera.settings
        self._spare, self._stage = spare, 0

    def steps(self) -> Iterator[Step]:
        footage, answers, origin = self._footage, self._answers, self._footage.stops[0]
        if origin not in answers:
            yield self._kept(self._first(origin))
        for direction in (-1, 1):
            stops = [n for n in footage.stops if (n - origin) * direction > 0]
            for start, stop in pairwise([origin, *stops, None]):
                if start is not None and stop not in answers:
                    yield from self._stretch(start, stop, direction)
                self._stage += stop is not None

    def _first(self, number: int) -> Step:
        picture = self._read(number)
        if self._footage.seed:
            verdict = Verdict({each.id: each for each in self._footage.seed[1].instances})
        else:
            verdict = self._tracker.hints.read(picture, (), {})
        new = {id_: replace(each, id=id_) for id_, each in enumerate(verdict.unnamed, 1)}
        nothing = Segmentation(picture.shape, (), 1)
        found = _changed(nothing, _settled({**verdict.settled, **new}))
        seed = self._footage.seed
        return Step(number, picture, replace(found, score=seed[1].score) if seed else found)

    def _stretch(self, start: int, stop: int | None, direction: int) -> Iterator[Step]:
        """From one guided frame to the next, or to the end of the clip."""
        origin = Step(start, self._read(start), self._answers[start])
        if stop == start + direction and (picture := self._read(stop)).guidance.example is not None:
            # Between two neighbours there is nothing to track, and a finished mask needs no help.
            yield from self._obey(Step(stop, picture, origin.found), -direction)
            return
        anchors = self._anchors(self._footage.stops[: self._stage + 1])
        known = {n: self._answers[n] for n in self._answered(start, direction)}
        basis = digest(direction, [_content(step) for step in (origin, *anchors)])
        for number in takewhile(lambda n: n != stop, self._footage.beyond(start, direction)):
            if number not in known:
                if not (found := self._spare(number, basis)):
                    break
                known[number] = found
                yield self._kept(Step(number, self._read(number), found, self._stage, basis))
        for step in self._sweep().run(origin, direction, anchors, known, stop):
            if step.number == stop:
                yield from self._obey(step, -direction)
                return
            yield self._kept(replace(step, stage=self._stage, basis=basis))

    def _obey(self, tracked: Step, direction: int) -> Iterator[Step]:
        """Apply a frame's guidance there, and to the track that led there."""
        last_seen = self._last_seen(tracked.number, direction)
        boxes = {id_: box for id_, (_, box) in last_seen.items()}
        verdict = self._tracker.hints.read(tracked.picture, tracked.found.instances, boxes)
        named = self._named(tracked, verdict, last_seen, direction)
        for id_ in named.keys() & last_seen.keys():
            if (new := named[id_]) and self._differs(new, tracked.found):
                named[id_] = self._as_remembered(new, tracked.picture)
        settled = _settled(named)
        guided = replace(tracked, found=_changed(tracked.found, settled))
        changes = self._corrections(tracked, guided, direction)
        for number in sorted(changes):
            found = _changed(self._answers[number], changes[number])
            yield self._kept(Step(number, self._read(number), found, self._stage + 1))
        # Last, so that having its answer means that all this was done.
        yield self._kept(replace(guided, stage=self._stage + 1))

    def _named(
        self, tracked: Step, verdict: Verdict, last_seen: Mapping[int, tuple[int, Box]], back: int
    ) -> dict[int, Instance | None]:
        """A box or a click means the object that it leads back to. Otherwise it is a new one."""
        settled, number = dict(verdict.settled), tracked.number
        fresh = count(max([0, *last_seen, *settled]) + 1)
        unnamed = {id_: replace(each, id=id_) for each, id_ in zip(verdict.unnamed, count(1))}
        names: dict[int, int] = {}
        free = last_seen.keys() - settled.keys()
        if unnamed and free:
            reach = max(abs(last_seen[id_][0] - number) for id_ in free) + self._settings.traced
            unbroken = set(unnamed)
            for step in self._followed_back(tracked, [*unnamed.values()], back):
                unbroken &= {each.id for each in step.found.instances}
                for new in step.found.instances:
                    for old in self._answers[step.number].instances:
                        # One that went behind another in plain view did not turn into it.
                        may_be = new.id in unbroken or not instance_of(tracked.found, old.id)
                        is_same = shared_area(new, old) > self._settings.same * new.area
                        if may_be and is_same and old.id in free and new.id not in names:
                            names[new.id] = old.id
                            free -= {old.id}
                if not free or len(names) == len(unnamed) or abs(step.number - number) >= reach:
                    break
        for place, each in unnamed.items():
            id_ = names.get(place) or next(fresh)
            rest = instance_of(tracked.found, id_)
            is_part = rest and not gap_between(rest.box, each.box) and each.area < rest.area
            settled[id_] = united(rest, each) if rest and is_part else replace(each, id=id_)
        return settled

    def _as_remembered(self, new: Instance, picture: Picture) -> Instance:
        """A box says where an object is. Earlier guidance says better what belongs to it."""
        camera, guidance = self._tracker.camera, picture.guidance
        boxes = [box for box in boxes_of(picture) if holds(box, new.box)]
        if new.given or not boxes:
            return new
        box = min(boxes, key=area_of)
        anchors = self._anchors(self._footage.stops[: self._stage + 1])
        memories = tuple(
            camera.remember(step.picture.rgb, [own])[new.id]
            for step in anchors
            if (own := instance_of(step.found, new.id))
        )
        (sight,) = camera.aim(picture.rgb, [(new.id, box)])
        evidence = sight.recall(Memories(memories))
        if evidence.presence < 0 or not area_of(evidence.box):
            return new
        known = instance_of(outline(picture.rgb, [evidence], {}, self._settings), new.id)
        if not known or 2 * shared_area(known, new) < min(known.area, new.area):
            return new
        whole = known if box_overlap(known.box, box) > self._settings.fits else united(known, new)
        pixels = pixels_in(whole, box)
        if guidance.strokes is not None:
            pixels = Guidance(strokes=guidance.strokes[window_of(box)]).enforce(pixels)
        return redrawn(new, pixels, box[:2]) if pixels.any() else new

    def _differs(self, instance: Instance, found: Segmentation) -> bool:
        return overlap(instance, instance_of(found, instance.id)) < self._settings.agreed

    def _corrections(self, tracked: Step, guided: Step, back: int) -> _Changes:
        """Follow the corrected objects back, each until its earlier track is as good."""
        earlier = {each.id for number in self._answers for each in self._answers[number].instances}
        changes: _Changes = {}
        for gone in tracked.found.instances:
            if not instance_of(guided.found, gone.id):
                for number in self._since_found(gone.id, tracked.number, back):
                    changes.setdefault(number, {})[gone.id] = None
        neighbour = self._answers[next(self._answered(guided.number, back))]
        wrong = [
            each
            for each in guided.found.instances
            if _is_settled(each)
            and not _is_settled(instance_of(neighbour, each.id))
            and self._differs(each, tracked.found)
        ]
        pairs: dict[int, dict[int, tuple[Instance | None, Instance | None]]] = {
            each.id: {guided.number: (instance_of(tracked.found, each.id), each)} for each in wrong
        }
        open_ = set(pairs)
        for step in self._followed_back(guided, wrong, back):
            for id_ in sorted(open_):
                old, new = (instance_of(f, id_) for f in (self._answers[step.number], step.found))
                is_finished = step.picture.guidance.example is not None
                if id_ not in earlier:
                    if new and not is_finished:
                        changes.setdefault(step.number, {})[id_] = new
                    continue
                pairs[id_][step.number] = old, new
                is_right = old and (
                    old.confidence == GUIDED or overlap(old, new) > self._settings.agreed
                )
                if is_right or is_finished:
                    open_.remove(id_)
            if not open_:
                break
        for id_, by_frame in pairs.items():
            olds, news = zip(*by_frame.values())
            # An object that no guidance has settled further back is corrected all the way.
            taken = len(news) if id_ in open_ else frames_to_replace(olds, news)
            for number, new in list(zip(by_frame, news))[1:taken]:
                changes.setdefault(number, {})[id_] = new
        return changes

    def _followed_back(self, at: Step, instances: Sequence[Instance], back: int) -> Iterator[Step]:
        """These objects alone, through the frames that have answers."""
        origin = _only(at, instances)
        steps = self._sweep().run(origin, back, [origin], {}) if instances else iter(())
        return takewhile(lambda step: step.number in self._answers, steps)

    def _since_found(self, id_: int, number: int, back: int) -> list[int]:
        """The frames since the tracker picked an object up by itself. None if it never lost it."""
        frames: list[int] = []
        for earlier in self._answered(number, back):
            if (instance := instance_of(self._answers[earlier], id_)) is None:
                return frames
            if instance.confidence == GUIDED:
                break
            frames.append(earlier)
        return []

    def _anchors(self, stops: Sequence[int]) -> list[Step]:
        """For each object, the first and the latest of these frames that settled it."""
        frames: dict[int, list[int]] = {}
        for number in stops:
            for each in self._answers[number].instances:
                if each.confidence == GUIDED:
                    frames.setdefault(each.id, []).append(number)
        anchors = []
        for number in dict.fromkeys(n for each in frames.values() for n in (each[0], each[-1])):
            step = Step(number, self._read(number), self._answers[number])
            ids = {id_ for id_, each in frames.items() if number in (each[0], each[-1])}
            anchors.append(_only(step, [each for each in step.found.instances if each.id in ids]))
        return anchors

    def _last_seen(self, number: int, back: int) -> dict[int, tuple[int, Box]]:
        frames = reversed([*self._answered(number, back)])
        return {each.id: (n, each.box) for n in frames for each in self._answers[n].instances}

    def _answered(self, number: int, direction: int) -> Iterator[int]:
        return (n for n in self._footage.beyond(number, direction) if n in self._answers)

    def _sweep(self) -> Sweep:
        tracker = self._tracker
        return Sweep(tracker.camera, tracker.backbone, self._footage, tracker.map_)

    def _read(self, number: int) -> Picture:
        if (picture := self._footage.read(number)) is None:
            raise ReadError(f"Frame {number} can no longer be read.")
        return picture

    def _kept(self, step: Step) -> Step:
        self._answers[step.number] = step.found
        return step


def _only(step: Step, instances: Sequence[Instance]) -> Step:
    return replace(step, found=replace(step.found, instances=tuple(instances)))


def _is_settled(instance: Instance | None) -> bool:
    return instance is not None and instance.confidence == GUIDED


def _content(step: Step) -> object:
    return step.number, [(each.id, each.box, digest(each.packed)) for each in step.found.instances]


def _settled(instances: Mapping[int, Instance | None]) -> dict[int, Instance | None]:
    return {id_: each and replace(each, confidence=GUIDED) for id_, each in instances.items()}


def _changed(found: Segmentation, changes: Mapping[int, Instance | None]) -> Segmentation:
    """The changed objects lie on top, the smallest first, but never over guided ones."""
    new = sorted(filter(None, changes.values()), key=lambda each: each.area)
    others = [each for each in found.instances if each.id not in changes]
    instances = stacked(sorted([*new, *others], key=lambda each: each.confidence < GUIDED))
    score = min((each.confidence for each in instances), default=GUIDED)
    return Segmentation(found.shape, instances, score)
