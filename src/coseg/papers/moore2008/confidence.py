"""From entropies to probabilities (section 3.2), and from those to a mask (section 3.3)."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask, sigmoid
from coseg.core.picture import Picture
from coseg.core.poses import project, radius_of
from coseg.core.resize import bounding_window
from coseg.graphcut.edges import EIGHT, contrast_edges
from coseg.graphcut.grid import GridCut

SIDE = 128
_SUREST = 0.98


def confidence_mask(entropy: Array) -> Array:
    """c: each pixel's probability of belonging to the Gaussian with the lower entropy."""
    smooth = cv2.bilateralFilter(entropy.astype(np.float32), 7, float(entropy.std()) + 1e-6, 2)
    values = cv2.GaussianBlur(without_edges(smooth), (0, 0), 0.7)
    low, high = sorted(two_gaussians(values.ravel()))

    def log_density(mean: float, variance: float, share: float) -> Array:
        # Beyond the two means, the wider Gaussian would win on both sides.
        between = np.clip(values, low[0], high[0])
        return np.log(share) - np.log(variance) / 2 - (between - mean) ** 2 / (2 * variance)

    return np.clip(sigmoid(log_density(*low) - log_density(*high)), 1 - _SUREST, _SUREST)


def without_edges(values: Array) -> Array:
    """Replace the steepest pixels, the ridges along markings, by their nearest other pixels."""
    slope = np.hypot(*np.gradient(values))
    is_edge = slope > np.quantile(slope, 0.9)
    _, nearest = cv2.distanceTransformWithLabels(
        is_edge.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[~is_edge][nearest - 1]


def two_gaussians(values: Array) -> list[tuple[float, float, float]]:
    """Mean, variance and share of each, by expectation maximisation."""
    belongs = (values < np.mean(np.quantile(values, [0.02, 0.98]))).astype(np.float64)
    for _ in range(20):
        parts, logs = [], []
        for weights in (belongs + 1e-9, 1 - belongs + 1e-9):
            mean = float(np.average(values, weights=weights))
            variance = float(np.average((values - mean) ** 2, weights=weights)) + 1e-6
            parts.append((mean, variance, float(weights.mean())))
            logs.append(
                np.log(weights.mean() / variance**0.5) - (values - mean) ** 2 / (2 * variance)
            )
        belongs = sigmoid(logs[0] - logs[1])
    return parts


def cut_with_odds(picture: Picture, odds: Array, pose: Array, smoothness: float) -> Mask:
    """A graph cut on the source image, with log odds over the window as the top-down term."""
    gain = project(odds, pose, picture.shape, -4)
    gain = picture.guidance.enforce(gain, np.inf, -np.inf)
    mask = gain > 0
    if mask.any():
        window = bounding_window(mask, round(radius_of(pose) / 8) + 2)
        edges = contrast_edges(picture.rgb[window], EIGHT, floor=0, gain=smoothness)
        mask[window] = GridCut(edges).solve(-gain[window])
    return mask
