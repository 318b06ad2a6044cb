"""The connected pieces of a mask."""

import cv2
import numpy as np

from coseg.core.arrays import Mask


def pieces_touching(mask: Mask, other: Mask) -> Mask:
    """Those that share a pixel with the other mask."""
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & np.isin(pieces, pieces[other])


def holes_in(mask: Mask) -> Mask:
    """What a mask encloses."""
    around = np.pad(~mask, 1, constant_values=True)
    gaps = cv2.connectedComponents(around.view(np.uint8), connectivity=4)[1]
    return ~mask & (gaps[1:-1, 1:-1] != gaps[0, 0])
