"""Congealing as in section 3.1 of Moore et al. 2008: descent on the entropy of edge images."""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.kernel import kernel
from coseg.core.poses import look, similarity
from coseg.core.workers import Map

SIDE = 64
STEPS = 0.04 / 2 ** np.arange(6)
"""Epsilon, and its five halvings. From 0.1, the search diverges."""
_SWEEPS = 6
_REGULARISER = 2.0
_TIES = 2.0  # Grey levels added to each spacing: equal values would give minus infinity.
_CONTEXT = 1.5  # Edge images reach this far beyond the window, so that there is room to move.


def affine(parameters: Array) -> Array:
    """The matrix for x and y shift, x and y log scale, x and y shear, and rotation."""
    x, y, x_scale, y_scale, x_shear, y_shear, angle = parameters
    stretch = np.diag(np.exp([x_scale, y_scale, 0]))
    shear = np.array([[1 + x_shear * y_shear, x_shear, 0], [y_shear, 1, 0], [0, 0, 1]])
    return similarity(x, y, 1, np.degrees(angle)) @ stretch @ shear


class EdgeImage:
    """Sobel magnitudes around a key point, at the resolution of a window of some side."""

    def __init__(self, image: Rgb, pose: Array, side: int = SIDE) -> None:
        self._side, wide = side, round(side * _CONTEXT)
        around: Array = look(image, pose @ similarity(0, 0, _CONTEXT), wide).astype(np.float32)
        around = cv2.GaussianBlur(around, (0, 0), 0.5)
        slopes = [cv2.Sobel(around, cv2.CV_32F, *axis, scale=1 / 4) for axis in ((1, 0), (0, 1))]
        magnitude = np.sqrt((slopes[0] ** 2 + slopes[1] ** 2).mean(2))
        # The logarithm keeps strong edges of the object from reading as more variable than sky.
        self._edges = cv2.GaussianBlur(40 * np.log1p(magnitude), (0, 0), 0.5)
        self._into = similarity((wide - 1) / 2, (wide - 1) / 2, side / 2)

    def window(self, parameters: Array) -> Array:
        return look(self._edges, self._into @ affine(parameters), self._side)


def entropy_image(stack: Array) -> Array:
    """Vasicek's estimate for each pixel's column of a stack of windows (e; equation 1 sums it)."""
    count = len(stack)
    reach, order = _reach(count), np.arange(count)
    ranked = np.sort(stack, axis=0)
    spacings = ranked[np.minimum(order + reach, count - 1)] - ranked[np.maximum(order - reach, 0)]
    return np.log(count / (2 * reach) * (spacings + _TIES)).mean(0)


def congeal(
    images: Sequence[Rgb], poses: Sequence[Array], map_: Map = map
) -> tuple[list[Array], Array]:
    """Better poses, and the aligned stack of edge windows."""
    edges = [EdgeImage(image, pose) for image, pose in zip(images, poses)]
    parameters = np.zeros((len(images), 7))
    for step in STEPS:
        for _ in range(_SWEEPS):
            stack = np.array([each.window(row) for each, row in zip(edges, parameters)])

            def move(
                index: int, stack: Array = stack, step: float = step, now: Array = parameters
            ) -> Array:
                return _descend(
                    edges[index], now[index], _columns(np.delete(stack, index, 0)), step
                )

            moved = np.array(list(map_(move, range(len(images)))))
            still = np.mean(moved == parameters)
            # Parameters of zero mean keep the whole stack from shrinking or drifting away.
            parameters = moved - moved.mean(0)
            if still > 0.95:
                break
    stack = np.array([each.window(row) for each, row in zip(edges, parameters)])
    return [pose @ affine(row) for pose, row in zip(poses, parameters)], stack


def join(image: Rgb, pose: Array, stack: Array) -> Array:
    """The pose at which one more image adds the least entropy to a finished stack."""
    edges, parameters, columns = EdgeImage(image, pose), np.zeros(7), _columns(stack)
    for step in STEPS:
        for _ in range(_SWEEPS):
            before, parameters = parameters, _descend(edges, parameters, columns, step)
            if np.array_equal(before, parameters):
                break
    return pose @ affine(parameters)


def _descend(edges: EdgeImage, parameters: Array, columns: Array, step: float) -> Array:
    """Try each parameter one step up and down, and keep what lowers the objective."""
    count = len(columns) - 1

    def objective(trial: Array) -> float:
        entropy = _entropy_with(columns, edges.window(trial).ravel(), _reach(count))
        return entropy + _REGULARISER * float(trial @ trial) / count

    best = objective(parameters)
    for change in step * np.eye(7):
        for trial in (parameters + change, parameters - change):
            if (value := objective(trial)) < best:
                parameters, best = trial, value
                break
    return parameters


def _reach(count: int) -> int:
    """m. Wide spacings make the objective smooth."""
    return max(1, round(0.4 * count))


def _columns(stack: Array) -> Array:
    """(windows + 2, pixels): each pixel's values in order, between minus and plus infinity."""
    ranked = np.sort(stack.reshape(len(stack), -1), axis=0)
    return np.pad(ranked, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))


@kernel
def _entropy_with(columns: Array, values: Array, reach: int) -> float:
    """Mean entropy, up to a constant, with one more value sorted into each column.

    The k-th of the merged values is the new one clipped between its neighbours, so no search
    is needed. One logarithm serves a product of spacings, which 64 images cannot overflow.
    """
    count = len(columns) - 1
    product = np.ones(len(values))
    for rank in range(count):
        high, low = min(rank + reach, count - 1), max(rank - reach, 0)
        for pixel in range(len(values)):
            upper = min(max(values[pixel], columns[high, pixel]), columns[high + 1, pixel])
            lower = min(max(values[pixel], columns[low, pixel]), columns[low + 1, pixel])
            product[pixel] *= upper - lower + _TIES
    return np.log(product).mean() / count
