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
from coseg.core.boxes import area_of, around, widened
from coseg.core.picture import Picture
from coseg.core.resize import Box
from coseg.core.segmentation import Instance, Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.tracking.carry import Carrier
from coseg.tracking.edges import Evidence, outline
from coseg.tracking.footage import Footage, Step, instance_of
from coseg.tracking.looks import Camera, Sight, Wanted
from coseg.tracking.search import Scene, Search, Sighting, resemblance
from coseg.tracking.shots import CutWatch

_BATCHES_AHEAD = 2
_MOST_LOOKS = 3
_WIDE, _NARROW = 0.5, 0.1  # Margins for the flow, where the objects' new place is unknown or known.


@dataclass(frozen=True)
class _Object:
    """What is remembered of one."""

    anchors: tuple[Sighting, ...] = ()
    guided: tuple[Array, ...] = ()
    """SAM's memories of those."""
    last: Sighting | None = None
    recent: tuple[Array, ...] = ()
    """SAM's memories of the latest key frames that it was in, the nearest first."""

    @property
    def sightings(self) -> tuple[Sighting, ...]:
        return (*self.anchors, self.last) if self.last else self.anchors


@dataclass(frozen=True)
class _Key:
    scene: Scene
    found: Segmentation
    objects: Mapping[int, _Object]
    """All that are followed, whether they are in this frame or not."""
    earlier: Segmentation | None = None
    """The answer for the key frame before."""
    cuts: Sequence[int] = ()
    """The frames since then, this one included, that begin a shot."""


class Sweep:
    def __init__(self, camera: Camera, backbone: Backbone, footage: Footage, map_: Map) -> None:
        self._camera, self._backbone, self._footage, self._map = camera, backbone, footage, map_
        self._settings = camera.settings
        # A frame between leaves no memory, so a flaw in it does not spread.
        self._lesser_camera = replace(camera, settings=replace(camera.settings, crowd_gain=1))
        self._searches: dict[int, Search] = {}
        self._watch = CutWatch(footage.read, footage.count)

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
        read = self._watch.read
        done = [*takewhile(lambda batch: all(n in known or not read(n) for n in batch), batches)]
        if len(done) == len(batches):
            return
        key = self._first_key(origin, anchors)
        waiting: deque[tuple[Iterable[Step], Step]] = deque()
        for batch in [*self._unforgotten(done, known), *batches[len(done) :]]:
            frames = [(n, picture) for n in batch if (picture := read(n))]
            if not frames:
                continue
            (number, picture), before = frames.pop(), key
            since = range(before.scene.number + direction, number + direction, direction)
            cuts = self._watch.first_after_cuts(since[-stride:])
            key = self._next_key(before, self._scene(number, picture), cuts, known.get(number))
            tasks = [(before, key, *frame) for frame in frames if frame[0] not in known]
            between = self._map(lambda task: self._between(*task), tasks)
            waiting.append((between, Step(number, picture, key.found)))
            while len(waiting) > _BATCHES_AHEAD:
                yield from _new_steps(*waiting.popleft(), known)
        for entry in waiting:
            yield from _new_steps(*entry, known)

    def recall(self, at: Step, wanted: Wanted, anchors: Sequence[Step]) -> Instance | None:
        """An object at one place in one frame, from its guided frames alone."""
        scene = self._scene(at.number, at.picture)
        sights = self._camera.aim(scene.image, [wanted])
        found = [*self._recalled(sights, self._anchored(anchors), scene).values()]
        return instance_of(outline(at.picture, found, {}, self._settings), wanted[0])

    def _unforgotten(
        self, done: Sequence[list[int]], known: Mapping[int, Segmentation]
    ) -> list[list[int]]:
        """Of the batches that are done, only key frames that left a memory are seen again."""
        keys = [key for batch in done for key in [n for n in batch if n in known][-1:]]
        seen: dict[int, deque[int]] = {}
        for place, number in enumerate(keys):
            for each in known[number].instances:
                seen.setdefault(each.id, deque(maxlen=self._settings.recent)).append(place)
        places = {len(keys) - 1}.union(*seen.values())
        # A key frame's look was aimed from the two before it.
        kept = {place - back for place in places for back in range(3)}
        return [[keys[place]] for place in sorted(kept) if place >= 0]

    def _anchored(self, anchors: Sequence[Step]) -> dict[int, _Object]:
        objects: dict[int, _Object] = {}
        for step in anchors:
            scene = self._scene(step.number, step.picture)
            memories = self._camera.remember(scene.image, step.found.instances)
            for each in step.found.instances:
                old = objects.get(each.id, _Object())
                sighting, memory = Sighting(scene, each), memories[each.id]
                objects[each.id] = _Object((*old.anchors, sighting), (*old.guided, memory))
        return objects

    def _first_key(self, origin: Step, anchors: Sequence[Step]) -> _Key:
        key = _Key(
            self._scene(origin.number, origin.picture), origin.found, self._anchored(anchors)
        )
        settled = {i.id for s in anchors if s.number == origin.number for i in s.found.instances}
        return self._remembered(key, [i for i in origin.found.instances if i.id not in settled], ())

    def _next_key(
        self, before: _Key, scene: Scene, cuts: Sequence[int], found: Segmentation | None
    ) -> _Key:
        """If its answer is known, the frame is only remembered."""
        # After a cut, SAM may take whatever lies in an object's place. So all count as lost.
        visible, objects = () if cuts else before.found.instances, before.objects
        steady: dict[int, Evidence] = {}
        if visible:
            reach = Carrier.reach(visible, _WIDE)
            carrier = Carrier(before.scene.image, scene.image, reach, self._settings)
            steady = {each.id: carrier.steadying(each) for each in visible}
        wanted = [(i.id, _expected(i, before.earlier, steady[i.id])) for i in visible]
        lost = [id_ for id_ in objects if id_ not in steady]
        wanted += self._sought(lost, before, scene, visible)
        for id_ in lost:
            last = objects[id_].last
            if last and abs(scene.number - last.scene.number) <= self._settings.patience:
                wanted.append((id_, last.instance.box))
        sights = self._camera.aim(scene.image, wanted)
        if found is None:
            seen = self._recalled(sights, objects, scene, lost)
            if vanished := [id_ for id_ in steady if id_ not in seen]:
                sought = self._sought(vanished, before, scene, visible)
                again = self._camera.aim(scene.image, sought)
                seen |= self._recalled(again, objects, scene, vanished)
            found = outline(scene.picture, [*seen.values()], steady, self._settings, len(objects))
        for each in found.instances:
            self._searches.pop(each.id, None)
        key = _Key(scene, found, objects, None if cuts else before.found, cuts)
        return self._remembered(key, found.instances, sights)

    def _remembered(self, key: _Key, new: Sequence[Instance], sights: Sequence[Sight]) -> _Key:
        objects = dict(key.objects)
        for id_, memory in self._camera.remember(key.scene.image, new, sights).items():
            recent = (memory, *objects[id_].recent)[: self._settings.recent]
            objects[id_] = replace(objects[id_], recent=recent)
        for each in key.found.instances:
            objects[each.id] = replace(objects[each.id], last=Sighting(key.scene, each))
        return replace(key, objects=objects)

    def _sought(
        self, lost: Sequence[int], before: _Key, scene: Scene, visible: Sequence[Instance]
    ) -> Iterator[Wanted]:
        """The likeliest place in the whole frame for each lost object."""
        for id_ in lost:
            if id_ not in self._searches:
                sightings, own = before.objects[id_].sightings, instance_of(before.found, id_)
                self._searches[id_] = Search(sightings, before.scene, own)
            taken = [each for each in visible if each.id != id_]
            if box := self._searches[id_].look(scene, taken):
                yield id_, box

    def _recalled(
        self,
        sights: Sequence[Sight],
        objects: Mapping[int, _Object],
        scene: Scene,
        lost: Sequence[int] = (),
    ) -> dict[int, Evidence]:
        """The objects that are there. One that runs out of its sight gets another, further on."""
        settings, shape = self._settings, scene.image.shape

        def is_there(found: Evidence) -> bool:
            is_lost = found.id in lost
            if found.presence < settings.sure_return * is_lost or not area_of(found.box):
                return False
            if is_lost and self._searches[found.id].is_look_alike(found):
                return False
            is_clear = found.quality > settings.doubtful and not is_lost
            return (
                is_clear
                or resemblance(scene, found, objects[found.id].sightings)
                > settings.same_looks[is_lost]
            )

        seen: dict[int, Evidence] = {}
        for _ in range(_MOST_LOOKS):
            answers = [(s, s.recall(objects[s.id].guided, objects[s.id].recent)) for s in sights]
            answers.sort(key=lambda answer: answer[1].presence)
            best = {sight.id: (sight, found) for sight, found in answers if is_there(found)}
            seen |= {id_: found for id_, (_, found) in best.items()}
            cut_off = [(s.id, box) for s, f in best.values() if (box := s.beyond(f.box, shape))]
            sights = self._camera.aim(scene.image, cut_off, sights)
        return seen

    def _between(self, before: _Key, after: _Key, number: int, picture: Picture) -> Step:
        """From the key frames on either side: by flow where they agree, or else by a look."""
        keys, settings, image = (before, after), self._settings, picture.rgb
        passed = [(cut - number) * (after.scene.number - number) <= 0 for cut in after.cuts]
        in_shot = None if any(passed) else before.found, after.found if all(passed) else None
        pairs = {id_: [instance_of(found, id_) for found in in_shot] for id_ in after.objects}
        carried: dict[int, Evidence] = {}
        steady: dict[int, Evidence] = {}
        if both := {id_: (a, b) for id_, (a, b) in pairs.items() if a and b}:
            reach = Carrier.reach([each for pair in both.values() for each in pair], _NARROW)
            first, second = (Carrier(key.scene.image, image, reach, settings) for key in keys)
            share = (number - before.scene.number) / (after.scene.number - before.scene.number)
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
        seen = carried | self._recalled(sights, after.objects, self._scene(number, picture))
        return Step(
            number, picture, outline(picture, [*seen.values()], steady, settings, len(pairs))
        )

    def _scene(self, number: int, picture: Picture) -> Scene:
        return Scene(number, picture, self._backbone, self._settings)


def _expected(instance: Instance, earlier: Segmentation | None, carried: Evidence) -> Box:
    """Round where it was, where the flow takes it, and where it gets by going on as it did."""
    boxes = [instance.box, carried.box]
    if before := instance_of(earlier, instance.id):
        x, y = np.subtract(instance.box, before.box).reshape(2, 2).mean(0).astype(int).tolist()
        left, top, right, bottom = instance.box
        boxes.append(widened((left + x, top + y, right + x, bottom + y), 0, instance.shape))
    return around(filter(area_of, boxes))


def _new_steps(between: Iterable[Step], key: Step, known: Mapping[int, Segmentation]) -> list[Step]:
    return [step for step in (*between, key) if step.number not in known]
