"""What the tracker is given, and what it gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from coseg.core.picture import Picture
from coseg.core.segmentation import Instance, Segmentation


@dataclass(frozen=True)
class Step:
    number: int
    picture: Picture
    found: Segmentation
    stage: int = 0
    """The answer follows from the guidance on `Footage.stops` up to this place, and on no more."""
    basis: str = ""
    """If it was merely tracked: identifies the guided masks that it was tracked from."""


@dataclass(frozen=True)
class Footage:
    count: int
    read: Callable[[int], Picture | None]
    """A frame at full size with its guidance, or None if it cannot be read. Threads call it."""
    guided: Sequence[int]
    """The frames that have guidance."""
    seed: tuple[int, Segmentation] | None = None
    """A frame and the objects in it, for a clip whose guidance points at none."""
    start: int | None = None
    """A guided frame to start from, in place of the one that `origin` would choose."""

    @cached_property
    def origin(self) -> int | None:
        """The frame that the track starts from. Marks that were made later do not move it."""
        if self.seed:
            return self.seed[0]
        if self.start is not None:
            return self.start
        ranks = []
        for number in sorted(self.guided):
            if (picture := self.read(number)) and (guidance := picture.guidance).points_at_object:
                # Clicks, and strokes even more, may be mere corrections.
                is_whole = guidance.example is not None or guidance.boxes is not None
                if is_whole and not guidance.order:
                    return number
                is_stroke = not (is_whole or guidance.clicks[:, 2].any())
                ranks.append((is_stroke, guidance.order, number))
        return min(ranks)[2] if ranks else None

    @cached_property
    def order(self) -> list[int]:
        """All frames as they are first tracked: back from the origin, and then on from it."""
        origin = self.origin or 0
        return [*range(origin, -1, -1), *range(origin + 1, self.count)]

    @cached_property
    def stops(self) -> list[int]:
        """The origin and the guided frames, in that order."""
        guided = {self.order[0], *filter(self.read, self.guided)}
        return [number for number in self.order if number in guided]

    def beyond(self, number: int, direction: int) -> range:
        return range(number + direction, self.count if direction > 0 else -1, direction)

    def resumable(self, stages: Mapping[int, int]) -> list[int]:
        """The frames whose earlier answers can stay, given the stage of each that there is.

        Those are the ones up to the first gap, unless a guided frame beyond it has corrected them.
        """
        reached, stops = len(self.stops), set(self.stops)
        while True:
            done = list(self._until_gap({n for n, stage in stages.items() if stage < reached}))
            if reached == (reached := len(stops.intersection(done))):
                return done

    def _until_gap(self, answered: set[int]) -> Iterator[int]:
        for number in self.order:
            if number in answered:
                yield number
            elif self.read(number):
                return


def instance_of(found: Segmentation | None, id_: int) -> Instance | None:
    return next((each for each in found.instances if each.id == id_), None) if found else None
