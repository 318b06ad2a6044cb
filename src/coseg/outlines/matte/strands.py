"""Telling fur and hair from a solid edge."""

import cv2
import numpy as np

from coseg.core.arrays import Array
from coseg.core.kernel import kernel
from coseg.outlines.matte.colours import CELL, alpha_slope, cell_shape, local_colours
from coseg.outlines.matte.settings import MatteSettings

_TANGENT_BLUR = 3.0
_POOL = 8.0
_LEAST_SLOPE = 0.03  # Of alpha, per pixel. An invisible edge must not make noise look like fur.


def fur_score(image: Array, depth: Array, settings: MatteSettings) -> Array:
    """From 0 to 1 for each cell: how much of the outline nearby has strands standing out from it.

    A solid edge, however blurred, shaded or shadowed, changes across the outline and hardly along
    it. Strands change along it, from the background's colour towards the object's, and do so more
    than the background does by itself. `depth` is the signed distance to the outline.
    """
    points = points_of((depth < 1.2) & (depth > -settings.plain_zone[1]))
    side = np.clip(depth / settings.colour_depth, -1, 1)
    side *= side * side
    fore, back = (local_colours(image, w, points, settings.colour_spread) for w in (side, -side))
    sums = np.zeros((*cell_shape(depth), 3, 2), np.float32)
    _add_slopes(
        image,
        depth,
        cv2.GaussianBlur(depth, (0, 0), _TANGENT_BLUR),
        points,
        alpha_slope(fore, back, settings.strand_noise, separation=settings.separation),
        settings.strand_zone,
        settings.plain_zone[0],
        settings.slant,
        CELL,
        sums,
    )
    sums = _pooled(sums.reshape(*sums.shape[:2], 6), _POOL)
    strands, plain, across = np.moveaxis(sums[..., ::2] / (sums[..., 1::2] + 0.02), 2, 0)
    excess = strands - settings.plain_margin * plain
    score = np.clip(excess / (across + _LEAST_SLOPE) / settings.full_fur, 0, 1)
    weighted = np.dstack([score * sums[..., 1], sums[..., 1]])
    near, far = (_pooled(weighted, sigma) for sigma in settings.fur_spread)
    return np.sqrt(near[..., 0] * far[..., 0] / (near[..., 1] * far[..., 1] + 1e-9))


def points_of(chosen: Array) -> Array:
    """(n, 2): y and x of the chosen pixels. Several times as fast as `np.argwhere`."""
    return np.stack(np.divmod(np.flatnonzero(chosen), chosen.shape[1]), axis=1)


def _pooled(cells: Array, sigma: float) -> Array:
    """A Gaussian blur by `sigma` pixels, near enough, at a cost that does not depend on sigma."""
    side = 2 * round(sigma / CELL) + 1
    for _ in range(3):
        cells = cv2.blur(cells, (side, side))
    return np.maximum(cells, 0)


@kernel
def _add_slopes(
    image: Array,
    depth: Array,
    smooth: Array,
    points: Array,
    slope: Array,
    strand_zone: float,
    plain_zone: float,
    slant: float,
    cell: int,
    sums: Array,
) -> None:
    """Weighted sums of alpha's slope: along the outline near it and far from it, and across it."""
    for k in range(len(points)):
        y, x = points[k, 0], points[k, 1]
        if not (0 < y < depth.shape[0] - 1 and 0 < x < depth.shape[1] - 1):
            continue
        dx = dy = 0.0
        for j in range(-1, 2):
            for c in range(3):
                # Scharr's weights: plain differences turn a slanting edge's direction.
                tap = slope[k, c] * (3 / 32 if j else 10 / 32)
                dx += tap * (image[y + j, x + 1, c] - image[y + j, x - 1, c])
                dy += tap * (image[y + 1, x + j, c] - image[y - 1, x + j, c])
        nx, ny = (
            (smooth[y, x + 1] - smooth[y, x - 1]) / 2,
            (smooth[y + 1, x] - smooth[y - 1, x]) / 2,
        )
        length = np.sqrt(nx * nx + ny * ny) + 1e-6
        # The normal is short at corners and thin parts, where "along" means nothing.
        weight = min(length, 1.0) ** 8
        along, across = abs(dx * ny - dy * nx) / length, abs(dx * nx + dy * ny) / length
        v, u, outside = y // cell, x // cell, -depth[y, x]
        if outside < 2:
            along = max(along - slant * across, 0.0)
        if 0 < outside < strand_zone or outside > plain_zone:
            zone = int(outside > plain_zone)
            sums[v, u, zone, 0] += weight * along
            sums[v, u, zone, 1] += weight
        if abs(outside) < 1.2:
            sums[v, u, 2, 0] += weight * across
            sums[v, u, 2, 1] += weight
