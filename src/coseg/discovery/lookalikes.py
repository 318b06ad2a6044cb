"""Telling the object from things of the same kind by its colours: the red team from the blue."""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.arrays import Array, Mask
from coseg.discovery.settings import Settings
from coseg.discovery.view import View
from coseg.guidance import OBJECT


def colour_signature(views: Sequence[View], scores: Sequence[Array]) -> Array:
    """The colours that the object has in four pictures of five, less those of the background."""
    inside = [
        np.average(view.colours, axis=0, weights=np.maximum(score, 0) ** 2)
        for view, score in zip(views, scores)
        if score.max() > 0.01
    ]
    outside = [
        view.colours[score < 0].mean(0) for view, score in zip(views, scores) if score.min() < 0
    ]
    if len(inside) < 3 or not outside:
        return np.zeros(views[0].colours.shape[1], np.float32)
    kept = np.quantile(inside, 0.2, axis=0)
    return (kept * kept / (kept + np.mean(outside, axis=0) + 1e-9)).astype(np.float32)


def drop_look_alikes(mask: Mask, view: View, signature: Array, settings: Settings) -> Mask:
    """Remove the pieces of a mask that have far less of the signature than the best piece."""
    guidance = view.picture.guidance
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count <= 2 or signature.sum() < settings.least_signature or guidance.boxes is not None:
        return mask
    areas = stats[:, cv2.CC_STAT_AREA]
    sizeable = [n for n in range(1, count) if areas[n] >= 2 * mask.size / len(view)]
    shared = np.zeros(count)
    for number in sizeable:
        weights = view.covered(pieces == number) ** 2 + 1e-9
        shared[number] = np.minimum(np.average(view.colours, 0, weights), signature).sum()
    keep = np.arange(count) > 0
    keep[sizeable] = shared[sizeable] >= settings.look_alike * shared.max()
    if guidance.strokes is not None:
        keep[pieces[mask & (guidance.strokes == OBJECT)]] = True
    return keep[np.asarray(pieces, np.int32)]
