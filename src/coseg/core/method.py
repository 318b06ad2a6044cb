"""The interface between a run and the ways to learn an object and find it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, Self

from coseg.core.arrays import Array, Rgb
from coseg.core.errors import UsageError
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map

NO_PICK = (
    "`pick=` chooses among unnamed objects, and these are classes. "
    "Point at what you mean with `box=` or `point=`."
)


@dataclass(frozen=True)
class Landmark:
    """What identifies an object from one learning to the next: its linear score on patches."""

    id: int | None
    backbone: str
    weights: Array
    bias: float


@dataclass(frozen=True)
class Earlier:
    """What an earlier learning on the same group found, and what the user picked from it."""

    objects: tuple[Landmark, ...] = ()
    picked: Landmark | None = None
    is_firm: bool = False
    """Whether the pick is newer than all guidance, and so overrules it."""

    def on(self, backbone: str, length: int) -> Earlier:
        """Without what was learned on another network."""

        def fits(each: Landmark) -> bool:
            return (each.backbone, len(each.weights)) == (backbone, length)

        picked = self.picked if self.picked and fits(self.picked) else None
        return Earlier(tuple(filter(fits, self.objects)), picked, self.is_firm)


Reader = Callable[[int | None], Picture | None]
"""Reads a picture, at reduced size if only so many pixels are needed. None if it is unreadable."""


@dataclass(frozen=True)
class Rest:
    """The pictures of a group that are not in its sample, and so not in memory."""

    readers: Sequence[Reader] = ()
    """They give the pictures without guidance."""
    key: str = ""
    """Identifies those pictures."""
    guided: Sequence[Reader] = ()
    """They give overviews with their guidance."""
    map: Map = map
    """It may lead to a cluster, so what it is given must pickle."""


NO_REST = Rest()


@dataclass(frozen=True, kw_only=True)
class Learned:
    """What a method learned from a group. It holds plain data, and no network."""

    method: ClassVar[str]
    backbone: str | None = None
    """The identity of the network whose features it needs."""
    ids: tuple[int, ...]
    """The numbers of the objects that the group shares. There may be none."""
    chosen: int = 1
    rivals: tuple[int, ...] = ()
    """The others that may well be meant. They are not saved with the rest."""
    figures: Mapping[int, Rgb] = field(default_factory=dict, repr=False)
    """Numbered pictures for the report. They are not saved with the rest."""

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return ()

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that it gives to instances. There are none if the caller names them."""
        return ()

    def about(self, image: str) -> Self:
        """The part that decides the mask of the picture with this name."""
        return self

    def choosing(self, pick: int) -> Self:
        if self.classes:
            raise UsageError(NO_PICK)
        if pick not in (self.ids or (1,)):
            numbers = ", ".join(map(str, self.ids))
            held = f"the objects are {numbers}" if self.ids else "these pictures share no object"
            raise UsageError(f"Cannot pick number {pick}: {held}.")
        return type(self)(**{**vars(self), "chosen": pick})

    def check_backbone(self, identity: str | None) -> None:
        if self.backbone != identity:
            raise UsageError(
                "The object was learned with another network. Pass the same `model=` as then. "
                "To search with it, learn it without `quality='best'`, whose network is larger."
            )


class Method[Kind: Learned](Protocol):
    """A method must pickle, so that a cluster's workers can predict with it."""

    @property
    def settings(self) -> Mapping[str, object]:
        """JSON values for everything that decides the result, for the report and for resuming."""

    @property
    def sample_size(self) -> int: ...

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> Kind: ...

    def check(self, learned: Kind) -> None:
        """Raise `UsageError` if it was learned with another network, or does not fit this one."""

    def predict(self, learned: Kind, picture: Picture) -> Segmentation: ...
