"""With no guidance: what a clip is about. Every frame shares the scenery, so motion must help."""

from dataclasses import replace

import cv2
import numpy as np

from coseg.core.arrays import Mask
from coseg.core.picture import Picture
from coseg.core.resize import resize
from coseg.tracking.motion import Motion

_STILL = 0.0015  # Of the diagonal per frame: less than this is noise, or wind.
_LEAST_SHARE = 0.15


def with_motion(frame: Picture, neighbour: Picture) -> Picture:
    """The frame with a prior from -1 to 0 against what keeps still. It is flat if all does."""
    speed = Motion(neighbour.rgb, frame.rgb).independent(frame.shape)
    typical = max(float(np.quantile(speed, 0.97)), _STILL)
    return replace(frame, prior=np.minimum((speed + _STILL) / (typical / 2 + _STILL), 1) - 1)


def moving_pieces(mask: Mask, frame: Picture) -> Mask:
    """Drop the pieces that matter far less, by size and motion, than the main one."""
    if frame.prior is None:
        return mask
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    weights = np.bincount(pieces.ravel(), ((resize(frame.prior, mask.shape) + 1) ** 2).ravel())
    weights[0] = 0
    return mask & (weights >= _LEAST_SHARE * weights.max())[pieces]
