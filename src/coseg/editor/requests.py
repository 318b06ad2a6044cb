"""What a page may ask for, validated."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field, StrictInt, TypeAdapter

from coseg.workspace.actions import Corners, Line, Radius, parsed

_Name = Annotated[str, Field(max_length=64)]


class _Request(BaseModel):
    step: _Name = Field(default_factory=lambda: uuid4().hex[:16])
    """A request that is sent again after a lost answer has the same one."""
    tab: _Name = ""


class OnPicture(_Request):
    id: StrictInt
    seen: str | None = None
    """The version of the mask that the page showed."""
    view: Corners | None = None
    """The part of the picture that it showed."""


class Verdict(OnPicture):
    kind: Literal["accept", "absent", "clear", "open"]


class Click(OnPicture):
    kind: Literal["click"]
    label: Literal[1, 2] = 1
    """Object or background."""
    name: str | None = None
    """The class. The default is the first."""
    points: Annotated[Line, Field(max_length=1)]
    size: Annotated[int, Field(ge=-2, le=2)] = 0


class Brush(OnPicture):
    kind: Literal["stroke"]
    label: Literal[1, 2]
    name: str | None = None
    points: Line
    radius: Radius


class Frame(OnPicture):
    kind: Literal["box"]
    name: str | None = None
    box: Corners
    replaces: _Name | None = None
    """The mark of the box that was moved."""


class Regroup(OnPicture):
    kind: Literal["split", "merge", "relabel", "delete"]
    instances: tuple[int, ...] = ()
    name: str | None = None
    points: Line | tuple[()] = ()


class Erase(OnPicture):
    kind: Literal["erase"]
    marks: tuple[_Name, ...]


class AcceptAll(_Request):
    kind: Literal["accept-all"]
    pictures: tuple[tuple[StrictInt, str | None], ...]
    """Their ids, and the versions that were shown."""


class Rename(_Request):
    """Without an old name it adds a class, and without a new one it removes one."""

    kind: Literal["class"]
    old: str | None = None
    new: str | None = None


class Pick(_Request):
    kind: Literal["pick"]
    number: StrictInt
    offer: str | None = None
    """Identifies the list of objects that the number is from."""
    clears: bool = False
    """Whether the user agreed to clear the marks, which are about another object."""


class Turn(_Request):
    kind: Literal["undo", "redo"]


Gesture = Click | Brush | Frame
Request = Verdict | Gesture | Regroup | Erase | AcceptAll | Rename | Pick | Turn
_ADAPTER: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])


def parse_request(values: Mapping[str, Any]) -> Request:
    return parsed(_ADAPTER, values)
