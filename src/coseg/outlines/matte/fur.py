"""The matte of fur and hair: solved on a reduced copy, in a band as wide as the fur."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.kernel import kernel
from coseg.core.resize import Window, as_bytes, bounding_window, signed_distance
from coseg.outlines.matte.colours import CELL, alpha_posterior, alpha_slope, local_colours
from coseg.outlines.matte.laplacian import smooth_alpha
from coseg.outlines.matte.settings import MatteSettings
from coseg.outlines.matte.strands import fur_score, points_of

_LEAST_VARIANCE = 0.01  # Of alpha. No colour is surer than this.
_FAINT = 0.03  # Less alpha is noise, and would show as haze.


def paint_fur(
    image: Array, mask: Mask, colours: Array, alpha: Array, *, gain: float, settings: MatteSettings
) -> None:
    """Blend a soft matte into `colours` and `alpha` wherever the outline is furry."""
    window, step = _working_window(mask, settings)
    small = _reduced(image[window], step).astype(np.float32)
    small *= gain
    inside = _reduced(as_bytes(mask[window]), step) > 127
    if inside.all() or not inside.any() or min(inside.shape) < 3:
        return
    depth = signed_distance(inside)
    depth += np.float32(0.5) - inside  # The outline runs between pixels.
    score = fur_score(small, depth, settings)
    low, high = settings.fur_range
    if score.max() <= low:
        return
    score = cv2.resize(score, None, fx=CELL, fy=CELL)[: depth.shape[0], : depth.shape[1]]
    # A small object has short fur, and little inside that is surely its own.
    longest = settings.reach * min(1.0, 2 * np.count_nonzero(inside) ** 0.5 / settings.working_side)
    reach = longest * score + 1
    deepest = cv2.dilate(depth, np.ones((2 * round(longest / 2) + 1,) * 2, np.uint8))
    inward = np.minimum(settings.inward * reach, np.maximum(settings.core * deepest, 1))
    place = np.maximum(depth / inward, -depth / reach)
    points = points_of((place < 1) & (score > low))
    if not len(points):
        return
    at = points[:, 0], points[:, 1]
    # Even a few mixed pixels among a side's colours would leave a fringe.
    purity = np.square(np.square(np.square(np.minimum(place, 1))))
    soft = _solve(small, inside, place, purity, points, settings)

    # Now that alpha is known, pure pixels in the band can stand in where a part has no core.
    fore, back = (
        local_colours(
            small, np.square(np.square(w)) * (purity * side + 1e-4), points, settings.colour_spread
        )
        for w, side in ((soft, inside), (1 - soft, ~inside))
    )
    _paint(
        image,
        small,
        soft,
        points,
        np.minimum((score[at] - low) / (high - low), 1),
        alpha_slope(fore, back, settings.noise),
        fore,
        back,
        window[0].start,
        window[1].start,
        step,
        gain,
        np.iinfo(alpha.dtype).max,
        colours,
        alpha,
    )


def _working_window(mask: Mask, settings: MatteSettings) -> tuple[Window, int]:
    """The object and its surroundings, and the factor to reduce them by."""
    tight = bounding_window(mask)
    step = max(1, round(mask[tight].size ** 0.5 / settings.working_side))
    margin = round(step * settings.reach)
    rows, columns = (
        slice(max(0, span.start - margin), min(length, span.stop + margin))
        for span, length in zip(tight, mask.shape)
    )
    return (rows, columns), step


def _reduced(array: Array, step: int) -> Array:
    """The means of squares of side `step`. The last ones are filled out with the border."""
    if step == 1:
        return array
    if any(gaps := [-length % step for length in array.shape[:2]]):
        array = cv2.copyMakeBorder(array, 0, gaps[0], 0, gaps[1], cv2.BORDER_REPLICATE)
    size = array.shape[1] // step, array.shape[0] // step
    return cv2.resize(array, size, interpolation=cv2.INTER_AREA)


def _solve(
    image: Array, inside: Mask, place: Array, purity: Array, points: Array, settings: MatteSettings
) -> Array:
    """Alpha everywhere. `place` runs from 0 on the outline to 1 on the band's two rims."""
    at = points[:, 0], points[:, 1]
    fore, back = (
        local_colours(image, purity * side, points, settings.colour_spread)
        for side in (inside, ~inside)
    )
    overrule = (1 - place[at]) / (1 + place[at] / settings.falloff) ** 2
    odds = np.stack([overrule, settings.mixing * overrule, overrule], axis=1)
    odds[np.arange(len(odds)), 2 * inside[at]] = 1
    mean, variance = alpha_posterior(image[at], fore, back, odds, settings.noise).T
    soft = inside.astype(np.float32)
    soft[at] = mean
    smooth_alpha(
        image,
        soft,
        points,
        settings.colour_weight / (variance + _LEAST_VARIANCE),
        epsilon=settings.smoothness,
        iterations=settings.iterations,
    )
    # Less is rounded up to opaque, because an opaque pixel keeps its tint of background.
    soft[at] = np.clip((soft[at] - _FAINT) / (1 - 1.3 * _FAINT), 0, 1)
    return soft


@kernel
def _paint(
    image: Array,
    small: Array,
    soft: Array,
    points: Array,
    blend: Array,
    slope: Array,
    fore: Array,
    back: Array,
    top: int,
    left: int,
    step: int,
    gain: float,
    full: int,
    colours: Array,
    alpha: Array,
) -> None:
    """Enlarge alpha, add the strands that the reduced copy lost, and take out the background."""
    height, width = soft.shape
    for k in range(len(points)):
        first_y, first_x = top + points[k, 0] * step, left + points[k, 1] * step
        for y in range(first_y, min(first_y + step, image.shape[0])):
            down = max((y - top + 0.5) / step - 0.5, 0.0)
            for x in range(first_x, min(first_x + step, image.shape[1])):
                across = max((x - left + 0.5) / step - 0.5, 0.0)
                share = detail = 0.0
                for corner in range(4):
                    v, u = int(down) + corner // 2, int(across) + corner % 2
                    weight = (1 - abs(down - v)) * (1 - abs(across - u))
                    v, u = min(v, height - 1), min(u, width - 1)
                    share += weight * soft[v, u]
                    for c in range(3):
                        detail += weight * slope[k, c] * (gain * image[y, x, c] - small[v, u, c])
                # Texture in a pure region is no strand.
                share += detail * min(8 * share * (1 - share), 1.0)
                share = min(max(share, 0.0), 1.0)

                new, old = blend[k] * share, (1 - blend[k]) * alpha[y, x] / full
                alpha[y, x] = int((new + old) * full + 0.5)
                # Had alpha been put too high, some background would remain. That goes too.
                seen = share
                for c in range(3):
                    mix = share * fore[k, c] + (1 - share) * back[k, c]
                    seen += slope[k, c] * (gain * image[y, x, c] - mix)
                seen = share - min(max(share - seen, 0.0), 4 * (1 - share))
                for c in range(3):
                    pure = float(image[y, x, c])
                    if 0 < alpha[y, x] < full:
                        rest = gain * pure - seen * fore[k, c] - (1 - seen) * back[k, c]
                        pure = min(max((fore[k, c] + share * rest) / gain, 0.0), full)
                        pure = (new * pure + old * colours[y, x, c]) / (new + old)
                    colours[y, x, c] = int(pure + 0.5)
