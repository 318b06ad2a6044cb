"""Following objects away from one frame, in either direction of time.

Key frames form a chain, each remembered for the next. The frames between them feed nothing back,
so they run on other threads. All that is remembered follows from frames and their final masks,
which is why a sweep can take up where another stopped.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

import numpy as np

from coseg.core.arrays import Array
from coseg.core.picture import Picture
from coseg.core.resize import Box
from coseg.core.segmentation import Instance, Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.tracking.boxes import area_of, around, widened
from coseg.tracking.carry import Carrier
from coseg.tracking.edges import Evidence, outline
from coseg.tracking.footage import Footage, Step, instance_of
from coseg.tracking.looks import Camera, Memories, Sight, Wanted
from coseg.tracking.search import Scene, Search

_BATCHES_AHEAD = 2
_MOST_LOOKS = 3
_WIDE, _NARROW = 0.5, 0.1  # Margins for the flow, where the objects' new place is unknown or known.


@dataclass(frozen=True)
class _Key:
    number: int
    scene: Scene
    found: Segmentation
    memories: Mapping[int, Memories]
    """Of every object, with this frame's if it is there."""
    earlier: Segmentation | None = None
    """The answer for the key frame before."""


class Sweep:
    def __init__(self, camera: Camera, backbone: Backbone, footage: Footage, map_: Map) -> None:
        self._camera, self._backbone, self._footage, self._map = camera, backbone, footage, map_
        self._settings = camera.settings
        # A frame between leaves no memory, so a flaw in it does not spread.
        self._lesser_camera = replace(camera, settings=replace(camera.settings, crowd_gain=1))
        self._anchors: dict[int, list[tuple[Scene, Instance]]] = {}
        self._last_seen: dict[int, tuple[int, Instance]] = {}
        self._searches: dict[int, Search] = {}

    def run(
        self,
        origin: Step,
        direction: int,
        anchors: Sequence[Step],
        known: Mapping[int, Segmentation],
        until: int | None = None,
    ) -> Iterator[Step]:
        """An answer for each readable frame beyond the origin, in order.

        anchors: guided frames with the instances that their guidance settles. Those are followed.
        known: the answers of an earlier sweep that stopped. They are not given again.
        until: the last frame that is wanted. It changes no answer.
        """
        numbers, stride = self._footage.beyond(origin.number, direction), self._settings.stride
        # Key frames go by their numbers, so that guidance does not move them.
        batches = [[*batch] for _, batch in groupby(numbers, lambda n: -direction * n // stride)]
        if until is not None:
            batches = [each for each in batches if (until - each[0]) * direction >= 0]
        done = len([*takewhile(lambda batch: all(n in known for n in batch), batches)])
        if done == len(batches):
            return
        key = self._first_key(origin, anchors)
        waiting: deque[tuple[Iterable[Step], Step]] = deque()
        for batch in self._without_forgotten(batches, done, known):
            frames = [(n, picture) for n in batch if (picture := self._footage.read(n))]
            if not frames:
                continue
            (number, picture), before = frames.pop(), key
            key = self._next_key(before, number, picture, known.get(number))
            tasks = [(before, key, *frame) for frame in frames if frame[0] not in known]
            between = self._map(lambda task: self._between(*task), tasks)
            waiting.append((between, Step(number, picture, key.found)))
            while len(waiting) > _BATCHES_AHEAD:
                yield from _new_steps(*waiting.popleft(), known)
        for entry in waiting:
            yield from _new_steps(*entry, known)

    def _without_forgotten(
        self, batches: list[list[int]], done: int, known: Mapping[int, Segmentation]
    ) -> list[list[int]]:
        """Of the batches that are done, only key frames that left a memory are seen again."""
        seen: dict[int, deque[int]] = {}
        for place, batch in enumerate(batches[:done]):
            for each in known[batch[-1]].instances:
                seen.setdefault(each.id, deque(maxlen=self._settings.recent)).append(place)
        # A key frame's look was aimed from the two before it.
        kept = {
            p - back for places in [*seen.values(), [done - 1]] for p in places for back in range(3)
        }
        return [batches[place][-1:] for place in sorted(kept) if place >= 0] + batches[done:]

    def _first_key(self, origin: Step, anchors: Sequence[Step]) -> _Key:
        guided: dict[int, list[Array]] = {}
        for step in anchors:
            scene, instances = self._scene(step.picture), step.found.instances
            remembered = self._camera.remember(scene.image, instances)
            for each in instances:
                guided.setdefault(each.id, []).append(remembered[each.id])
                self._anchors.setdefault(each.id, []).append((scene, each))
        memories = {id_: Memories(tuple(parts)) for id_, parts in guided.items()}
        key = _Key(origin.number, self._scene(origin.picture), origin.found, memories)
        settled = {i.id for s in anchors if s.number == origin.number for i in s.found.instances}
        tracked = [each for each in origin.found.instances if each.id not in settled]
        return self._remembered(key, tracked, ())

    def _next_key(
        self, before: _Key, number: int, picture: Picture, known: Segmentation | None
    ) -> _Key:
        scene, visible = self._scene(picture), before.found.instances
        steady: dict[int, Evidence] = {}
        if visible:
            reach = Carrier.reach(visible, _WIDE)
            carrier = Carrier(before.scene.image, scene.image, reach, self._settings)
            steady = {each.id: carrier.steadying(each) for each in visible}
        wanted = [
            (each.id, _expected(each, instance_of(before.earlier, each.id), steady[each.id]))
            for each in visible
        ]
        lost = [id_ for id_ in before.memories if id_ not in steady]
        wanted += self._sought(lost, before, number, scene)
        sights = self._camera.aim(scene.image, wanted)
        if known is None:
            found = self._recalled(sights, before.memories, scene, lost)
            if vanished := [id_ for id_ in steady if id_ not in found]:
                again = self._camera.aim(scene.image, self._sought(vanished, before, None, scene))
                found |= self._recalled(again, before.memories, scene, vanished)
            has_lost = len(found) < len(before.memories)
            known = outline(
                scene.image, [*found.values()], steady, self._settings, has_lost=has_lost
            )
        return self._remembered(
            _Key(number, scene, known, before.memories, before.found), known.instances, sights
        )

    def _remembered(self, key: _Key, new: Sequence[Instance], sights: Sequence[Sight]) -> _Key:
        memories = dict(key.memories)
        for id_, memory in self._camera.remember(key.scene.image, new, sights).items():
            recent = (memory, *memories[id_].recent)[: self._settings.recent]
            memories[id_] = replace(memories[id_], recent=recent)
        for each in key.found.instances:
            self._last_seen[each.id] = key.number, each
            self._searches.pop(each.id, None)
        return replace(key, memories=memories)

    def _sought(
        self, lost: Sequence[int], before: _Key, number: int | None, scene: Scene
    ) -> Iterator[Wanted]:
        """Places for lost objects. Given the frame's number, also where each was last seen."""
        for id_ in lost:
            if id_ not in self._searches:
                own = instance_of(before.found, id_)
                sightings = [*self._anchors[id_], *([(before.scene, own)] if own else [])]
                self._searches[id_] = Search(sightings, before.scene, own, self._settings)
            taken = [each for each in before.found.instances if each.id != id_]
            if box := self._searches[id_].look(scene, taken):
                yield id_, box
            when, last = self._last_seen.get(id_, (0, None))
            if last and number is not None and abs(number - when) <= self._settings.patience:
                yield id_, last.box

    def _recalled(
        self,
        sights: Sequence[Sight],
        memories: Mapping[int, Memories],
        scene: Scene,
        lost: Sequence[int] = (),
    ) -> dict[int, Evidence]:
        """The objects that are there. One that runs out of its sight gets another, further on."""

        def is_there(found: Evidence) -> bool:
            if found.id in lost and self._searches[found.id].is_look_alike(found):
                return False
            least = self._settings.sure_return if found.id in lost else 0
            return found.presence > least and area_of(found.box) > 0

        shape = scene.image.shape
        found: dict[int, Evidence] = {}
        for _ in range(_MOST_LOOKS):
            answers = [(sight, sight.recall(memories[sight.id])) for sight in sights]
            answers.sort(key=lambda answer: answer[1].presence)
            best = {sight.id: (sight, each) for sight, each in answers if is_there(each)}
            found |= {id_: each for id_, (_, each) in best.items()}
            cut_off = [
                (id_, box) for id_, (s, f) in best.items() if (box := s.beyond(f.box, shape))
            ]
            sights = self._camera.aim(scene.image, cut_off, sights)
        return found

    def _between(self, before: _Key, after: _Key, number: int, picture: Picture) -> Step:
        """From the key frames on either side: by flow where they agree, or else by a look."""
        keys, settings, image = (before, after), self._settings, picture.rgb
        pairs = {id_: [instance_of(key.found, id_) for key in keys] for id_ in after.memories}
        carried: dict[int, Evidence] = {}
        steady: dict[int, Evidence] = {}
        if both := {id_: (a, b) for id_, (a, b) in pairs.items() if a and b}:
            reach = Carrier.reach([each for pair in both.values() for each in pair], _NARROW)
            first, second = (Carrier(key.scene.image, image, reach, settings) for key in keys)
            share = (number - before.number) / (after.number - before.number)
            for id_, (a, b) in both.items():
                blend, agreement = first.met(a, second, b, share)
                if agreement > settings.least_agreement and area_of(blend.box):
                    carried[id_] = blend
                else:
                    bias = agreement * settings.steadiness * blend.logits.clip(-1, 1)
                    steady[id_] = replace(blend, logits=bias)
        wanted = [
            (id_, around(each.box for each in pair if each))
            for id_, pair in pairs.items()
            if any(pair) and id_ not in carried
        ]
        sights = self._lesser_camera.aim(image, wanted)
        found = carried | self._recalled(sights, after.memories, self._scene(picture))
        has_lost = len(found) < len(pairs)
        return Step(
            number, picture, outline(image, [*found.values()], steady, settings, has_lost=has_lost)
        )

    def _scene(self, picture: Picture) -> Scene:
        return Scene(picture.rgb, self._backbone, self._settings)


def _expected(instance: Instance, earlier: Instance | None, carried: Evidence) -> Box:
    """Round where it was, where the flow takes it, and where it gets by going on as it did."""
    boxes = [instance.box, carried.box]
    if earlier:
        x, y = np.subtract(instance.box, earlier.box).reshape(2, 2).mean(0).astype(int).tolist()
        left, top, right, bottom = instance.box
        boxes.append(widened((left + x, top + y, right + x, bottom + y), 0, instance.shape))
    return around(filter(area_of, boxes))


def _new_steps(between: Iterable[Step], key: Step, known: Mapping[int, Segmentation]) -> list[Step]:
    return [step for step in (*between, key) if step.number not in known]
