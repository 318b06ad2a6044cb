"""Masks as polygons and as run lengths."""

import cv2
import numpy as np

from coseg.core.arrays import Array
from coseg.core.segmentation import Instance

_TOLERANCE = 0.3


def ring(instance: Instance, *, outset: float) -> Array:
    """One (count, 2) ring of x, y around all pieces and holes, joined by bridges of no width.

    With `outset` 0.5 it runs along the pixels' edges, in coordinates whose integers are pixel
    corners. With 0 it runs through the outermost pixels, whose centres are integers.
    """
    pixels = np.pad(instance.crop, 1).view(np.uint8)
    if outset:
        # At twice the size, the boundary pixels' centres round to the original's corners.
        pixels = pixels.repeat(2, axis=0).repeat(2, axis=1)
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    rings = []
    for contour in sorted(contours, key=len, reverse=True):
        corners = (contour + 1) // 2 if outset else contour
        rings.append(cv2.approxPolyDP(corners, _TOLERANCE + outset / 2, closed=True)[:, 0])
    joined = rings[0]
    for other in rings[1:]:
        joined = _bridged(joined, other)
    joined = np.concatenate([joined, joined[-1:].repeat(max(0, 3 - len(joined)), axis=0)])
    return joined + np.array([instance.window[1].start - 1, instance.window[0].start - 1])


def _bridged(first: Array, second: Array) -> Array:
    here = int(np.abs(first - second[0]).sum(1).argmin())
    there = int(np.abs(second - first[here]).sum(1).argmin())
    here = int(np.abs(first - second[there]).sum(1).argmin())
    return np.concatenate([first[: here + 1], second[there:], second[: there + 1], first[here:]])


def run_lengths(instance: Instance) -> str:
    """COCO's compressed counts: down the columns, zeros first, in 5-bit groups of differences."""
    (rows, columns), shape = instance.window, instance.shape
    edges = np.diff(instance.crop, axis=0, prepend=False, append=False)
    down, across = np.divmod(np.flatnonzero(edges), edges.shape[1])
    places = (across + columns.start) * shape[0] + down + rows.start
    # A run that ends at the foot of one column may go on at the head of the next.
    changes, times = np.unique(places, return_counts=True)
    changes = changes[times == 1]
    counts = np.diff(np.union1d(changes, shape[0] * shape[1]), prepend=0).tolist()
    text = []
    for index, count in enumerate(counts):
        value, more = count - (counts[index - 2] if index > 2 else 0), True
        while more:
            group, value = value & 0x1F, value >> 5
            more = value != (-1 if group & 0x10 else 0)
            text.append(chr(48 + group + 0x20 * more))
    return "".join(text)
