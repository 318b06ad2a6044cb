"""The whole of what stands out in a lone picture: the body under the face, the pot of the plant."""

import numpy as np

from coseg.core.arrays import Array, Mask, two_levels, unit
from coseg.core.guidance import Guidance
from coseg.objects.looks import Look
from coseg.objects.settings import POWER_ITERATIONS, Settings
from coseg.outlines.outliner import Cut, Sighting


def whole_object(look: Look, scores: Array, guidance: Guidance, settings: Settings) -> Cut | None:
    """A wider outline than the scores give, if the shape model takes it for as good an object."""
    features = look.view.deep.reshape(*scores.shape, -1)
    side = _their_side(look.view.deep, scores.ravel() > 0, settings).reshape(scores.shape)
    narrow, wide = (
        look.prepared.outline(Sighting(each, each, features, is_alone=True), guidance)
        for each in (scores, np.maximum(scores, side))
    )
    if wide.quality is None or wide.mask.sum() <= narrow.mask.sum():
        return None
    # To more than double the object, SAM must also agree with the other evidence.
    is_modest = wide.mask.sum() < 2 * narrow.mask.sum() and narrow.quality is not None
    gain = wide.quality - (narrow.quality or 0) if is_modest else wide.belief - narrow.belief
    return wide if gain > -settings.softness else None


def _their_side(features: Array, seeds: Mask, settings: Settings) -> Array:
    """Scores for the seeds' side of a normalised cut (Shi and Malik 2000), by power iteration."""
    links = np.where(features @ features.T > settings.related, np.float32(1), np.float32(1e-5))
    degrees = links.sum(1)
    values = seeds.astype(np.float32)
    for _ in range(POWER_ITERATIONS):
        values = links @ values / degrees
        values = unit(values - values @ degrees / degrees.sum())
    low, high = two_levels(values)
    return (2 * values - low - high) / max(high - low, 1e-9)
