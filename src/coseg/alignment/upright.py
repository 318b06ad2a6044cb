"""Turning pictures so that their objects lie the same way, for a second look at them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coseg.alignment.classes import main_piece
from coseg.core.arrays import Array, Mask
from coseg.core.picture import OVERVIEW_PIXELS, Picture
from coseg.core.poses import angle_of, look, similarity
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone

_GRID = 16
_TRIED = 10
_LYING_FIRST = (1, 0.98, 1, 0.98)  # If two turns score alike, keep the long axis horizontal.


def agreement_of(poses: Sequence[Array]) -> float:
    """From 0, if the angles spread all round, to 1 if they are equal."""
    return float(abs(np.exp(1j * np.radians([angle_of(pose) for pose in poses])).mean()))


def are_turned(poses: Sequence[Array]) -> bool:
    """Whether the angles spread by more than about 12 degrees."""
    return len(poses) >= 4 and agreement_of(poses) < 0.978


def way_up(
    pictures: Sequence[Picture], poses: Sequence[Array], backbone: Backbone, map_: Map
) -> Array:
    """The turn of the common window at which the network finds the pictures most alike.

    It has seen most things upright, so that is usually the one.
    """

    def likeness(turn: Array) -> float:
        windows = (
            look(p.rgb, pose @ turn, backbone.side_for(_GRID))
            for p, pose in zip(pictures[:_TRIED], poses)
        )
        seen = [backbone.describe(each, _GRID**2) for each in windows]
        means = (np.mean([getattr(s, part) for s in seen], 0) for part in ("summary", "features"))
        return sum(float(np.linalg.norm(mean, axis=-1).mean()) for mean in means)

    turns = [similarity(0, 0, 1, degrees) for degrees in range(0, 360, 90)]
    return turns[int(np.argmax(np.multiply(list(map_(likeness, turns)), _LYING_FIRST)))]


@dataclass(frozen=True)
class Upright:
    picture: Picture
    matrix: Array
    """From its pixels to those of the picture it was taken from."""

    @classmethod
    def around(cls, picture: Picture, mask: Mask, pose: Array) -> "Upright":
        """A tight view of the mask's main piece, turned by the pose's angle."""
        turn = similarity(0, 0, 1, angle_of(pose))
        points = np.argwhere(main_piece(mask, picture.pose))[:, ::-1] @ turn[:2, :2]
        low, high = np.quantile(points, [0.002, 0.998], axis=0)
        size = np.maximum(high - low + 12, (high - low).max() / 3)
        step = max(1, (size.prod() / (0.9 * OVERVIEW_PIXELS)) ** 0.5)
        left, top = (low + high - size) / 2
        matrix = turn @ similarity(left, top, step)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        width, height = np.ceil(size / step).astype(int)
        view = cv2.warpAffine(
            picture.rgb, matrix[:2], (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return cls(Picture(view), matrix)

    def put_back(self, mask: Mask, elsewhere: Mask) -> Mask:
        """A mask of this view, laid over one of the whole picture. Other copies there remain."""
        size = (elsewhere.shape[1], elsewhere.shape[0])
        values = cv2.warpAffine(mask.astype(np.float32) + 1, self.matrix[:2], size)
        pieces = cv2.connectedComponents(elsewhere.view(np.uint8))[1]
        return (values > 1.5) | (elsewhere & ~np.isin(pieces, pieces[values > 1.5]) & (values == 0))
