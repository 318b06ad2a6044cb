"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rgb = Array
"""(height, width, 3) uint8, sRGB."""
Mask = Array
"""(height, width) bool, true on the object."""
Bins = Array
"""(height, width) integers: the histogram bin of each pixel."""
Shape = tuple[int, ...]


def unit(vectors: Array) -> Array:
    """Scale vectors along the last axis to length 1; zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def two_levels(values: Array) -> tuple[float, float]:
    """The means of the two classes that Otsu's threshold separates."""
    sums = np.cumsum(np.sort(values), dtype=np.float64)
    below = np.arange(1, len(values))
    above = len(values) - below
    lows, highs = sums[:-1] / below, (sums[-1] - sums[:-1]) / above
    best = np.argmax(below * above * (highs - lows) ** 2)
    return float(lows[best]), float(highs[best])
