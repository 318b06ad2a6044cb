"""Carry a mask from working resolution to full size, cutting its outline afresh on the way."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.resize import as_bytes, bounding_window, reduced, resize_mask, signed_distance
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut

_LARGEST_STEP = 2.6
_TILE = 48
_MARGIN = 6  # Context around a tile, so that neighbouring tiles agree where they meet.
_TILES_PER_CUT = 128
_BAND = 4.0  # How far the outline may move in one step, in pixels.
_COLOUR_WINDOW = 13
_COLOUR_NOISE = 20.0
_TEXTURE = 30  # How much the variance on either side counts against their difference.
_STEADYING = 6
_RELAXING = 2.5
_ROUNDING = 1.2  # Removes the grid's corners, and keeps lines that are two pixels wide.


def lift_mask(mask: Mask, image: Rgb, *, steady: bool = False) -> Mask:
    """A mask of the image's size whose outline follows the image's own edges.

    The size grows in steps. At each, only the tiles that hold the outline are cut again, so the
    work follows the outline's length and not the picture's area. `steady` first smooths the
    stretches that no clear edge holds, which is worth its time on a still picture.
    """
    ratio = max(image.shape[0] / mask.shape[0], image.shape[1] / mask.shape[1])
    if ratio <= 1 or mask.all() or not mask.any():
        return resize_mask(mask, image.shape)
    steps = math.ceil(math.log(ratio, _LARGEST_STEP))
    pyramid = [image]
    for level in range(1, steps):
        factor = ratio ** (-level / steps)
        pyramid.append(reduced(pyramid[-1], tuple(math.ceil(n * factor) for n in image.shape[:2])))
    if steady:
        mask = _steadied(mask, reduced(pyramid[-1], mask.shape))
    for picture in reversed(pyramid):
        mask = _recut_outline(resize_mask(mask, picture.shape), picture)
    return mask


def without_mixtures(mask: Mask, image: Rgb) -> Mask:
    """Less the rim's pixels that are mostly background. They are much of a very small object."""
    if not mask.any():
        return mask
    window = bounding_window(mask, _MARGIN)
    result, pixels = mask.copy(), image[window].astype(np.float32)
    for _ in range(3):
        depth = signed_distance(result[window])
        share, contrast = _object_share(pixels, depth, _COLOUR_WINDOW // 2 + 1)
        result[window] &= (depth > 1.5) | (share > 0.4) | (contrast < (2 * _COLOUR_NOISE) ** 2)
    return result


def _object_share(image: Array, depth: Array, window: int) -> tuple[Array, Array]:
    """Explain each pixel as a mix of the object's and the background's colours nearby.

    `depth` is the signed distance to the outline. Returns the object's share of the mix, and the
    squared distance between the two colours.
    """
    channels = cv2.split(image)

    def nearby_colour(inside: Array) -> Iterator[Array]:
        near = np.clip(inside, 0, window / 3)
        weight = near * near * near + 1e-4
        total = np.maximum(cv2.blur(weight, (window, window)), 1e-4)
        return (cv2.blur(each * weight, (window, window)) / total for each in channels)

    contrast, along = np.zeros((2, *depth.shape), np.float32)
    for channel, front, behind in zip(channels, nearby_colour(depth), nearby_colour(-depth)):
        line = front - behind
        contrast += line * line
        along += (channel - behind) * line
    return np.clip(along / np.maximum(contrast, 1e-3), 0, 1), contrast


class OutlineTiles:
    """The tiles that a mask's outline passes through, as tall strips of tiles with margins."""

    def __init__(self, mask: Mask, *, reach: int, margin: int) -> None:
        self.margin, self.side = margin, _TILE + 2 * margin
        self._shape = mask.shape
        corners = [
            (top, left)
            for top in range(0, mask.shape[0], _TILE)
            for left in _mixed_tiles(mask[max(0, top - reach) : top + _TILE + reach], reach)
        ]
        self.strips = [
            corners[start : start + _TILES_PER_CUT]
            for start in range(0, len(corners), _TILES_PER_CUT)
        ]

    def gather(self, array: Array, strip: list[tuple[int, int]]) -> Array:
        """Beyond the array's edges, its outermost pixels repeat."""
        tiles = []
        for corner in strip:
            top, left = (each - self.margin for each in corner)
            tile = array[max(top, 0) : top + self.side, max(left, 0) : left + self.side]
            if tile.shape[:2] != (self.side, self.side):
                rows = np.clip(top + np.arange(self.side), 0, self._shape[0] - 1)
                columns = np.clip(left + np.arange(self.side), 0, self._shape[1] - 1)
                tile = array[np.ix_(rows, columns)]
            tiles.append(tile)
        return np.concatenate(tiles)

    def scatter(self, tiles: Array, strip: list[tuple[int, int]], array: Array) -> None:
        for index, (top, left) in enumerate(strip):
            target = array[top : top + _TILE, left : left + _TILE]
            tile = tiles[index * self.side + self.margin :, self.margin :]
            target[...] = tile[: target.shape[0], : target.shape[1]]


def _mixed_tiles(rows: Mask, reach: int) -> list[int]:
    """The left edges of the tiles in these rows that have both labels within reach."""
    lefts = np.arange(0, rows.shape[1], _TILE)
    starts, stops = np.maximum(lefts - reach, 0), np.minimum(lefts + _TILE + reach, rows.shape[1])

    def holds(columns: Mask | np.bool) -> Mask:
        counts = np.concatenate([[0], np.cumsum(columns)])
        return counts[stops] > counts[starts]

    return lefts[holds(rows.any(0)) & holds(~rows.all(0))].tolist()


def _share_and_trust(pixels: Array, depth: Array) -> tuple[Array, Array]:
    """Colour places an outline as far as the two sides differ by more than their texture."""
    share, contrast = _object_share(pixels, depth, _COLOUR_WINDOW)
    away, window = (np.abs(depth) > 2).astype(np.float32), (_COLOUR_WINDOW,) * 2
    stray = contrast * np.square(share - (depth > 0)) * away
    texture = cv2.blur(stray, window) / (cv2.blur(away, window) + 1e-3)
    return share, contrast / (contrast + _COLOUR_NOISE**2 + _TEXTURE * texture)


def _steadied(mask: Mask, image: Rgb) -> Mask:
    """Without the wobble of stretches that no clear edge holds. Thin parts and gaps stay."""
    window, result = bounding_window(mask, 3 * _STEADYING), mask.copy()
    depth = signed_distance(mask[window]).clip(-_STEADYING, _STEADYING)
    trust = _share_and_trust(image[window].astype(np.float32), depth)[1]
    once = cv2.GaussianBlur(depth, (0, 0), _STEADYING)
    smooth = 2 * once - cv2.GaussianBlur(once, (0, 0), _STEADYING)  # One blur would shrink it.
    around = np.ones((2 * _STEADYING + 1,) * 2, np.uint8)
    inner, outer = (cv2.dilate(side, around).clip(0) / _STEADYING for side in (depth, -depth))
    freedom = np.minimum(2 - 2 * cv2.GaussianBlur(trust, (0, 0), 2), 1) * (inner * outer) ** 4
    result[window] = depth + freedom * (smooth - depth) > 0
    return result


def _recut_outline(mask: Mask, image: Rgb) -> Mask:
    tiles = OutlineTiles(mask, reach=int(_BAND), margin=_MARGIN)
    result = mask.copy()
    for strip in tiles.strips:
        pixels = tiles.gather(image, strip).astype(np.float32)
        depth = signed_distance(tiles.gather(mask, strip))
        share, trust = _share_and_trust(pixels, depth)
        # Where colour says little, the outline relaxes to a smooth curve, which takes off burrs.
        relaxed = cv2.GaussianBlur(depth, (0, 0), _RELAXING)
        gain = 4 * trust * (share - 0.5) + (0.25 + 0.75 * (1 - trust)) * relaxed
        edges = contrast_edges(pixels, EIGHT, floor=0.3, gain=1.0)
        for (dy, _), weights in edges.items():
            weights *= trust
            if dy:
                weights[tiles.side - 1 :: tiles.side] = 0
        cost = np.where(np.abs(depth) > _BAND, np.copysign(np.inf, -depth), -gain)
        cut = as_bytes(GridCut(edges).solve(cost))
        tiles.scatter(cv2.GaussianBlur(cut, (0, 0), _ROUNDING) > 127, strip, result)
    return result
