"""Objects carried from one frame to another by optical flow, which costs far less than a look."""

from collections.abc import Sequence

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.boxes import area_of, around, pixels_in, widened
from coseg.core.metrics import jaccard
from coseg.core.resize import Box, coverage, resize, signed_distance, window_of
from coseg.core.segmentation import Instance
from coseg.tracking.edges import Evidence
from coseg.tracking.motion import Motion
from coseg.tracking.settings import TrackSettings

_DEEPEST = 8.0


class Carrier:
    """The flow between two frames, within the part of them where the objects are."""

    def __init__(self, before: Rgb, now: Rgb, box: Box, settings: TrackSettings) -> None:
        self._box, self._settings = box, settings
        self._motion = Motion(before[window_of(box)], now[window_of(box)], settings.flow_pixels)

    @staticmethod
    def reach(instances: Sequence[Instance], share: float) -> Box:
        """Round the instances, with a margin of this share of their size."""
        box = around(each.box for each in instances)
        return widened(box, 16 + round(share * area_of(box) ** 0.5), instances[0].shape)

    def depth(self, instance: Instance) -> Array:
        """The carried signed distance to its outline, in cells of the flow's grid."""
        share = coverage(pixels_in(instance, self._box), self._motion.trust.shape)
        depth = signed_distance(share > 0.5)
        # On the outline, a cell's share says where in it the outline runs.
        depth = np.where(np.abs(depth) <= 1, share - 0.5, depth - np.sign(depth) / 2)
        return self._motion.carry(depth.clip(-_DEEPEST, _DEEPEST))

    def surroundings(self, instance: Instance) -> Mask:
        """In the box's pixels: where it may have gone, allowing for errors in the flow."""
        left, top, right, bottom = self._box
        return resize(self.depth(instance), (bottom - top, right - left)) > 1 - _DEEPEST

    def steadying(self, instance: Instance) -> Evidence:
        """A bias towards the carried mask, as far as the flow can be trusted."""
        bias = (
            self._settings.steadiness * self._motion.trust * (2 * self.depth(instance)).clip(-1, 1)
        )
        return Evidence(instance.id, np.array(self._box), bias)

    def met(
        self, own: Instance, other: Carrier, theirs: Instance, share: float
    ) -> tuple[Evidence, float]:
        """The blend of two carried masks, of which the other counts by `share`, and their IoU."""
        depths = self.depth(own), other.depth(theirs)
        weights = (1 - share) * (self._motion.trust + 0.1), share * (other._motion.trust + 0.1)
        logits = self._settings.carried_slope * np.average(depths, axis=0, weights=weights)
        agreement = jaccard(depths[0] > 0, depths[1] > 0)
        quality = min(own.confidence, theirs.confidence, agreement)
        return Evidence(own.id, np.array(self._box), logits.astype(np.float32), quality), agreement
