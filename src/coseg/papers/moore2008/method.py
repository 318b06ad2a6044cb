"""The method "entropy": Moore et al. 2008."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.core.method import NO_REST, Earlier, Learned, Rest
from coseg.core.picture import Picture
from coseg.core.poses import radius_of
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.outlines.finish import Outline, finish
from coseg.papers.moore2008 import confidence, entropy
from coseg.papers.moore2008.stacks import aligned, before_and_after, edge_entropy

_SMOOTHNESS = 20.0
_SMOOTHNESS_RADIUS = 90.0  # The window radius, in pixels, at which that weight holds.


@dataclass(frozen=True, kw_only=True)
class CongealedStack(Learned):
    method = "entropy"
    stack: Array
    """The aligned edge images."""
    confidence: Array
    """The object's probability in the common window."""
    poses: Mapping[str, Array]
    """The sample's, by picture digest."""


class EntropyMethod:
    sample_size = 24

    def __init__(self) -> None:
        self.settings = {"method": "entropy"}

    def learn(
        self, pictures: Sequence[Picture], map_: Map, earlier: Earlier, rest: Rest = NO_REST
    ) -> CongealedStack:
        if len(pictures) < 3:
            raise UsageError("`method='entropy'` needs at least three different pictures.")
        images = [picture.rgb for picture in pictures]
        poses, stack = entropy.congeal(images, [_key_pose(each) for each in pictures], map_)
        sure = confidence.confidence_mask(edge_entropy(images, poses, confidence.SIDE))
        return CongealedStack(
            ids=(1,),
            stack=stack.astype(np.float32),
            confidence=sure.astype(np.float32),
            poses={picture.digest: pose for picture, pose in zip(pictures, poses)},
            figures=before_and_after(pictures, poses),
        )

    def check(self, learned: CongealedStack) -> None:
        fits = learned.stack.shape[1:] == (entropy.SIDE,) * 2 and len(learned.stack) <= 64
        if not fits or learned.confidence.shape != (confidence.SIDE,) * 2:
            raise UsageError("The saved object is damaged: its windows have the wrong size.")

    def predict(self, learned: CongealedStack, picture: Picture) -> Segmentation:
        overview, sure = picture.overview, learned.confidence
        if (pose := learned.poses.get(overview.digest)) is None:
            pose = entropy.join(overview.rgb, _key_pose(overview), learned.stack)
        smoothness = _SMOOTHNESS * radius_of(pose) / _SMOOTHNESS_RADIUS
        mask = confidence.cut_with_odds(overview, np.log(sure / (1 - sure)), pose, smoothness)
        edges = entropy.EdgeImage(overview.rgb, pose).window(np.zeros(7))
        inside = sure[::2, ::2] > 0.5
        fit = max(0.0, _correlation(edges[inside], np.median(learned.stack[:, inside], axis=0)))
        found = finish(picture, Outline(fit, mask))
        return aligned(picture, replace(found, transform=pose if fit >= 0.3 else None))


def _key_pose(picture: Picture) -> Array:
    if picture.pose is None:
        raise UsageError("`method='entropy'` needs `keypoints=` for every picture.")
    return picture.pose


def _correlation(first: Array, second: Array) -> float:
    if min(first.size and first.std(), second.size and second.std()) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
