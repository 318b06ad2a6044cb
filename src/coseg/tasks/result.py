"""What a run gives back in Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, overload

from coseg.core.arrays import Mask
from coseg.core.errors import ReadError
from coseg.reading.masks import decode_mask
from coseg.reading.sources import Source
from coseg.reports import page
from coseg.workspace.object_file import StoredObject

_SHOWN = 24


@dataclass(frozen=True)
class Outcome:
    """One image's part of a result."""

    source: Source
    mask: bytes | Path | ReadError
    """A PNG in memory or on disk, or why there is none."""
    facts: dict[str, Any]
    """Holds at least `present` and `score`."""

    def read_mask(self) -> Mask:
        if isinstance(self.mask, ReadError):
            raise self.mask
        return decode_mask(self.mask.read_bytes() if isinstance(self.mask, Path) else self.mask)


class Masks(Sequence[Mask]):
    """Bool arrays that are unpacked when they are asked for."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes = outcomes

    def __len__(self) -> int:
        return len(self._outcomes)

    @overload
    def __getitem__(self, index: int) -> Mask: ...
    @overload
    def __getitem__(self, index: slice) -> "Masks": ...
    def __getitem__(self, index: int | slice) -> "Mask | Masks":
        if isinstance(index, slice):
            return Masks(self._outcomes[index])
        return self._outcomes[index].read_mask()


class Result:
    """The sequences are in the order of the input. In a notebook it shows its overlays."""

    def __init__(
        self, outcomes: Sequence[Outcome], stored: StoredObject, failures: dict[str, str]
    ) -> None:
        self._outcomes = outcomes
        self.names = [outcome.source.name for outcome in outcomes]
        self.masks = Masks(outcomes)
        """Full size and upright. The mask of a file that failed raises its error."""
        self.present: list[bool] = [outcome.facts["present"] for outcome in outcomes]
        self.scores: list[float] = [outcome.facts["score"] for outcome in outcomes]
        """From 0 to 1. The likely mistakes have the lowest."""
        self.failures = failures
        """The files that could not be read, and why."""
        self.object = stored
        """Pass it as `object=` to find the same thing in new pictures, or `.save(path)` it."""
        self.objects: int = stored.header["things"]
        """How many things the group has in common. `pick=` chooses among them."""

    def __repr__(self) -> str:
        return f"<coseg result: found in {sum(self.present)} of {len(self.names)} pictures>"

    def _repr_html_(self) -> str:
        done = [outcome for outcome in self._outcomes if outcome.source.name not in self.failures]
        cards = []
        for outcome in sorted(done, key=lambda outcome: outcome.facts["score"])[:_SHOWN]:
            jpeg = page.preview(outcome.source.read().rgb, outcome.read_mask(), 60_000)
            cards.append(
                '<figure style="display:inline-block;margin:4px"><img style="height:150px" '
                f'src="{page.data_uri(jpeg)}"><figcaption>'
                f"{escape(outcome.source.name)}: {outcome.facts['score']:.2f}</figcaption></figure>"
            )
        found = f"Found in {sum(self.present)} of {len(self.names)} pictures; the least sure first."
        return f"<p>{escape(found if self.objects else page.NOTHING_SHARED)}</p>{''.join(cards)}"
