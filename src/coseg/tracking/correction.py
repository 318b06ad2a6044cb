"""A guided frame that a track reaches: which objects it means, and how far back it mends them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile

from coseg.core import boxes
from coseg.core.boxes import overlap, shared_area, united
from coseg.core.guidance import Guidance
from coseg.core.picture import Picture
from coseg.core.resize import window_of
from coseg.core.segmentation import Instance
from coseg.tracking.dispute import Dispute
from coseg.tracking.footage import Step, instance_of
from coseg.tracking.handover import frames_to_replace
from coseg.tracking.hints import Hints, Verdict, boxes_of
from coseg.tracking.history import Changes, History, changed, is_settled, settled, with_only
from coseg.tracking.sweep import Sweep


class Correction:
    def __init__(
        self, history: History, sweep: Callable[[], Sweep], hints: Hints, tracked: Step, back: int
    ) -> None:
        """`tracked` is the frame as if it had no guidance. The track came from `back`, 1 or -1."""
        self._history, self._sweep = history, sweep
        self._hints, self._settings = hints, hints.settings
        self._tracked, self._back = tracked, back
        self._last_seen = history.last_seen(tracked.number, back)

    def steps(self) -> Iterator[Step]:
        """The frames that change. The guided one is last, so having it means having them all."""
        tracked, history = self._tracked, self._history
        places = {id_: each.box for id_, (_, each) in self._last_seen.items()}
        said = settled(
            self._named(self._hints.read(tracked.picture, tracked.found.instances, places))
        )
        for id_ in said.keys() & places.keys():
            if (new := said[id_]) and self._differs(new):
                said[id_] = self._as_remembered(new)
            elif new and not new.given and (old := instance_of(tracked.found, id_)):
                # It only confirms the track. As an anchor, that mask would make its flaws last.
                is_mended = tracked.picture.guidance.strokes is not None and overlap(new, old) < 1
                said[id_] = new if is_mended else replace(new, confidence=old.confidence)
        found = changed(tracked.found, said)
        earlier = self._mended([each for each in found.instances if is_settled(each)])
        for gone in tracked.found.instances:
            for number in self._since_found(gone.id) if said.get(gone.id, gone) is None else ():
                earlier[number][gone.id] = None
        for number in sorted(earlier):
            yield history.step(number, changed(history.answers[number], earlier[number]))
        yield replace(tracked, found=found)

    def _named(self, verdict: Verdict) -> Changes:
        said = dict(verdict.settled)
        unnamed = [replace(each, id=place) for place, each in enumerate(verdict.unnamed, 1)]
        names = self._traced(unnamed, self._last_seen.keys() - said.keys())
        fresh = count(max([0, *self._last_seen, *said]) + 1)
        for each in unnamed:
            id_ = names.get(each.id) or next(fresh)
            rest = instance_of(self._tracked.found, id_)
            is_part = rest and each.area < rest.area and not boxes.gap_between(rest.box, each.box)
            said[id_] = united(rest, each) if rest and is_part else each
        return said

    def _traced(self, unnamed: Sequence[Instance], free: set[int]) -> dict[int, int]:
        """A box or a click means the object that it leads back to, if there is one."""
        tracked, names = self._tracked, dict[int, int]()
        unbroken = {each.id for each in unnamed}
        unseen = max((abs(self._last_seen[id_][0] - tracked.number) for id_ in free), default=0)
        for step in self._followed_back(unnamed if free else ()):
            unbroken &= {each.id for each in step.found.instances}
            for new in step.found.instances:
                for old in self._history.answers[step.number].instances:
                    # One that went behind another, which is still in view, did not turn into it.
                    may_be = new.id in unbroken or not instance_of(tracked.found, old.id)
                    is_same = shared_area(new, old) > self._settings.same * new.area
                    if may_be and is_same and old.id in free and new.id not in names:
                        names[new.id] = old.id
                        free = free - {old.id}
            is_far = abs(step.number - tracked.number) >= unseen + self._settings.traced
            if is_far or not free or len(names) == len(unnamed):
                break
        return names

    def _as_remembered(self, new: Instance) -> Instance:
        """A box says where an object is. Earlier guidance says better what belongs to it."""
        picture = self._tracked.picture
        around = (box for box in boxes_of(picture) if boxes.holds(box, new.box))
        if new.given or (box := min(around, key=boxes.area_of, default=None)) is None:
            return new
        known = self._sweep().recall(self._tracked, (new.id, box), self._history.anchors({new.id}))
        if not known or 2 * shared_area(known, new) < min(known.area, new.area):
            return new
        fits = boxes.box_overlap(known.box, box) > self._settings.fits
        pixels = boxes.pixels_in(known if fits else united(known, new), box)
        if (strokes := picture.guidance.strokes) is not None:
            pixels = Guidance(strokes=strokes[window_of(box)]).enforce(pixels)
        return boxes.redrawn(new, pixels, box[:2]) if pixels.any() else new

    def _mended(self, corrected: Sequence[Instance]) -> defaultdict[int, Changes]:
        """Follow objects back, each until its earlier track is right. New ones go all the way."""
        answers, tracked = self._history.answers, self._tracked
        neighbour = answers[next(self._history.answered(tracked.number, self._back))]
        corrected = [each for each in corrected if not is_settled(instance_of(neighbour, each.id))]
        tracks: dict[int, Changes] = {each.id: {tracked.number: each} for each in corrected}
        disputes = {id_: Dispute(tracked.picture.rgb, self._settings) for id_ in tracks}
        for each in corrected:
            disputes[each.id].mend(tracked.picture.rgb, instance_of(tracked.found, each.id), each)
        going = {id_ for id_ in tracks if not disputes[id_].is_over}
        for step in self._followed_back([each for each in corrected if each.id in going]):
            is_finished = step.picture.guidance.example is not None
            for id_ in sorted(going):
                old, new = instance_of(answers[step.number], id_), instance_of(step.found, id_)
                if id_ not in self._last_seen:
                    tracks[id_] |= {step.number: new} if new and not is_finished else {}
                    continue
                tracks[id_][step.number] = disputes[id_].mend(step.picture.rgb, old, new)
                is_guided = is_finished or (old and self._is_guided(old, step.picture))
                if is_guided or disputes[id_].is_over:
                    going.remove(id_)
            if not going:
                break
        changes: defaultdict[int, Changes] = defaultdict(dict)
        for id_, track in tracks.items():
            olds = [instance_of(answers.get(number, tracked.found), id_) for number in track]
            taken = len(track) if id_ in going else frames_to_replace(olds, [*track.values()])
            for number in [*track][1:taken]:
                changes[number][id_] = track[number]
        return changes

    def _since_found(self, id_: int) -> list[int]:
        """The frames since the tracker picked an object up by itself, if it ever lost it."""
        frames: list[int] = []
        for number in self._history.answered(self._tracked.number, self._back):
            if (instance := instance_of(self._history.answers[number], id_)) is None:
                return frames
            if is_settled(instance):
                break
            frames.append(number)
        return []

    def _followed_back(self, instances: Sequence[Instance]) -> Iterator[Step]:
        """These objects alone, through the frames that have answers."""
        origin = replace(self._tracked, found=with_only(self._tracked.found, instances))
        steps = self._sweep().run(origin, self._back, [origin], {}) if instances else ()
        return takewhile(lambda step: step.number in self._history.answers, steps)

    def _is_guided(self, instance: Instance, picture: Picture) -> bool:
        """Whether a frame's guidance drew it, or confirmed it."""
        strokes = picture.guidance.strokes
        fits = (boxes.box_overlap(box, instance.box) for box in boxes_of(picture))
        return (
            is_settled(instance)
            or max(fits, default=0) > self._settings.fits
            or (strokes is not None and bool(strokes[instance.window][instance.crop].any()))
        )

    def _differs(self, new: Instance) -> bool:
        return overlap(new, instance_of(self._tracked.found, new.id)) < self._settings.agreed
