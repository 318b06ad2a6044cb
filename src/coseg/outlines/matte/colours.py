"""The colours near an outline, as one Gaussian for each side that varies from place to place."""

import cv2
import numpy as np

from coseg.core.arrays import Array
from coseg.core.kernel import kernel

CELL = 4
"""What varies slowly is kept once for each square of this side."""
_LEVELS = 3
_COARSER_WEIGHT = 0.05  # Distant pixels count only where there are no near ones.
_SHARES = 7
_TAILS = 6.0  # Student's degrees of freedom: a highlight or a stray colour must not be decisive.


def local_colours(image: Array, weight: Array, points: Array, spread: float) -> Array:
    """(n, 9): the weighted mean and covariance (rr, gg, bb, rg, rb, gb) round each point (y, x)."""
    sums = np.zeros((*cell_shape(weight), 10), np.float32)
    _add_moments(image, weight, sums)
    moments = sample_cells(_spread(sums, spread / CELL, _LEVELS), points)
    _centre(moments)
    return moments


def cell_shape(array: Array) -> tuple[int, int]:
    return -(-array.shape[0] // CELL), -(-array.shape[1] // CELL)


def sample_cells(cells: Array, points: Array) -> Array:
    """(n, channels): the cells' values, interpolated at each point."""
    values = np.empty((len(points), cells.shape[2]), np.float32)
    _sample(cells, points, values)
    return values


def alpha_slope(fore: Array, back: Array, noise: float, *, separation: float = 1.0) -> Array:
    """(n, 3): how alpha changes with colour, by Fisher's discriminant.

    It is halved where the sides' squared Mahalanobis distance is `separation`, and 0 where it is 0.
    """
    slope = np.empty((len(fore), 3), np.float32)
    _discriminate(fore, back, noise**2, separation, slope)
    return slope


def alpha_posterior(pixels: Array, fore: Array, back: Array, odds: Array, noise: float) -> Array:
    """(n, 2): the mean and variance of each pixel's alpha, given its colour.

    `odds` is (n, 3): the prior for background, a mix, and foreground. The model is that of Chuang
    et al. 2001, but alpha is integrated over, so that a doubtful pixel says that it is.
    """
    result = np.empty((len(pixels), 2), np.float32)
    _integrate(pixels, fore, back, odds, noise**2, result)
    return result


def _spread(sums: Array, sigma: float, levels: int) -> Array:
    near = cv2.GaussianBlur(sums, (0, 0), sigma)
    if levels == 0:
        return near
    far = _spread(cv2.pyrDown(near), sigma, levels - 1)
    return cv2.scaleAdd(cv2.resize(far, near.shape[1::-1]), _COARSER_WEIGHT, near)


@kernel
def _add_moments(image: Array, weight: Array, sums: Array) -> None:
    for y in range(weight.shape[0]):
        for x in range(weight.shape[1]):
            w = weight[y, x]
            if w > 0:
                v, u = y // CELL, x // CELL
                r, g, b = image[y, x, 0], image[y, x, 1], image[y, x, 2]
                sums[v, u, 0] += w * r
                sums[v, u, 1] += w * g
                sums[v, u, 2] += w * b
                sums[v, u, 3] += w * r * r
                sums[v, u, 4] += w * g * g
                sums[v, u, 5] += w * b * b
                sums[v, u, 6] += w * r * g
                sums[v, u, 7] += w * r * b
                sums[v, u, 8] += w * g * b
                sums[v, u, 9] += w


@kernel
def _sample(cells: Array, points: Array, values: Array) -> None:
    for k in range(len(points)):
        y = max((points[k, 0] + 0.5) / CELL - 0.5, 0.0)
        x = max((points[k, 1] + 0.5) / CELL - 0.5, 0.0)
        top, left = int(y), int(x)
        bottom, right = min(top + 1, cells.shape[0] - 1), min(left + 1, cells.shape[1] - 1)
        down, across = np.float32(y - top), np.float32(x - left)
        for c in range(cells.shape[2]):
            upper = cells[top, left, c] + across * (cells[top, right, c] - cells[top, left, c])
            lower = cells[bottom, left, c]
            lower += across * (cells[bottom, right, c] - lower)
            values[k, c] = upper + down * (lower - upper)


@kernel
def _centre(moments: Array) -> None:
    for k in range(len(moments)):
        scale = 1 / (moments[k, 9] + 1e-30)
        r, g, b = moments[k, 0] * scale, moments[k, 1] * scale, moments[k, 2] * scale
        moments[k, 0], moments[k, 1], moments[k, 2] = r, g, b
        for c, product in enumerate((r * r, g * g, b * b, r * g, r * b, g * b)):
            moments[k, 3 + c] = moments[k, 3 + c] * scale - product


@kernel
def _solve(matrix: Array, r: float, g: float, b: float) -> tuple[float, float, float, float]:
    """A symmetric 3x3 matrix's inverse times (r, g, b), and its determinant."""
    rr, gg, bb, rg, rb, gb = matrix[0], matrix[1], matrix[2], matrix[3], matrix[4], matrix[5]
    xx, yy, zz = gg * bb - gb * gb, rr * bb - rb * rb, rr * gg - rg * rg
    xy, xz, yz = rb * gb - rg * bb, rg * gb - rb * gg, rg * rb - rr * gb
    determinant = rr * xx + rg * xy + rb * xz
    scale = 1 / determinant
    return (
        (xx * r + xy * g + xz * b) * scale,
        (xy * r + yy * g + yz * b) * scale,
        (xz * r + yz * g + zz * b) * scale,
        determinant,
    )


@kernel
def _discriminate(fore: Array, back: Array, noise: float, separation: float, slope: Array) -> None:
    matrix = np.empty(6)
    for k in range(len(fore)):
        for c in range(6):
            matrix[c] = fore[k, 3 + c] + back[k, 3 + c] + (noise if c < 3 else 0.0)
        r = float(fore[k, 0]) - back[k, 0]
        g = float(fore[k, 1]) - back[k, 1]
        b = float(fore[k, 2]) - back[k, 2]
        x, y, z, _ = _solve(matrix, r, g, b)
        scale = 1 / (x * r + y * g + z * b + separation)
        slope[k, 0], slope[k, 1], slope[k, 2] = x * scale, y * scale, z * scale


@kernel
def _integrate(
    pixels: Array, fore: Array, back: Array, odds: Array, noise: float, result: Array
) -> None:
    matrix = np.empty(6)
    for k in range(len(pixels)):
        dr = float(fore[k, 0]) - back[k, 0]
        dg = float(fore[k, 1]) - back[k, 1]
        db = float(fore[k, 2]) - back[k, 2]
        line = (dr * dr, dg * dg, db * db, dr * dg, dr * db, dg * db)
        total, first, second = 1e-300, 0.0, 0.0
        for step in range(_SHARES):
            share = step / (_SHARES - 1)
            if 0 < step < _SHARES - 1:
                # A mix stands for all the alphas up to its neighbours.
                prior, gap = odds[k, 1] / (_SHARES - 2), 1 / (6 * (_SHARES - 1) ** 2)
            else:
                prior, gap = odds[k, 2 if step else 0], 0.0
            for c in range(6):
                matrix[c] = share**2 * fore[k, 3 + c] + (1 - share) ** 2 * back[k, 3 + c]
                matrix[c] += gap * line[c] + (noise if c < 3 else 0.0)
            r = pixels[k, 0] - share * dr - back[k, 0]
            g = pixels[k, 1] - share * dg - back[k, 1]
            b = pixels[k, 2] - share * db - back[k, 2]
            x, y, z, determinant = _solve(matrix, r, g, b)
            excess = 1 + (x * r + y * g + z * b) / _TAILS
            weight = prior / np.sqrt(determinant * excess ** int(_TAILS + 3))
            total += weight
            first += weight * share
            second += weight * share * share
        result[k, 0] = first / total
        result[k, 1] = max(second / total - (first / total) ** 2, 0.0)
