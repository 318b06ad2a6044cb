"""One picture's pose and mask, given what alignment has learned."""

from dataclasses import replace

import numpy as np

from coseg.alignment import classes, rigid
from coseg.alignment.model import CommonPose
from coseg.alignment.upright import Upright
from coseg.core.arrays import Array, Mask
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.core.poses import project, similarity
from coseg.core.resize import resize_mask
from coseg.core.segmentation import Segmentation
from coseg.objects.method import ObjectMethod
from coseg.outlines.finish import Outline, finish
from coseg.papers.moore2008.confidence import cut_with_odds

_LEAST_OVERLAP = 0.55

Placed = tuple[Segmentation, Array | None]
"""The pose is in the picture's overview, or None if it does not align."""


class Placer:
    def __init__(self, method: ObjectMethod, learned: CommonPose) -> None:
        self._method, self._learned = method, learned

    def place(self, picture: Picture) -> Placed:
        learned = self._learned
        if learned.rigid:
            return self._on_pixels(picture, learned.rigid)
        if learned.family and learned.upright:
            return self._turned(picture, learned.family, Placer(self._method, learned.upright))
        if learned.family:
            return self._on_features(picture, learned.family)
        return self._find(picture), None

    def _find(self, picture: Picture) -> Segmentation:
        return self._method.predict(self._learned.objects, picture)

    def _on_pixels(self, picture: Picture, model: rigid.RigidModel) -> Placed:
        overview = picture.overview
        pose, fit = model.place(overview, self._learned.poses.get(overview.digest))
        if fit < rigid.ALIGNED:
            return self._find(picture), None
        if self._learned.kind == "rigid":
            return self._with_shape(picture, self._find(picture), model.shape, pose), pose
        return finish(picture, Outline(min(fit, 1), rigid_mask(overview, model, pose))), pose

    def _on_features(self, picture: Picture, family: classes.ClassModel) -> Placed:
        found, overview = self._find(picture), picture.overview
        if not (mask := resize_mask(found.mask, overview.shape)).any():
            return found, None
        pose, fit = family.place(overview, mask, self._method.backbone)
        if fit < classes.ALIGNED:
            return found, None
        return self._with_shape(picture, found, family.shape, pose), pose

    def _turned(self, picture: Picture, family: classes.ClassModel, inner: "Placer") -> Placed:
        found, overview = self._find(picture), picture.overview
        mask = resize_mask(found.mask, overview.shape)
        if not (view := self._upright(overview, mask, family)):
            return found, None
        second, pose = inner.place(view.picture)
        if pose is None:
            return found, None
        outline = Outline(second.score, view.put_back(second.mask, mask))
        return finish(picture, outline), view.matrix @ pose

    def _upright(self, overview: Picture, mask: Mask, family: classes.ClassModel) -> Upright | None:
        """The object may be missed at its own angle, and show at another."""
        for degrees in range(0, 360, 60):
            if degrees:
                view = Upright.around(overview, mask | True, similarity(0, 0, 1, degrees))
                mask = view.put_back(self._find(view.picture).mask, mask)
            if mask.any():
                pose = family.place(overview, mask, self._method.backbone)[0]
                return Upright.around(overview, mask, pose)
        return None

    def _with_shape(
        self, picture: Picture, found: Segmentation, shape: Array, pose: Array
    ) -> Segmentation:
        """Look again with the shape as one more term, unless it fails to explain the first mask."""
        expected = project(shape, pose, picture.overview.shape, 0)
        if jaccard(expected > 0.5, resize_mask(found.mask, expected.shape)) < _LEAST_OVERLAP:
            return found
        # From -1 where the group never has the object, to a little above 0 where it usually does.
        prior = np.minimum(2 * np.maximum(expected, 0) ** 0.5, 1.3) - 1
        return self._find(replace(picture, prior=prior))


def rigid_mask(overview: Picture, model: rigid.RigidModel, pose: Array) -> Mask:
    return cut_with_odds(overview, 8 * (model.shape - 0.5), pose, smoothness=1.5)
