"""A small colour outline to prompt SAM with. The scores alone spill into holes and gaps."""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb
from coseg.core.colour import to_lab
from coseg.core.guidance import Guidance
from coseg.core.resize import signed_distance
from coseg.outlines.colour import ColourCut, LocalColours
from coseg.outlines.settings import OutlineSettings


@dataclass(frozen=True)
class Draft:
    scores: Array
    mask: Mask
    doubt: float
    """The share of pixels near the outline whose colour does not show which side they are on."""

    @classmethod
    def of(cls, image: Rgb, scores: Array, settings: OutlineSettings) -> Draft:
        mask = ColourCut(image, settings).cut(scores, Guidance())
        depth = signed_distance(mask)
        # The outline's own pixels are mixtures, whatever the colours are.
        near = (np.abs(depth) > 1.5) & (np.abs(depth) < (mask.size / scores.size) ** 0.5)
        if not near.any():
            return cls(scores, mask, 1.0)
        colours = LocalColours(to_lab(image), np.ones_like(mask), scores.shape, settings)
        support = colours.evidence(mask, ~mask, spill=0) * np.sign(depth)
        return cls(scores, mask, float(np.mean(support[near] < 1)))
