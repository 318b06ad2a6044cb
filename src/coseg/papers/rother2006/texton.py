"""The filter bank of Leung and Malik (1999), whose quantised responses are textons."""

from functools import cache

import cv2
import numpy as np

from coseg.core.arrays import Array, Rgb

_RADIUS = 24


@cache
def filter_bank() -> Array:
    """(48, 49, 49): edges and bars at 6 angles and 3 scales, 8 Laplacians and 4 Gaussians."""
    y, x = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1].astype(np.float64)
    scales = np.sqrt(2) ** np.arange(1, 5)
    filters = []
    for scale in scales[:3]:
        for angle in np.arange(6) * np.pi / 6:
            along = (x * np.cos(angle) + y * np.sin(angle)) / (3 * scale)
            across = (y * np.cos(angle) - x * np.sin(angle)) / scale
            envelope = np.exp(-(along**2 + across**2) / 2)
            filters += [across * envelope, (across**2 - 1) * envelope]
    for scale in (*scales, *(3 * scales)):
        squared = (x**2 + y**2) / scale**2
        filters.append((squared - 2) * np.exp(-squared / 2))
    filters = [each - each.mean() for each in filters]
    filters += [np.exp(-(x**2 + y**2) / (2 * scale**2)) for scale in scales]
    return np.array([each / np.abs(each).sum() for each in filters], np.float32)


def filter_responses(image: Rgb) -> Array:
    """(height, width, 48), on standardised brightness, with Weber's law at each pixel."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = (grey - grey.mean()) / max(float(grey.std()), 1.0)
    padded = np.pad(grey, _RADIUS, mode="symmetric")
    size = [cv2.getOptimalDFTSize(length) for length in padded.shape]

    def spectrum(array: Array) -> Array:
        return cv2.dft(np.pad(array, [(0, want - have) for want, have in zip(size, array.shape)]))

    # One transform of the image serves all the filters.
    shared = spectrum(padded)
    responses = np.empty((len(filter_bank()), *grey.shape), np.float32)
    for response, each in zip(responses, filter_bank()):
        product = cv2.mulSpectrums(shared, spectrum(each), 0, conjB=True)
        full = cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
        response[...] = full[: grey.shape[0], : grey.shape[1]]
    length = np.sqrt(np.einsum("fyx,fyx->yx", responses, responses)) + 1e-6
    responses *= np.log1p(length / 0.03) / length
    return np.ascontiguousarray(responses.transpose(1, 2, 0))
