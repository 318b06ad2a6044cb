"""From a picture, perhaps with guidance, to a query."""

from collections.abc import Callable

import numpy as np

from coseg.core.arrays import Mask, unit
from coseg.core.method import Earlier
from coseg.core.picture import Picture
from coseg.core.resize import bounding_window
from coseg.networks.backbone import Backbone
from coseg.objects.method import ObjectMethod
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.search.describe import Words
from coseg.search.query import PictureQuery
from coseg.search.settings import PATCHES, SearchSettings

_CONTEXT = 0.5


def overview(picture: Picture, backbone: Backbone) -> View:
    return View(Picture(picture.rgb).overview, backbone, PATCHES, Settings())


def picture_query(
    picture: Picture, mask: Mask | None, backbone: Backbone, settings: SearchSettings
) -> PictureQuery:
    """`mask` marks the object that is meant, and is not empty."""
    if mask is not None:
        margin = round(_CONTEXT * mask[bounding_window(mask)].size ** 0.5)
        window = bounding_window(mask, max(margin, 16))
        picture, mask = picture.cropped(window), mask[window]
    view = overview(picture, backbone)
    subject = np.sqrt(view.attention) if mask is None else view.covered(mask) ** 2 + 1e-9
    vector = unit(subject @ view.deep)
    return PictureQuery(Words.of(view, subject), mask is not None, vector, settings)


def meant_region(picture: Picture, load: Callable[[], ObjectMethod]) -> Mask | None:
    """The pixels that a query's guidance or transparency marks. None means the whole picture."""
    guidance = picture.guidance
    if guidance.example is not None:
        return guidance.enforce(np.zeros(picture.shape, bool))
    if guidance.given:
        method = load()
        return method.predict(method.learn([picture.overview], map, Earlier()), picture).mask
    return guidance.opaque if guidance.opaque is not None and guidance.opaque.any() else None
