"""`coseg align --method entropy`: the method of Moore et al. 2008."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.core.guidance import Found, Map, Picture
from coseg.core.method import Finder, Learned, pixel_digest
from coseg.core.poses import radius_of
from coseg.outlines.lift import lift_mask
from coseg.papers.moore2008 import confidence, entropy
from coseg.papers.moore2008.stacks import aligned, before_and_after, edge_entropy
from coseg.workspace.object_file import StoredObject

_SMOOTHNESS = 20.0
_SMOOTHNESS_RADIUS = 90.0  # The window radius, in pixels, at which that weight holds.


class EntropyMethod:
    sample_size = 24

    def __init__(self) -> None:
        self.settings = {"method": "entropy"}

    def learn(self, pictures: Sequence[Picture], map_: Map) -> Learned:
        if len(pictures) < 3:
            raise UsageError("--method entropy needs at least three different pictures.")
        images = [picture.rgb for picture in pictures]
        starts = [_key_pose(picture) for picture in pictures]
        poses, stack = entropy.congeal(images, starts, map_)
        arrays = {
            "stack": stack,
            "confidence": confidence.confidence_mask(edge_entropy(images, poses, confidence.SIDE)),
            **{f"pose-{pixel_digest(picture)}": pose for picture, pose in zip(pictures, poses)},
        }
        header = {"method": "entropy", "things": 1}
        return Learned(StoredObject(header, arrays), before_and_after(pictures, poses))

    def finder(self, stored: StoredObject) -> Finder:
        stack = stored.arrays["stack"].astype(np.float32)
        sure = stored.arrays["confidence"].astype(np.float32)
        if (
            stack.shape[1:] != (entropy.SIDE,) * 2
            or len(stack) > 64
            or sure.shape != (confidence.SIDE,) * 2
        ):
            raise ValueError("its windows have the wrong size")
        odds, typical = np.log(sure / (1 - sure)), np.median(stack, axis=0)
        inside = sure[::2, ::2] > 0.5

        def find_in(picture: Picture) -> Found:
            overview = picture.shrunk()
            pose = stored.arrays.get(f"pose-{pixel_digest(overview)}")
            if pose is None:
                pose = entropy.join(overview.rgb, _key_pose(overview), stack)
            smoothness = _SMOOTHNESS * radius_of(pose) / _SMOOTHNESS_RADIUS
            mask = lift_mask(
                confidence.cut_with_odds(overview, odds, pose, smoothness), picture.rgb
            )
            edges = entropy.EdgeImage(overview.rgb, pose).window(np.zeros(7))
            fit = max(0.0, _correlation(edges[inside], typical[inside]))
            found = Found(picture.guidance.enforce(mask, True, False), fit)
            return aligned(picture, found, pose if fit >= 0.3 else None)

        return find_in


def _key_pose(picture: Picture) -> Array:
    assert picture.pose is not None  # The run has checked that every image has a key point.
    return picture.pose


def _correlation(first: Array, second: Array) -> float:
    if min(first.size and first.std(), second.size and second.std()) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
