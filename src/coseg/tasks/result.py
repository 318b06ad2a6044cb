"""What a run gives back in Python."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import overload

from coseg.core.arrays import Mask
from coseg.core.errors import ReadError
from coseg.core.segmentation import Segmentation
from coseg.reports.page import NOTHING_SHARED, Card, render_notebook
from coseg.reports.previews import instance_preview
from coseg.tasks.model import presented
from coseg.tasks.run import Run

_SHOWN, _SHOWN_PIXELS = 24, 60_000


class _OnAccess[Value](Sequence[Value]):
    """A sequence whose items are made when they are asked for."""

    def __init__(self, make: Callable[[int], Value], indices: range) -> None:
        self._make, self._indices = make, indices

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Value]: ...
    def __getitem__(self, index: int | slice) -> Value | Sequence[Value]:
        if isinstance(index, slice):
            return _OnAccess(self._make, self._indices[index])
        return self._make(self._indices[index])


class Result:
    """The sequences are in the order of the input. In a notebook it shows its overlays."""

    def __init__(self, run: Run) -> None:
        self._sources, self._answers = run.sources, [run.answers[s] for s in run.sources]
        self._found = [a if isinstance(a, Segmentation) else None for a in self._answers]
        self.names = [source.name for source in run.sources]
        self.segmentations: Sequence[Segmentation] = _OnAccess(
            self._segmentation, range(len(self.names))
        )
        """That of a file that could not be read raises its error."""
        self.masks: Sequence[Mask] = _OnAccess(self._mask, range(len(self.names)))
        """Bool, full size and upright. Each is unpacked when it is asked for."""
        self.present = [bool(found and found.present) for found in self._found]
        self.scores = [found.score if found else 0.0 for found in self._found]
        """From 0 to 1. The likely mistakes have the lowest."""
        self.failures = run.failures
        """The files that could not be read or written, and why."""
        self.object = run.model
        """The `Model`. Pass it as `object=`, or call its `predict` or `save`."""
        self.classes = tuple(run.workspace.state.names) if run.workspace else run.model.classes
        """The class names, in the order of their numbers in exports."""
        self.objects = len(run.model.objects)
        """How many objects the group has in common. `pick=` chooses among them."""

    @property
    def counts(self) -> dict[str, int]:
        """The number of instances of each class, over all pictures."""
        found = (each.labelled(self.object.label) for each in self._found if each)
        counts = Counter(instance.label for each in found for instance in each.instances)
        return {name: counts[name] for name in self.classes}

    def __repr__(self) -> str:
        return f"<coseg result: found in {sum(self.present)} of {len(self.names)} pictures>"

    def _repr_html_(self) -> str:
        done = [(source, found) for source, found in zip(self._sources, self._found) if found]
        cards = [
            Card(
                s.name,
                f.score,
                instance_preview(s.read_pixels(_SHOWN_PIXELS).rgb, f, _SHOWN_PIXELS),
            )
            for s, f in sorted(done, key=lambda pair: pair[1].score)[:_SHOWN]
        ]
        count = f"Found in {sum(self.present)} of {len(self.names)} pictures; the least sure first."
        return render_notebook(count if self.objects else NOTHING_SHARED, cards)

    def _segmentation(self, index: int) -> Segmentation:
        if isinstance(answer := self._answers[index], ReadError):
            raise answer
        return presented(answer, self._sources[index], self.object.label, self.classes)

    def _mask(self, index: int) -> Mask:
        return self._segmentation(index).mask
