"""Pixels that are not 8-bit: which values are black and white, and how they are scaled."""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import ReadError

_FULL = 65535
_OVERSHOOT = 1.25  # Resampling and sharpening ring by up to this much.


class PixelError(ReadError, ValueError):
    """Pixels that have no clear meaning. Whoever knows the image's name puts it in front."""


@dataclass(frozen=True)
class DeepPixels:
    """An image at 16 bits. Integer data that fits keeps its own values."""

    colours: Array
    """(height, width) or (height, width, 3) uint16."""
    alpha: Array | None
    """uint16, opaque at 65535."""
    white: int
    """The colour value that is shown as white, such as 4095 for 12-bit data."""

    @classmethod
    def of(cls, pixels: Array, *, fills_range: bool = False) -> DeepPixels:
        """From grey, RGB or RGBA values. `fills_range` says that the format's white is 65535."""
        colours = pixels[..., :3] if pixels.ndim == 3 else pixels
        black, white = (0, _FULL) if fills_range else value_range(colours, stretch_grey=True)
        alpha = None
        if pixels.ndim == 3 and pixels.shape[2] == 4:
            alpha = rescaled(pixels[..., 3], 0, opaque_value(pixels[..., 3], white), np.uint16)
        if colours.dtype == np.uint16:
            return cls(colours.copy(), alpha, int(white))
        if black == 0 and white in [2**bits - 1 for bits in range(9, 17)]:
            return cls(rescaled(colours, 0, _FULL, np.uint16), alpha, int(white))
        return cls(rescaled(colours, black, white, np.uint16), alpha, _FULL)

    def to_8_bits(self) -> Array:
        colours = rescaled(self.colours, 0, self.white)
        return colours if self.alpha is None else np.dstack([colours, rescaled(self.alpha)])


def rescaled(
    values: Array, black: float = 0, white: float = _FULL, dtype: type[np.integer] = np.uint8
) -> Array:
    """Map black..white to the whole range of an integer type. NaN becomes black."""
    full = np.iinfo(dtype).max
    scaled = np.fmin(np.fmax(values, np.float32(black), dtype=np.float32), np.float32(white))
    scaled -= np.float32(black)
    scaled *= np.float32(full / (white - black))
    return np.rint(scaled, out=scaled).astype(dtype)


def opaque_value(alpha: Array, white: float) -> float:
    """Alpha need not share the colours' range: 12-bit colours often come with 16-bit alpha."""
    peak = float(np.nan_to_num(alpha).max())
    if peak == white:
        return white
    if alpha.dtype == np.uint16:
        return 255 if peak == 255 and white < _FULL else _FULL
    return 1 if peak <= _OVERSHOOT else 255 if peak <= 255 * _OVERSHOOT else _FULL


def value_range(values: Array, *, stretch_grey: bool = False) -> tuple[float, float]:
    """The values that stand for black and white.

    Integers are scaled by the bits they use, since sensors put 10 to 14 bits into 16. Floats may
    also span 0..1 or -1..1. Any other range is an error, except that `stretch_grey` shows one
    channel from its least to its greatest value, as viewers of measured data do.
    """
    if values.dtype.kind == "u":
        return 0, _all_ones(values.max())
    is_grey = values.ndim == 2
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = values[finite]
        if not values.size:
            raise PixelError("All its values are NaN or infinite.")
    low, high = float(values.min()), float(values.max())
    if usual := _usual_range(values, low, high):
        return usual
    if stretch_grey and is_grey:
        return low, high if high > low else low + abs(low) + 1
    raise PixelError(
        f"Its values run from {low:.4g} to {high:.4g}, so black and white are not clear. "
        "Undo any standardisation, and scale them to 0..1 or 0..255."
    )


def _usual_range(values: Array, low: float, high: float) -> tuple[float, float] | None:
    def fits(white: float) -> bool:
        """Whether what lies outside 0..white is only noise or ringing."""
        outside = np.count_nonzero(values < -0.1 * white) + np.count_nonzero(values > 1.1 * white)
        return low > -0.5 * white and int(outside) <= 0.02 * values.size

    is_float = values.dtype.kind == "f"
    if high <= (1.5 if is_float else 1) and fits(1):
        return 0, 1
    if is_float and 0 <= low <= high <= _OVERSHOOT:
        return 0, 1
    if is_float and -_OVERSHOOT <= low <= -0.5 and high <= _OVERSHOOT:
        return -1, 1
    if is_float and not np.array_equal(values, np.rint(values)):
        if fits(1) and np.count_nonzero(values > _OVERSHOOT) <= 0.001 * values.size:
            return 0, 1  # With a few hot pixels.
        if high < 16:
            return None  # Standardised, high dynamic range, or nearly black.
    if low < -0.5 * high or high >= 2**64:
        return None
    white = _all_ones(max(high, 255))
    if 255 < high <= 255 * _OVERSHOOT and fits(255):
        white = 255
    return (0, white) if fits(white) else None


def _all_ones(peak: float) -> int:
    return 2 ** max(int(peak), 1).bit_length() - 1
