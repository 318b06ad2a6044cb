"""How deep a pixel lies inside or outside a mask, measured along the picture's colours."""

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.core.kernel import kernel
from coseg.graphcut.edges import EIGHT, squared_differences

_COLOUR_LENGTH = 100 / 255**2  # A step from black to white in one channel counts 10 pixels.


class Depth:
    """Signed geodesic distance to a mask's outline, with steps that are long across contrast."""

    def __init__(self, shape: Shape, image: Rgb | None) -> None:
        self._steps = np.empty((*shape, len(EIGHT)), np.float32)
        for index, offset in enumerate(EIGHT):
            change = 0 if image is None else squared_differences(image, offset) * _COLOUR_LENGTH
            self._steps[..., index] = np.sqrt(np.dot(offset, offset) + change)

    def __call__(self, mask: Mask) -> Array:
        return _geodesic(np.ascontiguousarray(mask), self._steps, EIGHT)


@kernel
def _geodesic(mask: Mask, steps: Array, offsets: tuple[tuple[int, int], ...]) -> Array:
    height, width = mask.shape
    distance = np.full((height, width), np.float32(1e6))
    for sign in (-1, 1):
        for row in range(height):
            y = row if sign < 0 else height - 1 - row
            for column in range(width):
                x = column if sign < 0 else width - 1 - column
                best = distance[y, x]
                for index in range(len(offsets)):
                    v, u = y + sign * offsets[index][0], x + sign * offsets[index][1]
                    if 0 <= v < height and 0 <= u < width:
                        step = steps[v, u, index] if sign < 0 else steps[y, x, index]
                        same = mask[v, u] == mask[y, x]
                        best = min(best, distance[v, u] + step if same else step / np.float32(2))
                distance[y, x] = best
    for y in range(height):
        for x in range(width):
            distance[y, x] *= 1 if mask[y, x] else -1
    return distance
