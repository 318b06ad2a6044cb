"""Between two guided frames there are two tracks of an object. Which frames go to which?"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from coseg.core.arrays import Array
from coseg.core.boxes import overlap
from coseg.core.segmentation import Instance

_LEAST_RISK = 0.01

Track = Sequence[Instance | None]


def frames_to_replace(old: Track, new: Track) -> int:
    """How many frames the new track should take, counting from its start.

    Both run from the frame that corrects the object, where `new` is right, to one where `old` is
    right: another guided frame, or one where they agree. So each is wrong by a known amount at one
    end. That error most likely arose where the track changed abruptly, and a frame goes to the
    track that has had less of its error by then.
    """
    old_error = (1 - overlap(old[0], new[0])) * (1 - _risk_so_far(old))
    new_error = (1 - overlap(old[-1], new[-1])) * _risk_so_far(new)
    return max(int(np.count_nonzero(new_error < old_error)), 1)


def _risk_so_far(track: Track) -> Array:
    """From 0 at the first frame to 1 at the last."""
    risks = np.cumsum([0, *((1 - overlap(a, b)) ** 2 + _LEAST_RISK for a, b in pairwise(track))])
    return risks / max(risks[-1], _LEAST_RISK)
