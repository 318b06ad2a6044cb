"""What can be asked of an export."""

import re
from dataclasses import dataclass, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Self

from coseg.core.choices import check_choice
from coseg.core.errors import UsageError

if TYPE_CHECKING:
    from coseg.exports.base import Format

CutoutFormat = Literal["png", "jpeg", "webp"]
_MOST_PIXELS, _LARGEST_SHARE = 10_000, 0.4
FORMATS = {
    "cutout": "cutout.Cutout",
    "colmap": "mask_files.Colmap",
    "nerfstudio": "mask_files.Nerfstudio",
    "meshroom": "mask_files.Meshroom",
    "kohya": "mask_files.Kohya",
    "coco": "datasets.Coco",
    "yolo": "datasets.Yolo",
    "voc": "datasets.Voc",
    "labelme": "datasets.Labelme",
    "csv": "table.Table",
    "mask": "mask_files.Templated",
    "frames": "cutout.Frames",
    "prores": "movies.ProRes",
    "matte": "movies.Matte",
    "mot": "tracks.Mot",
}
"""Each format's class, by name only, so that the command's help need not load it."""


def format_class(name: str) -> type[Format]:
    if name not in FORMATS:
        raise UsageError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
    module, attribute = FORMATS[name].split(".")
    return getattr(import_module(f"coseg.exports.{module}"), attribute)


@dataclass(frozen=True)
class ExportOptions:
    """An output folder remembers each option, so one that is left out stays as it was."""

    grow: int = 0
    """Pixels by which to move the outline outwards; negative moves it inwards."""
    invert: bool = False
    """Export the background in place of the object."""
    label: str = "object"
    """The class name, in formats that have one."""
    template: str = "{folder}/{stem}.png"
    """File names for `mask`, from {folder}, {stem} and {name}, which keeps the extension."""
    stored_grid: bool = False
    """For `mask`: leave the EXIF orientation unapplied, as photogrammetry tools do."""
    polygons: bool = False
    """For `coco`: polygons in place of run lengths."""

    # Cut-outs
    crop: bool = False
    margin: int | str = 0
    """Pixels around the object, or a share of the cut-out's side, such as "5%". Implies `crop`."""
    square: bool = False
    background: str | None = None
    """A colour name or #rrggbb. Without one, the background is transparent, or white in JPEG."""
    format: CutoutFormat = "png"
    matting: bool = False
    """Closed-form matting in a wide band all round, in place of the default edge."""
    keep_location: bool = False
    size: int | str | None = None
    """Scale the object to fit a canvas of this size: 1000 for a square, or "1200x800"."""

    # Data sets
    min_confidence: float = 0.0
    """Leave out the instances below it. Given ones have a confidence of 1."""
    split: float | None = None
    """The share of the pictures for validation. The default is 0.2 for `yolo`, and else none."""
    seed: int = 0
    """Another one gives another split."""
    boxes: bool = False
    """For `yolo`: boxes in place of polygons."""

    def __new__(cls, *positional: Any, **keywords: Any) -> Self:
        options = super().__new__(cls)
        names = [field.name for field in fields(cls)][: len(positional)]
        object.__setattr__(options, "_given", (*names, *keywords))
        return options

    @property
    def given(self) -> dict[str, Any]:
        """The options that were passed, as opposed to left at their defaults."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    def __post_init__(self) -> None:
        check_choice("format", self.format, CutoutFormat)
        self.margin_parts(), self.canvas()
        if not 0 <= self.min_confidence <= 1:
            raise UsageError(f"`min_confidence=` must be from 0 to 1; got {self.min_confidence}.")
        if self.split is not None and not 0 <= self.split < 1:
            raise UsageError(
                f"`split=` is the share for validation, from 0 to below 1, such as 0.2; "
                f"got {self.split}."
            )
        if abs(self.grow) > _MOST_PIXELS:
            raise UsageError(f"`grow=` must be within {_MOST_PIXELS} of 0; got {self.grow}.")
        if not self.label.strip() or not self.label.isprintable() or ":" in self.label:
            raise UsageError(f"The label must be one line without a colon; got {self.label!r}.")

    def margin_parts(self) -> tuple[int, float]:
        """The margin as pixels and as a share. One of them is 0."""
        match = re.fullmatch(
            r"(\d{1,5})(?:\.0*)? *(?:px)?|(\d+(?:[.,]\d+)?) *%", str(self.margin).strip()
        )
        pixels, share = (
            (int(match[1] or 0), float((match[2] or "0").replace(",", ".")) / 100)
            if match
            else (-1, 0)
        )
        if not (0 <= pixels <= _MOST_PIXELS and share <= _LARGEST_SHARE):
            raise UsageError(
                f"`margin=` must be up to {_MOST_PIXELS} pixels, or up to {_LARGEST_SHARE:.0%}; "
                f"got {self.margin!r}."
            )
        return pixels, share

    def canvas(self) -> tuple[int, int] | None:
        """The height and width that `size` asks for."""
        if self.size in (None, 0, "0"):
            return None
        match = re.fullmatch(r"(\d{1,5})(?: *[xX\u00d7] *(\d{1,5}))?", str(self.size).strip())
        height, width = (int(match[2] or match[1]), int(match[1])) if match else (0, 0)
        if (
            not 2 * self.margin_parts()[0]
            < min(height, width)
            <= max(height, width)
            <= _MOST_PIXELS
        ):
            raise UsageError(
                f"`size=` must be like 1000 or 1200x800: up to {_MOST_PIXELS}, and more than twice "
                f"the margin. Got {self.size!r}."
            )
        return height, width
