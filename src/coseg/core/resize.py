"""Changing the resolution of pictures and masks, the same way everywhere."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, Shape

Window = tuple[slice, slice]
Box = tuple[int, int, int, int]
"""x0, y0, x1, y1: upright and half-open."""


def whole(shape: Shape) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def box_of(window: Window) -> Box:
    rows, columns = window
    return int(columns.start), int(rows.start), int(columns.stop), int(rows.stop)


def window_of(box: Box) -> Window:
    return slice(box[1], box[3]), slice(box[0], box[2])


def scaled_shape(shape: Shape, pixels: float) -> tuple[int, int]:
    """The shape with these proportions and about this many pixels."""
    factor = (pixels / (shape[0] * shape[1])) ** 0.5
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def resize(image: Array, shape: Shape) -> Array:
    """Resample to (height, width): by area when shrinking, linearly when enlarging."""
    height, width = shape[:2]
    # Halving has a fast path in OpenCV that area resampling by other factors lacks.
    while image.shape[0] >= 4 * height and image.shape[1] >= 4 * width and _even(image.shape):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if image.shape[:2] == (height, width):
        return image
    shrinking = height * width < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def reduced(image: Array, shape: Shape) -> Array:
    """Like `resize` to a smaller shape, and several times as fast on a large image.

    The far edges may be off by half a pixel of the result.
    """
    height, width = shape[:2]
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def shrink(image: Array, pixels: float) -> Array:
    """The image itself if it has at most this many pixels, or else a copy that has."""
    if image.shape[0] * image.shape[1] <= pixels:
        return image
    return resize(image, scaled_shape(image.shape, pixels))


def as_bytes(mask: Mask) -> Array:
    """A mask as uint8 values 0 and 255."""
    return mask.view(np.uint8) * np.uint8(255)


def coverage(mask: Mask, shape: Shape) -> Array:
    """The share of each new pixel that the mask covers."""
    return resize(as_bytes(mask), shape).astype(np.float32) / 255


def resize_mask(mask: Mask, shape: Shape) -> Mask:
    return resize(as_bytes(mask), shape) > 127


def touched(mask: Mask, shape: Shape) -> Mask:
    """Resize a sparse mask so that not even a single pixel of it is lost."""
    height, width = shape[:2]
    result = resize_mask(mask, shape)
    window = bounding_window(mask)
    rows, columns = np.nonzero(mask[window])
    rows, columns = rows + window[0].start, columns + window[1].start
    result[rows * height // mask.shape[0], columns * width // mask.shape[1]] = True
    return result


def bounding_window(mask: Mask, margin: int = 0) -> Window:
    """The smallest window that holds a non-empty mask and a margin, as far as the image goes."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return (
        slice(max(0, top - margin), min(mask.shape[0], top + height + margin)),
        slice(max(0, left - margin), min(mask.shape[1], left + width + margin)),
    )


def scale_window(window: Window, old: Shape, new: Shape) -> Window:
    """The same window on a grid of another shape, rounded outwards."""
    rows, columns = (
        slice(span.start * after // before, -(-span.stop * after // before))
        for span, before, after in zip(window, old, new)
    )
    return rows, columns


def resampled(values: Array, window: Window, shape: Shape, size: Shape) -> Array:
    """A map that covers a picture of `shape`, resampled to `size` within one of its windows."""
    matrix = np.zeros((2, 3))
    for axis, span in enumerate(window):
        cells = values.shape[axis] / shape[axis]
        step = cells * (span.stop - span.start) / size[axis]
        matrix[1 - axis, [1 - axis, 2]] = step, cells * span.start + (step - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        values.astype(np.float32), matrix, size[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def snapped(window: Window, shape: Shape, step: int) -> Window:
    """The window with its sides moved outwards to multiples of `step`, as far as the grid goes."""
    rows, columns = (
        slice(span.start // step * step, min(-(-span.stop // step) * step, length))
        for span, length in zip(window, shape)
    )
    return rows, columns


def rescaling(old: Shape, new: Shape) -> Array:
    """The 3x3 matrix that takes a pixel's (x, y, 1) on one grid to the same place on another."""
    x, y = new[1] / old[1], new[0] / old[0]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def signed_distance(mask: Mask) -> Array:
    """Pixels to the outline: at least 1 inside, at most -1 outside."""
    inside = np.ascontiguousarray(mask).view(np.uint8)
    to_outside = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    to_inside = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
    reach = sum(mask.shape)
    return np.clip(to_outside - to_inside, -reach, reach)


def _even(shape: Shape) -> bool:
    return shape[0] % 2 == 0 and shape[1] % 2 == 0
