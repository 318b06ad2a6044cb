"""How far to believe an answer, from 0 to 1. The lowest scores are the ones to check."""

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.objects.model import ObjectModel, belief_in
from coseg.objects.settings import Settings
from coseg.outlines.outliner import Cut, enlarge


def score_of_outline(mask: Mask, scores: Array, cut: Cut, settings: Settings) -> float:
    """The geometric mean of the scores' sureness, SAM's own, and the two's agreement."""
    sure = sureness(mask, scores, settings)
    return (sure * (sure if cut.quality is None else cut.belief)) ** (1 / 3)


def score_of_absence(shortfall: float, model: ObjectModel, settings: Settings) -> float:
    """An empty mask is more likely a miss if the object nearly showed, or is seldom absent."""
    clearly = 2 * belief_in(np.array(shortfall)) - 1
    return float(clearly * model.absent / (model.absent + settings.may_lack / 2))


def sureness(outline: Mask, scores: Array, settings: Settings) -> float:
    """High where the scores are decisive, and little of the object is thin."""
    smooth, margin = enlarge(scores, outline.shape), settings.margin_of_error
    decisive = np.count_nonzero(smooth > margin) / (np.count_nonzero(smooth > -margin) or 1)
    # What is thinner than half a patch lies below what the features can tell.
    width = 2 * round((outline.size / scores.size) ** 0.5 / 4) + 1
    core = cv2.erode(outline.view(np.uint8), np.ones((width, width), np.uint8))
    solid = np.count_nonzero(core) / (np.count_nonzero(outline) or 1)
    return float(decisive * solid) ** 0.5
