"""What can be asked of an export."""

from dataclasses import dataclass
from typing import Literal

from coseg.core.choices import check_choice
from coseg.core.errors import UsageError

CutoutFormat = Literal["png", "jpeg", "webp"]
FORMATS = (
    "cutout",
    "colmap",
    "nerfstudio",
    "meshroom",
    "kohya",
    "coco",
    "yolo",
    "voc",
    "labelme",
    "mask",
    "frames",
)


@dataclass(frozen=True)
class ExportOptions:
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

    def __post_init__(self) -> None:
        check_choice("format", self.format, CutoutFormat)
        if self.margin < 0 or max(self.margin, abs(self.grow)) > 10_000:
            raise UsageError("margin must be from 0 to 10000 pixels, and grow within 10000 of 0.")
        if not self.label.strip() or not self.label.isprintable() or ":" in self.label:
            raise UsageError(f"The label must be one line without a colon; got {self.label!r}.")
