"""The actions that the journal holds, validated. Importing pydantic is slow, so load this late."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from coseg.core.edits import Edit, Tool
from coseg.core.errors import UsageError
from coseg.core.files import digest
from coseg.core.guidance import Marks, Stroke
from coseg.core.resize import Box

MOST_POINTS = 20_000
_Number = Annotated[float, Field(strict=True, ge=-1e6, le=1e6)]
_Coordinate = Annotated[_Number, AfterValidator(lambda value: round(value, 2))]
_Pixel = Annotated[int, BeforeValidator(lambda x: round(x, 0) if isinstance(x, float) else x)]
Radius = Annotated[_Number, Field(gt=0)]
Line = Annotated[
    tuple[tuple[_Coordinate, _Coordinate], ...], Field(min_length=1, max_length=MOST_POINTS)
]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def _with_area(box: Box) -> Box:
    if not (0 <= box[0] < box[2] and 0 <= box[1] < box[3]):
        raise ValueError("the box is empty")
    return box


Corners = Annotated[tuple[_Pixel, _Pixel, _Pixel, _Pixel], AfterValidator(_with_area)]


class OnPicture(BaseModel):
    """The picture is known by its name, its file's digest and its pixels' digest."""

    image: Any = (
        None  # Not `str`, which pydantic limits to valid Unicode. A file's name may not be.
    )
    sha256: str
    pixels: str

    def applied_to(self, marks: Marks) -> Marks:
        raise NotImplementedError


class Change(OnPicture):
    """An `Edit` of the instances that were shown. It replaces an earlier one of the same `mark`."""

    kind: Literal["edit"] = "edit"
    base: _Digest
    tool: Tool
    mark: str
    label: str | None = None
    into: Annotated[int, Field(ge=1)] = 1
    instances: tuple[int, ...] = ()
    points: Line | tuple[()] = ()
    radius: _Number = 0
    box: Corners | None = None
    is_exclusive: bool = False
    region: str | None = None
    window: Corners | None = None

    @cached_property
    def edit(self) -> Edit:
        names = {each.name for each in fields(Edit)}
        return Edit(**{name: value for name, value in self if name in names})

    def applied_to(self, marks: Marks) -> Marks:
        edits = {each.mark: each for each in marks.edits} if marks.base == self.base else {}
        edits[self.mark] = self.edit
        earlier = marks if marks.earlier is None else marks.earlier
        return Marks(base=self.base, edits=tuple(edits.values()), earlier=earlier)


class Settle(OnPicture):
    """The instances that were shown are right. If there are none, the object is absent."""

    kind: Literal["settle"] = "settle"
    base: _Digest
    absent: bool = False
    teaches: bool = True

    def applied_to(self, marks: Marks) -> Marks:
        return Marks(base=self.base, accepted=self.base, absent=self.absent, teaches=self.teaches)


class Erase(OnPicture):
    kind: Literal["erase"] = "erase"
    marks: tuple[str, ...]

    def applied_to(self, marks: Marks) -> Marks:
        left = replace(
            marks,
            strokes=tuple(each for each in marks.strokes if mark_of(each) not in self.marks),
            boxes=tuple(each for each in marks.boxes if mark_of(each) not in self.marks),
            edits=tuple(each for each in marks.edits if each.mark not in self.marks),
        )
        if left.earlier is not None and not left.edits:
            return left.earlier
        # With nothing left to erase in it, an erasing stroke is no mark any more.
        return left if any(each.label for each in left.strokes) else replace(left, strokes=())


def mark_of(hint: Stroke | Box) -> str:
    return digest(hint)[:16]


class Paint(OnPicture):
    """Only release 0.1 recorded this, and `Frame`."""

    kind: Literal["stroke"] = "stroke"
    label: Literal[0, 1, 2]
    radius: Radius
    points: Line

    def applied_to(self, marks: Marks) -> Marks:
        strokes = (*marks.strokes, Stroke(self.label, self.radius, self.points))
        return replace(marks, absent=False, accepted=None, strokes=strokes)


class Frame(OnPicture):
    kind: Literal["box"] = "box"
    box: Corners

    def applied_to(self, marks: Marks) -> Marks:
        return Marks(marks.strokes, (*marks.boxes, self.box))


class Finish(OnPicture):
    """A mask that was retouched in the output folder, or accepted in release 0.1."""

    kind: Literal["accept", "retouch"]
    mask: _Digest

    def applied_to(self, marks: Marks) -> Marks:
        if self.kind == "retouch":
            return Marks(retouched=self.mask)
        return replace(marks, accepted=self.mask)


class Reset(OnPicture):
    kind: Literal["absent", "clear"]

    def applied_to(self, marks: Marks) -> Marks:
        return Marks(absent=self.kind == "absent")


class Pick(BaseModel):
    """Numbers mean little after another learning, so the object's classifier is noted too."""

    kind: Literal["pick"] = "pick"
    id: int | None = None
    model: str
    weights: Annotated[list[_Number], Field(min_length=1)]
    bias: _Number
    guidance: str | None = None
    """A key for all the guidance that there was at the time."""


class Classes(BaseModel):
    """The list of classes has changed. It was empty if the folder held one unnamed object."""

    kind: Literal["classes"] = "classes"
    names: tuple[str, ...]
    before: tuple[str, ...]
    renamed: tuple[tuple[str, str | None], ...] = ()
    """Old and new names. The instances of a class without a new one are deleted."""

    def applied_to(self, marks: Marks) -> Marks:
        if not marks.base:
            return marks
        renamed, classes = dict(self.renamed), marks.classes
        added = set(self.names) - {*self.before, *renamed.values()}
        if classes is not None:
            classes = tuple(filter(None, (renamed.get(name, name) for name in classes)))
        elif added:
            classes = tuple(name for name in self.names if name not in added)
        edits = [
            Edit("rename", digest(len(marks.edits), old), new, was=old) for old, new in self.renamed
        ]
        return replace(marks, edits=(*marks.edits, *edits), classes=classes)


class Turn(BaseModel):
    kind: Literal["undo", "redo", "unpick"]
    of: str | None = None
    """The step to undo or redo. The default is the last one."""


Action = Change | Settle | Erase | Paint | Frame | Finish | Reset | Pick | Classes | Turn
_ADAPTER: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="kind")])


def parse_action(values: Mapping[str, Any]) -> Action:
    return parsed(_ADAPTER, values)


def parsed[Parsed](adapter: TypeAdapter[Parsed], values: Mapping[str, Any]) -> Parsed:
    try:
        return adapter.validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise UsageError(
            f"Not an action that coseg knows ({where}: {first['msg']:.80})."
        ) from error
