"""The connected pieces of a mask."""

import cv2
import numpy as np

from coseg.core.arrays import Mask


def pieces_touching(mask: Mask, other: Mask) -> Mask:
    """Those that share a pixel with the other mask."""
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & np.isin(pieces, pieces[other])
