"""The actions that the journal holds, validated. Importing pydantic is slow, so load this late."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError, model_validator

from coseg.core.errors import UsageError
from coseg.core.guidance import Marks, Stroke

MOST_POINTS = 20_000
_Number = Annotated[float, Field(strict=True, ge=-1e6, le=1e6)]
_Coordinate = Annotated[_Number, AfterValidator(lambda value: round(value, 2))]
_Pixel = Annotated[_Number, AfterValidator(round)]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class OnPicture(BaseModel):
    """The picture is known by its name, its file's digest and its pixels' digest."""

    image: Any = (
        None  # Not `str`, which pydantic limits to valid Unicode. A file's name may not be.
    )
    sha256: str
    pixels: str

    def applied_to(self, marks: Marks) -> Marks:
        raise NotImplementedError


class Paint(OnPicture):
    kind: Literal["stroke"] = "stroke"
    label: Literal[0, 1, 2]
    radius: Annotated[_Number, Field(gt=0)]
    points: Annotated[
        tuple[tuple[_Coordinate, _Coordinate], ...], Field(min_length=1, max_length=MOST_POINTS)
    ]

    def applied_to(self, marks: Marks) -> Marks:
        strokes = (*marks.strokes, Stroke(self.label, self.radius, self.points))
        return replace(marks, absent=False, accepted=None, strokes=strokes)


class Frame(OnPicture):
    kind: Literal["box"] = "box"
    box: tuple[_Pixel, _Pixel, _Pixel, _Pixel]

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        left, top, right, bottom = self.box
        if not (0 <= left < right and 0 <= top < bottom):
            raise ValueError("the box is empty")
        return self

    def applied_to(self, marks: Marks) -> Marks:
        left, top, right, bottom = map(int, self.box)
        boxes = (*marks.boxes, (left, top, right, bottom))
        return Marks(marks.strokes, boxes)


class Finish(OnPicture):
    """A mask that was accepted in the editor, or retouched in the output folder."""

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


class Step(BaseModel):
    kind: Literal["undo", "redo", "unpick"]


Action = Paint | Frame | Finish | Reset | Pick | Step
_ADAPTER: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="kind")])


def parse_action(fields: Mapping[str, Any]) -> Action:
    try:
        return _ADAPTER.validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise UsageError(
            f"Not an action that coseg knows ({where}: {first['msg']:.80})."
        ) from error
