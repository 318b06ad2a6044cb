"""What can be asked of an export."""

from dataclasses import dataclass, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Self

from coseg.core.choices import check_choice
from coseg.core.errors import UsageError

if TYPE_CHECKING:
    from coseg.exports.base import Format

CutoutFormat = Literal["png", "jpeg", "webp"]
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
    "mask": "mask_files.Templated",
    "frames": "cutout.Frames",
}
"""Each format's class, by name only, so that the command's help need not load it."""


def format_class(name: str) -> "type[Format]":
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
    margin: int = 0
    """Pixels around the object. Implies `crop`."""
    square: bool = False
    background: str | None = None
    """A colour name or #rrggbb. Without one, the background is transparent, or white in JPEG."""
    format: CutoutFormat = "png"
    matting: bool = False
    """Closed-form matting, for hair."""
    keep_location: bool = False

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
        if self.margin < 0 or max(self.margin, abs(self.grow)) > 10_000:
            raise UsageError(
                "`margin=` must be from 0 to 10000 pixels, and `grow=` within 10000 of 0."
            )
        if not self.label.strip() or not self.label.isprintable() or ":" in self.label:
            raise UsageError(f"The label must be one line without a colon; got {self.label!r}.")
