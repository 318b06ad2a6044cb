"""Closed-form matting (Levin, Lischinski and Weiss 2008) on a list of pixels."""

import numpy as np

from coseg.core.arrays import Array
from coseg.core.kernel import kernel
from coseg.core.morphology import dilated


def smooth_alpha(
    image: Array, alpha: Array, points: Array, weight: Array, *, epsilon: float, iterations: int
) -> None:
    """Make `alpha` at `points` (y, x) a linear function of colour in every 3x3 window, in place.

    Minimises a'La + sum(weight * (a - alpha)^2), where L is the matting Laplacian, by
    preconditioned conjugate gradients. All other pixels keep their values.
    """
    near = np.zeros(alpha.shape, bool)
    near[points[:, 0], points[:, 1]] = True
    near = dilated(near)
    near[[0, -1]] = near[:, [0, -1]] = False
    width = alpha.shape[1]
    centres, unknown = np.flatnonzero(near), points[:, 0] * width + points[:, 1]
    offsets = np.add.outer([-width, 0, width], [-1, 0, 1]).ravel()
    bases, diagonal = np.empty((len(centres), 3, 9), np.float32), np.zeros(alpha.size, np.float32)
    _find_bases(image.reshape(-1, 3), centres, offsets, 9 * epsilon, bases, diagonal)
    scale = 1 / (diagonal[unknown] + weight)

    def laplacian(values: Array) -> Array:
        product[unknown] = 0
        _multiply(bases, centres, width, values, product)
        return product[unknown]

    flat, product, spread = alpha.reshape(-1), np.zeros_like(diagonal), np.zeros_like(diagonal)
    residual = -laplacian(flat)
    solution, direction, previous = flat[unknown], np.zeros_like(residual), 1.0
    for _ in range(iterations):
        # Sums by NumPy and not by BLAS, whose rounding depends on the number of threads.
        size = float((residual * residual * scale).sum())
        if size < 1e-9:
            break
        direction = residual * scale + size / previous * direction
        spread[unknown] = direction
        change = laplacian(spread) + weight * direction
        step = size / float((direction * change).sum())
        solution += step * direction
        residual -= step * change
        previous = size
    flat[unknown] = np.clip(solution, 0, 1)


@kernel
def _find_bases(
    image: Array, centres: Array, offsets: Array, epsilon: float, bases: Array, diagonal: Array
) -> None:
    """Each window's centred colours, whitened: its part of L is then I - 1/9 - basis'basis."""
    # Three more columns hold the regulariser, so that Gram-Schmidt needs no matrix inverse.
    rows = np.empty((3, 12))
    for k in range(len(centres)):
        for c in range(3):
            mean = 0.0
            for j in range(9):
                mean += image[centres[k] + offsets[j], c] / 9
            for j in range(9):
                rows[c, j] = image[centres[k] + offsets[j], c] - mean
            for j in range(3):
                rows[c, 9 + j] = np.sqrt(epsilon) if j == c else 0.0
            for other in range(c + 1):
                dot = 0.0
                for j in range(12):
                    dot += rows[c, j] * rows[other, j]
                # Against itself, the same subtraction leaves a row of length 1.
                factor = dot if other < c else 1 - 1 / np.sqrt(dot)
                for j in range(12):
                    rows[c, j] -= factor * rows[other, j]
            for j in range(9):
                bases[k, c, j] = rows[c, j]
                diagonal[centres[k] + offsets[j]] += 8 / 27 - rows[c, j] ** 2


@kernel
def _multiply(bases: Array, centres: Array, width: int, values: Array, product: Array) -> None:
    for k in range(len(centres)):
        corner = centres[k] - width - 1
        mean = r = g = b = np.float32(0)
        for j in range(9):
            value = values[np.uint64(corner + j // 3 * width + j % 3)]
            mean += value
            r += value * bases[k, 0, j]
            g += value * bases[k, 1, j]
            b += value * bases[k, 2, j]
        mean *= np.float32(1 / 9)
        for j in range(9):
            at = np.uint64(corner + j // 3 * width + j % 3)
            fitted = mean + r * bases[k, 0, j] + g * bases[k, 1, j] + b * bases[k, 2, j]
            product[at] += values[at] - fitted
