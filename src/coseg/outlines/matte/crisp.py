"""The matte of a solid edge: as wide as the lens made it, and no wider."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.kernel import kernel
from coseg.core.resize import Window, as_bytes
from coseg.outlines.matte.settings import MatteSettings

_SAMPLES = 4  # On each side of a pixel, in each direction.
_LEAST_RANGE = 32  # Of the blurred mask. Less is a speck or a pinhole, and may fade.


def paint_crisp(
    image: Array,
    mask: Mask,
    window: Window,
    colours: Array,
    alpha: Array,
    *,
    gain: float,
    settings: MatteSettings,
) -> None:
    """Write `colours` and `alpha` on the outline, which lies in `window`.

    Each pixel is explained as a mix of the colours just inside and just outside the mask. Where
    those are alike, the mask's smoothed outline decides. `gain` takes colours to 0..255.
    """
    sigma = float(np.clip(mask.size**0.5 / settings.side_per_blur, *settings.blur))
    blurred = cv2.GaussianBlur(as_bytes(mask[window]), (0, 0), sigma)
    # The deeper in its own side a pixel lies, the purer its colour.
    purity = (np.linspace(0, 1, 256) ** 12).astype(np.float32) + np.float32(1e-20)
    _paint(
        image,
        blurred,
        window[0].start,
        window[1].start,
        purity,
        round(sigma / settings.blur[0]),
        np.iinfo(alpha.dtype).max,
        (settings.least_contrast / gain) ** 2,
        settings.clutter**2,
        settings.sharpening,
        settings.outward_slack,
        settings.inward_slack,
        1.5 * sigma**0.5,  # Draws an edge about 2 pixels wide, and 3 in the largest photos.
        colours,
        alpha,
    )


@kernel
def _paint(
    image: Array,
    blurred: Array,
    top: int,
    left: int,
    purity: Array,
    stride: int,
    full: int,
    least_contrast: float,
    clutter: float,
    sharpening: float,
    outward_slack: float,
    inward_slack: float,
    steepness: float,
    colours: Array,
    alpha: Array,
) -> None:
    height, width = blurred.shape
    fore, back, pixel = np.empty(3), np.empty(3), np.empty(3)
    for y in range(height):
        for x in range(width):
            if not 2 < blurred[y, x] < 253:
                continue
            f = fr = fg = fb = ff = b = br = bg = bb = bs = 0.0
            low, high = 255.0, 0.0
            for dy in range(-_SAMPLES, _SAMPLES + 1):
                v = min(max(y + dy * stride, 0), height - 1)
                for dx in range(-_SAMPLES, _SAMPLES + 1):
                    u = min(max(x + dx * stride, 0), width - 1)
                    level = blurred[v, u]
                    low, high = min(low, level), max(high, level)
                    red = float(image[top + v, left + u, 0])
                    green = float(image[top + v, left + u, 1])
                    blue = float(image[top + v, left + u, 2])
                    square = red * red + green * green + blue * blue
                    w = purity[level]
                    f, ff = f + w, ff + w * square
                    fr, fg, fb = fr + w * red, fg + w * green, fb + w * blue
                    w = purity[255 - level]
                    b, bs = b + w, bs + w * square
                    br, bg, bb = br + w * red, bg + w * green, bb + w * blue
            fore[0], fore[1], fore[2] = fr / f, fg / f, fb / f
            back[0], back[1], back[2] = br / b, bg / b, bb / b

            contrast, along, variance = 1e-9, 0.0, ff / f + bs / b
            for c in range(3):
                pixel[c] = image[top + y, left + x, c]
                contrast += (fore[c] - back[c]) ** 2
                along += (fore[c] - back[c]) * (pixel[c] - back[c])
                variance -= fore[c] ** 2 + back[c] ** 2
            doubt = (least_contrast + clutter * max(variance, 0.0) / 2) / contrast
            trust = 1 / (1 + doubt * doubt)
            # Measured within the local range, a thin part or a narrow gap does not fade.
            cover = (blurred[y, x] - low + 0.5) / (high - low + 1)
            if high - low < _LEAST_RANGE:
                cover = blurred[y, x] / 255
            drawn = min(max((cover - 0.5) * steepness + 0.5, 0.0), 1.0)
            seen = min(max((along / contrast - 0.5) * sharpening + 0.5, 0.0), 1.0)
            share = trust * seen + (1 - trust) * drawn
            share = min(max(share, 1 - inward_slack * (1 - cover)), outward_slack * cover)

            alpha[top + y, left + x] = int(share * full + 0.5)
            if 0 < alpha[top + y, left + x] < full:
                for c in range(3):
                    rest = pixel[c] - share * fore[c] - (1 - share) * back[c]
                    pure = min(max(fore[c] + share * rest, 0.0), full)
                    colours[top + y, left + x, c] = int(pure + 0.5)
