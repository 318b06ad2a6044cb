"""A start for the alternation from feature matches, which the paper names as future work.

For a small object the energy is lowest with no foreground at all, and the greedy start ends
there. The object is a local minimum, and matches put the search beside it.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from coseg.core.arrays import Mask, Rgb
from coseg.core.corners import Corners, Similarity, find_similarity
from coseg.core.resize import resize_mask, shrink
from coseg.core.workers import Map

_PIXELS = 200_000
_SAME_COLOUR = 22.0


def matched_regions(images: Sequence[Rgb], map_: Map = map) -> list[Mask] | None:
    """In each image, the region that reappears in another. None unless all have one."""
    small = [shrink(image, _PIXELS) for image in images]
    corners = list(map_(Corners.of, small))
    masks: list[Mask] = []
    for index, image in enumerate(images):
        partners = [(index + step) % len(images) for step in range(1, min(len(images), 4))]
        found = [(find_similarity(corners[index], corners[other]), other) for other in partners]
        regions = [_agreeing(small[index], small[other], each) for each, other in found if each]
        region = 2 * np.sum(regions, axis=0) > len(regions) if regions else None
        if region is None or not region.any():
            return None
        masks.append(resize_mask(region, image.shape))
    return masks


def _agreeing(image: Rgb, other: Rgb, similarity: Similarity) -> Mask:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = (image.shape[1], image.shape[0])
    warped = cv2.warpAffine(
        other.astype(np.float32), similarity.matrix[:2], size, flags=flags, borderValue=(1e3,) * 3
    )
    here, there = (
        cv2.GaussianBlur(each, (0, 0), 1.0) for each in (image.astype(np.float32), warped)
    )
    xs, ys = similarity.inliers.T.astype(int)
    gain = np.median((here[ys, xs] + 8) / (there[ys, xs] + 8), axis=0).astype(np.float32)
    difference = cv2.blur(np.linalg.norm(here - gain * there, axis=2), (3, 3))
    same = (difference < _SAME_COLOUR).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    same = cv2.morphologyEx(cv2.morphologyEx(same, cv2.MORPH_CLOSE, disc), cv2.MORPH_OPEN, disc)
    pieces = cv2.connectedComponents(same)[1]
    return np.isin(pieces, pieces[ys, xs]) & (pieces > 0)
