"""Where to take a second, closer look, and with how many patches."""

from dataclasses import dataclass

from coseg.core.arrays import Mask, Shape
from coseg.core.resize import Window, bounding_window, scale_window, snapped


@dataclass(frozen=True)
class Zoom:
    step: int
    """The window's sides are multiples of this, so that a small change does not move it."""
    pixels_per_patch: int
    """With fewer pixels for each patch, the network would see only blur."""
    least_patches: int

    def around(self, region: Mask, margin: int, shape: Shape, patches: float) -> tuple[Window, int]:
        """A window of a picture of this shape, and up to `patches` for it.

        `region` covers the picture at any resolution, which is also that of `margin` and `step`.
        """
        rows, columns = window = scale_window(self.cells(region, margin), region.shape, shape)
        pixels = (rows.stop - rows.start) * (columns.stop - columns.start)
        return window, int(max(min(patches, pixels // self.pixels_per_patch), self.least_patches))

    def cells(self, region: Mask, margin: int) -> Window:
        """The window on the region's own grid."""
        return snapped(bounding_window(region, margin), region.shape, self.step)
