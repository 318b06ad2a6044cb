"""Labels from outlines. Regions are blunt: the sky round a kite reads as kite, and joins it."""

import numpy as np

from coseg.core.arrays import Array
from coseg.core.colour import to_lab
from coseg.core.guidance import Guidance
from coseg.core.resize import shrink
from coseg.objects.guidance.hints import labels_of
from coseg.objects.model import centred
from coseg.objects.ridge import Labels
from coseg.objects.settings import ROUGH_PATCH_PIXELS, Settings
from coseg.objects.view import View
from coseg.outlines.barrier import continuation
from coseg.outlines.colour import ColourOutliner
from coseg.outlines.outliner import enlarge


def outlined(view: View, scores: Array, blunt: Labels, settings: Settings) -> Labels:
    """The patches' labels, less the plain background and plus what a colour cut joins to them.

    Such a cut also drops a monk's head, so its word alone is not enough to remove a patch.
    """
    outliner, grid = ColourOutliner(), centred(scores).reshape(view.shape)
    tolerance = settings.flat_colour
    small = shrink(view.picture.rgb, ROUGH_PATCH_PIXELS**2 * len(view))
    rough = enlarge(grid, small.shape[:2]) > 0
    plain = continuation(
        to_lab(small), ~rough, tolerance, tolerance / settings.halo / ROUGH_PATCH_PIXELS
    )
    kept = labels_of(view, outliner.prepare(small).cut(grid, Guidance()) | rough & (plain < 0.5))
    trimmed = blunt.belief * (1 - (1 - kept) * labels_of(view, rough))
    joined = view.pieces_with(blunt.inside, kept > 0)
    return Labels(np.maximum(trimmed, joined * kept), np.maximum(blunt.weight, joined))
