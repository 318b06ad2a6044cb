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
