"""A picture's instances as they are first seen, before the group's shape has had a say."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from coseg.alignment.glimpse import Subject
from coseg.alignment.settings import SETTINGS
from coseg.core.arrays import Array, Mask
from coseg.core.guidance import OBJECT
from coseg.core.picture import Picture
from coseg.core.poses import angle_of, covered
from coseg.core.resize import resize_mask, touched
from coseg.core.segmentation import Segmentation
from coseg.objects.looks import Looks
from coseg.objects.method import ObjectMethod
from coseg.objects.model import SharedObjects
from coseg.outlines.colour import ColourOutliner
from coseg.outlines.finish import finish
from coseg.outlines.settings import OutlineSettings

_CENTRE = 0.05


class Draft:
    """Poses are found on a quick outline, so that the dear one is made only once."""

    def __init__(self, method: ObjectMethod, objects: SharedObjects, picture: Picture) -> None:
        self._method, self._objects, self.picture = method, objects, picture
        self.overview = picture.overview

    @cached_property
    def plain(self) -> Segmentation:
        """What `segment` gives."""
        return self.cut(None)

    def cut(self, prior: Array | None) -> Segmentation:
        picture = replace(self.picture, prior=prior)
        return finish(picture, self._method.outline(self._objects, picture, self._looks))

    @cached_property
    def pieces(self) -> list[Mask]:
        """The largest instances, in the overview and in order of size."""
        is_guided = self.picture.guidance.given
        found = (() if is_guided else self._quick().instances) or self.plain.instances
        largest = sorted(found, key=lambda each: -each.area)[: SETTINGS.most_instances]
        masks = (resize_mask(each.mask, self.overview.shape) for each in largest)
        return [mask for mask in masks if mask.any()]

    @cached_property
    def meant(self) -> list[Mask]:
        return self.singled_out(self.pieces)

    def singled_out(self, pieces: list[Mask]) -> list[Mask]:
        """Those that a key point, a click or a stroke means, or else all."""
        key, strokes = self.overview.pose, self.picture.guidance.strokes
        if key is not None:
            # The piece under the key point, or else those that fill its window about equally.
            for reach in (_CENTRE, 1):
                window = covered(key, self.overview.shape, reach)
                inside = [np.count_nonzero(piece & window) for piece in pieces]
                if any(inside):
                    return [p for p, n in zip(pieces, inside) if n > SETTINGS.lesser * max(inside)]
            return pieces
        if strokes is None:
            return pieces
        marked = touched(strokes == OBJECT, self.overview.shape)
        return [piece for piece in pieces if piece[marked].any()] or pieces

    def subject(self, mask: Mask) -> Subject:
        key = self.overview.pose
        return Subject(self.overview.rgb, mask, 0.0 if key is None else angle_of(key))

    @cached_property
    def _looks(self) -> Looks:
        return self._method.looks(self.picture)

    def _quick(self) -> Segmentation:
        """From the first look alone, and without SAM."""
        backbone, outliner = self._method.backbone, ColourOutliner(OutlineSettings())
        constants = replace(self._method.constants, zoom_patches=0)
        small = self.overview.shrunk(SETTINGS.draft_pixels)
        looks = Looks(small, self._looks.whole.view.showing(small), backbone, outliner, constants)
        is_tiled = self._objects.model and self._objects.model.scale.magnification > 1
        if is_tiled:
            return self.plain
        quick = ObjectMethod(backbone, outliner, constants)
        return finish(small, quick.outline(self._objects, small, looks))
