"""What a pixel's surroundings look like, whichever way the picture is turned."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.resize import Window

REACH = 48
"""Pixels further away than this change no feature by much."""
_SCALES = (0.8, 1.6, 3.2, 6.4)
_RADII = (3, 7, 15)
WIDTH = 3 + 9 * len(_SCALES) + 3 * len(_RADII)


def levelled(image: Rgb, window: Window = (slice(None), slice(None))) -> Array:
    """Lightness and two opponent colours, less their medians and over the picture's contrast."""
    mixing = np.array([[4, 4, 4], [6, -6, 0], [3, 3, -6]], np.float32) / 12
    step = 1 + int((len(image) * image.shape[1] / 250_000) ** 0.5)
    sample = image[::step, ::step].reshape(-1, 3) @ mixing.T
    middle = np.median(sample, axis=0)
    # The floor keeps the noise of an empty picture from becoming its contrast.
    contrast = max(np.percentile(np.linalg.norm(sample - middle, axis=1), 99.5), 12)
    return (cv2.transform(image[window].astype(np.float32), mixing) - middle) / np.float32(contrast)


def filter_bank(colours: Array) -> Array:
    """(WIDTH, height, width): colours, slopes and curvatures, plain and against local contrast."""
    light = cv2.GaussianBlur(np.ascontiguousarray(colours[..., 0]), (0, 0), 1.0)
    planes, spans = [*np.moveaxis(cv2.GaussianBlur(colours, (0, 0), 12), 2, 0)], []
    for radius in _RADII:
        square = np.ones((2 * radius + 1,) * 2, np.uint8)
        low, high = (cv2.blur(f(light, square), (radius,) * 2) for f in (cv2.erode, cv2.dilate))
        spans.append(high - low + 0.05)
        planes += [low, high, (light - low) / spans[-1]]
    for scale in _SCALES:
        smooth, *opponents = cv2.split(cv2.GaussianBlur(colours, (0, 0), scale))
        x, y = (cv2.Sobel(smooth, -1, *n, scale=scale / 8) for n in ((1, 0), (0, 1)))
        xx, yy, xy = (
            cv2.Sobel(smooth, -1, *n, scale=scale**2 / 4) for n in ((2, 0), (0, 2), (1, 1))
        )
        spread = np.sqrt(np.square((xx - yy) / 2) + np.square(xy))
        shape = [np.sqrt(x * x + y * y), (xx + yy) / 2 + spread, (xx + yy) / 2 - spread]
        planes += [smooth, *opponents, *shape, *(each / spans[1] for each in shape)]
    return np.array(planes, np.float32)
