"""`Segmentation`: the answer for one picture, from the cut to the exports."""

import unicodedata
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Mask, Shape
from coseg.core.errors import UsageError
from coseg.core.resize import Box, Window, bounding_window, box_of, resize, window_of

DEFAULT_LABEL = "object"
_JUST_BELOW_HALF = 0.499
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Instance:
    """One copy of the object. Its pixels are stored compressed, and only within its box."""

    id: int
    """Its number in the picture, from 1."""
    label: str
    """The name of its class."""
    box: Box
    """x0, y0, x1, y1. The right and bottom edges are outside."""
    area: int
    confidence: float
    """From 0 to 1: how likely it is that this is an instance of its class."""
    shape: Shape = field(repr=False)
    """Of the whole picture."""
    packed: bytes = field(repr=False)
    given: bool = False
    """Whether the user drew it. All others are model-labelled."""
    transform: Array | None = field(default=None, repr=False, compare=False)
    """From alignment: the 3x3 matrix from a crop's pixels to the picture's, if it was aligned."""

    def __post_init__(self) -> None:
        left, top, right, bottom = self.box
        if not (0 <= left < right <= self.shape[1] and 0 <= top < bottom <= self.shape[0]):
            raise UsageError(f"The box {self.box} is empty, or outside a {self.shape} picture.")
        if self.id < 1 or not 0 <= self.confidence <= 1:
            raise UsageError(f"An id starts at 1, and a confidence is from 0 to 1; got {self}.")

    @classmethod
    def of(
        cls,
        id: int,
        pixels: Mask,
        shape: Shape | None = None,
        corner: tuple[int, int] = (0, 0),
        *,
        label: str = DEFAULT_LABEL,
        confidence: float = 1.0,
        given: bool = False,
    ) -> Instance:
        """From a mask, which may be the part of a picture of `shape` from `corner` (x, y) on."""
        window = bounding_window(pixels)
        left, top, right, bottom = box_of(window)
        box = (left + corner[0], top + corner[1], right + corner[0], bottom + corner[1])
        crop = pixels[window]
        packed = zlib.compress(np.packbits(crop).tobytes(), 1)
        area = int(np.count_nonzero(crop))
        return cls(id, label, box, area, confidence, shape or pixels.shape, packed, given)

    @property
    def window(self) -> Window:
        """The box as slices: `image[instance.window]`."""
        return window_of(self.box)

    @property
    def crop(self) -> Mask:
        """Its pixels within its box."""
        left, top, right, bottom = self.box
        bits = np.frombuffer(zlib.decompress(self.packed), np.uint8)
        count = (bottom - top) * (right - left)
        return np.unpackbits(bits, count=count).view(bool).reshape(bottom - top, -1)

    @property
    def mask(self) -> Mask:
        """Its pixels in the whole picture."""
        mask = np.zeros(self.shape, bool)
        mask[self.window] = self.crop
        return mask

    @property
    def centre(self) -> tuple[float, float]:
        """The mean x and y of its pixels, from the picture's top left corner."""
        crop = self.crop
        x, y = (crop.sum(axis) @ np.arange(crop.shape[1 - axis]) / self.area for axis in (0, 1))
        return float(self.box[0] + x + 0.5), float(self.box[1] + y + 0.5)


@dataclass(frozen=True)
class SoftMap:
    """The object's probability, from 0 to 255, on a coarse grid that covers a box."""

    box: Box
    levels: Array


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What was found in one picture. Arrays are upright and full size, and made on each access."""

    shape: Shape
    """Height and width."""
    instances: tuple[Instance, ...]
    """Only given ones can overlap. There are none if the object is absent."""
    score: float
    """From 0 to 1: how sure the answer is, be it a mask or an absence."""
    transform: Array | None = field(default=None, repr=False)
    """From alignment: the 3x3 matrix from a crop's pixels to the picture's, for the instance
    that fits best."""
    soft: SoftMap | None = field(default=None, repr=False)
    matte: Callable[[Mask], Array] | None = field(default=None, repr=False)
    """Gives a mask's alpha. It needs the picture, which a segmentation does not hold."""
    classes: tuple[str, ...] = field(default=(), repr=False)
    """All that were looked for, in the order of their numbers in exports."""

    def __post_init__(self) -> None:
        if not 0 <= self.score <= 1:
            raise UsageError(f"A score is from 0 to 1; got {self.score}.")
        if any(instance.shape != self.shape for instance in self.instances):
            raise UsageError(f"Every instance must belong to a picture of shape {self.shape}.")
        if len({instance.id for instance in self.instances}) < len(self.instances):
            raise UsageError("Two instances have the same id.")

    @property
    def present(self) -> bool:
        return bool(self.instances)

    @property
    def mask(self) -> Mask:
        """Bool: all instances together."""
        return union_of(self.instances, self.shape)

    @property
    def boxes(self) -> Array:
        """(instances, 4) integers: x0, y0, x1, y1."""
        return np.array([instance.box for instance in self.instances], int).reshape(-1, 4)

    def mask_of(self, label: str) -> Mask:
        """Bool: the instances of one class."""
        return union_of((each for each in self.instances if each.label == label), self.shape)

    @property
    def ids(self) -> Array:
        """A label image: 0 for background, and each instance's id. Smaller ones lie on top."""
        highest = max((instance.id for instance in self.instances), default=0)
        ids = np.zeros(self.shape, np.min_scalar_type(highest))
        for instance in sorted(self.instances, key=lambda each: -each.area):
            np.copyto(ids[instance.window], instance.id, where=instance.crop)
        return ids

    @property
    def probability(self) -> Array:
        """float32: how likely each pixel is to be object. It is at least 0.5 just on the mask."""
        mask = self.mask
        if self.soft is None:
            return mask.astype(np.float32)
        values, window = np.zeros(self.shape, np.float32), window_of(self.soft.box)
        values[window] = resize(self.soft.levels / np.float32(255), values[window].shape)
        return np.where(mask, np.maximum(values, 0.5), np.minimum(values, _JUST_BELOW_HALF))

    @property
    def alpha(self) -> Array:
        """float32 from 0 to 1: the mask with the soft edge of a cut-out."""
        return self.matte(self.mask) if self.matte else self.mask.astype(np.float32)

    def labelled(self, label: str) -> Segmentation:
        """With this class name on the instances that have none yet."""
        named = (replace(i, label=label) if i.label == DEFAULT_LABEL else i for i in self.instances)
        return replace(self, instances=tuple(named))

    def to_supervision(self, *, masks: bool = True) -> Any:
        """As `supervision.Detections`. Its masks are full size, so leave them out of a crowd."""
        try:
            from supervision import Detections
        except ImportError as error:
            raise UsageError("This needs supervision. Run: pip install supervision") from error
        labels = [each.label for each in self.instances]
        classes = list(dict.fromkeys([*self.classes, *labels]))
        return Detections(
            xyxy=self.boxes.astype(np.float32),
            mask=np.array([each.mask for each in self.instances]) if masks and labels else None,
            confidence=np.array([each.confidence for each in self.instances], np.float32),
            class_id=np.array([classes.index(label) for label in labels], int),
            data={"class_name": np.array(labels, str)},
        )


def union_of(instances: Iterable[Instance], shape: Shape) -> Mask:
    mask = np.zeros(shape, bool)
    for instance in instances:
        mask[instance.window] |= instance.crop
    return mask


def checked_class(name: str, origin: object) -> str:
    """A class name without stray spaces, in the one spelling that macOS and the others share."""
    if not isinstance(name, str):
        raise UsageError(f"{origin}: a class name must be text; got {name!r}.")
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    letters = name.replace("\u200c", "").replace("\u200d", "")  # Persian and emoji use joiners.
    if not (letters and letters.isprintable() and len(name) <= _LONGEST_NAME):
        raise UsageError(
            f"{origin}: {name[:40]!r} cannot be a class name. "
            f"Use 1 to {_LONGEST_NAME} printable characters."
        )
    return name
