"""What a user says about one picture: as arrays, and as the editor's strokes and boxes."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.edits import Edit
from coseg.core.labelling import Click as Click
from coseg.core.labelling import Labelling
from coseg.core.resize import Box, Window, box_of, resize_mask, touched

OBJECT, BACKGROUND = 1, 2
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Guidance:
    """Arrays of the picture's shape, each optional."""

    example: Mask | None = None
    """The finished mask."""
    strokes: Array | None = None
    """0, OBJECT or BACKGROUND at each pixel."""
    boxes: Mask | None = None
    """The object lies inside, and is what the boxes frame."""
    opaque: Mask | None = None
    """The object lies inside; the rest of the picture is transparent."""
    instances: Array | None = None
    """The example's own instance numbers, if it is a label image. Only kept at full size."""
    mended: Mask | None = None
    """If the example is only a found mask with some edits: the pixels that those changed."""
    frames: Array = field(default_factory=lambda: np.zeros((0, 4)))
    """The boxes one by one, as x0, y0, x1, y1 in shares of the width and height."""
    clicks: Array = field(default_factory=lambda: np.zeros((0, 3)))
    """x and y in the same shares, and 1 on the object or 0 off it. Each is in `strokes` too."""
    order: int = 0
    """When it was first given, among the group's. All that a call brings is 0."""
    labelling: Labelling | None = None
    """All that names a class. The other fields then speak of all classes together."""

    @property
    def layers(self) -> tuple[Array | None, ...]:
        return self.example, self.strokes, self.boxes, self.opaque

    @property
    def points_at_object(self) -> bool:
        return (
            (self.example is not None and bool(self.example.any()))
            or (self.strokes is not None and bool((self.strokes == OBJECT).any()))
            or self.boxes is not None
        )

    @property
    def given(self) -> bool:
        """Whether the user said anything. Transparency is part of the picture."""
        return any(part is not None for part in (self.example, self.strokes, self.boxes))

    def cropped(self, window: Window) -> Guidance:
        example, strokes, boxes, opaque = (None if a is None else a[window] for a in self.layers)
        frames, clicks = self.frames, self.clicks
        if (full := self.boxes if self.strokes is None else self.strokes) is not None:
            start, stop = np.reshape(box_of(window), (2, 2)) / full.shape[::-1]
            frames = (frames - np.tile(start, 2)) / np.tile(stop - start, 2)
            clicks = (clicks - [*start, 0]) / [*(stop - start), 1]
        return Guidance(
            example, strokes, boxes, opaque, frames=frames, clicks=clicks, order=self.order
        )

    def resized(self, shape: Shape) -> Guidance:
        """Strokes survive any shrinking, except where both kinds fall on one pixel."""
        strokes = None
        if self.strokes is not None:
            on, off = (touched(self.strokes == label, shape) for label in (OBJECT, BACKGROUND))
            strokes = (OBJECT * (on & ~off) + BACKGROUND * (off & ~on)).astype(np.uint8)
        example, boxes, opaque, mended = (
            None if mask is None else resize_mask(mask, shape)
            for mask in (self.example, self.boxes, self.opaque, self.mended)
        )
        return Guidance(
            example,
            strokes,
            boxes,
            opaque,
            mended=mended,
            frames=self.frames,
            clicks=self.clicks,
            order=self.order,
            labelling=self.labelling,
        )

    def enforce(self, values: Array, inside: float = True, outside: float = False) -> Array:
        """Overwrite, in place, the pixels that the guidance decides. Later rules win."""
        if self.boxes is not None:
            values[~self.boxes] = outside
        if self.opaque is not None:
            values[~self.opaque] = outside
        if self.example is not None:
            values[...] = np.where(self.example, inside, outside)
        if self.strokes is not None:
            values[self.strokes == OBJECT] = inside
            values[self.strokes == BACKGROUND] = outside
        return values

    def constrain(self, cost: Array) -> Array:
        """The cost for a cut, with hard constraints on the decided pixels."""
        return self.enforce(cost, -np.inf, np.inf)

    def with_boxes(self, boxes: tuple[Box, ...], shape: Shape) -> Guidance:
        if not boxes:
            return self
        inside = np.zeros(shape, bool) if self.boxes is None else self.boxes.copy()
        for left, top, right, bottom in boxes:
            inside[max(top, 0) : bottom, max(left, 0) : right] = True
        frames = np.clip(np.divide(boxes, shape[::-1] * 2), 0, 1)
        return replace(self, boxes=inside, frames=np.vstack([self.frames, frames]))

    def with_clicks(self, clicks: tuple[Click, ...], shape: Shape) -> Guidance:
        if not clicks:
            return self
        strokes = np.zeros(shape, np.uint8) if self.strokes is None else self.strokes.copy()
        for x, y, is_on in clicks:
            strokes[y, x] = OBJECT if is_on else BACKGROUND
        shares = np.add(clicks, [0.5, 0.5, 0]) / [shape[1], shape[0], 1]
        return replace(self, strokes=strokes, clicks=np.vstack([self.clicks, shares]))

    def with_lines(self, lines: tuple[Stroke, ...], shape: Shape) -> Guidance:
        if not lines:
            return self
        strokes = np.zeros(shape, np.uint8) if self.strokes is None else self.strokes.copy()
        for line in lines:
            points = np.array([line.points[0], *line.points]) - 0.5
            fixed_point = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
            width = int(np.clip(2 * line.radius, 1, 30_000))
            cv2.polylines(strokes, [fixed_point], False, line.label, width, shift=_SUBPIXEL_BITS)
        return replace(self, strokes=strokes if cv2.hasNonZero(strokes) else None)


@dataclass(frozen=True)
class Stroke:
    label: int
    """OBJECT, BACKGROUND, or 0 to erase."""
    radius: float
    points: tuple[tuple[float, float], ...]
    """(x, y) in full-size pixels, from the picture's top left corner."""


@dataclass(frozen=True)
class Marks:
    """The sum of the journal's actions on one picture. Masks are named by their SHA-256."""

    strokes: tuple[Stroke, ...] = ()
    boxes: tuple[Box, ...] = ()
    """These two are hints to the method, as the editor of release 0.1 recorded them."""
    base: str | None = None
    """The instances that were shown when the picture was first edited, or last settled."""
    edits: tuple[Edit, ...] = ()
    """They are applied to the base, and the result is the picture's answer."""
    earlier: Marks | None = None
    """What holds again if all the edits are erased."""
    classes: tuple[str, ...] | None = None
    """Those that there were when the picture was last edited, if others have been added since."""
    teaches: bool = True
    """A mask that was accepted among many was hardly looked at, and is not learned from."""
    absent: bool = False
    accepted: str | None = None
    """The mask that was called right in the editor."""
    retouched: str | None = None
    """A mask that the user edited in the output folder. Later strokes are drawn on top of it."""

    def __bool__(self) -> bool:
        return self != Marks()

    @property
    def is_retouch_alone(self) -> bool:
        return self.retouched is not None and self == Marks(retouched=self.retouched)

    @property
    def is_settled(self) -> bool:
        """Whether the user has called the mask finished."""
        return self.absent or self.accepted is not None or self.is_retouch_alone
