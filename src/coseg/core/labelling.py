"""What a user says about the classes in one picture. It is compressed, and always at full size."""

from dataclasses import dataclass

from coseg.core.arrays import Shape
from coseg.core.resize import Box
from coseg.core.segmentation import Instance

Click = tuple[int, int, bool]
"""A pixel's column and row, and whether it is on the object."""


@dataclass(frozen=True)
class Labelling:
    shape: Shape
    instances: tuple[Instance, ...] = ()
    """They come back as they are."""
    boxes: tuple[tuple[str, Box], ...] = ()
    """Each holds one instance of its class. The result has no other of that class."""
    clicks: tuple[tuple[str, Click], ...] = ()
    strokes: tuple[tuple[Instance, bool], ...] = ()
    """Pixels that are of a class, or are not."""
    finished: frozenset[str] = frozenset()
    """The classes of which the picture holds no more than its instances and boxes."""
    is_complete: bool = False
    """Whether that goes for all classes."""

    def closes(self, label: str) -> bool:
        return self.is_complete or label in self.finished

    @property
    def labels(self) -> set[str]:
        """The classes that it points at."""
        return {
            *(each.label for each in self.instances),
            *(label for label, _ in self.boxes),
            *(label for label, click in self.clicks if click[2]),
            *(each.label for each, is_on in self.strokes if is_on),
        }

    @property
    def parts(self) -> tuple[object, ...]:
        """All of it, for a digest."""
        drawn = [(each, each.packed) for each in (*self.instances, *(s for s, _ in self.strokes))]
        sides = [is_on for _, is_on in self.strokes]
        return drawn, sides, self.boxes, self.clicks, sorted(self.finished), self.is_complete
