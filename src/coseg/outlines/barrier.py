"""How far a region's colours carry on into their surroundings."""

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.kernel import kernel


def continuation(lab: Array, region: Mask, tolerance: float, step: float) -> Array:
    """From 1 in the region to 0 where the colour has strayed well past `tolerance`, in Lab.

    Every pixel of the way counts as straying by `step`.
    """
    barrier = _barrier(np.ascontiguousarray(lab), ~region, step)
    return np.exp(-np.minimum((barrier / tolerance) ** 2, 30))


@kernel
def _barrier(lab: Array, inside: Mask, step: float) -> Array:
    """How far the colour strays, on the easiest way in from outside, from where it started."""
    height, width = inside.shape
    barrier = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            barrier[y, x] = 1e6 if inside[y, x] else 0
    origin = lab.copy()
    for sweep in range(4):
        forward = 1 - 2 * (sweep % 2)
        for row in range(height):
            y = row if forward > 0 else height - 1 - row
            for column in range(width):
                x = column if forward > 0 else width - 1 - column
                if not inside[y, x]:
                    continue
                for from_y, from_x in ((y - forward, x), (y, x - forward)):
                    if 0 <= from_y < height and 0 <= from_x < width:
                        strayed = 0.0
                        for channel in range(3):
                            strayed += (lab[y, x, channel] - origin[from_y, from_x, channel]) ** 2
                        reached = max(barrier[from_y, from_x] + step, np.sqrt(strayed))
                        if reached < barrier[y, x]:
                            barrier[y, x] = reached
                            for channel in range(3):
                                origin[y, x, channel] = origin[from_y, from_x, channel]
    return barrier
