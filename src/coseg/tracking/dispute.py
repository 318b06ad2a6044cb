"""The parts of an object that a correction disputes, followed from frame to frame."""

from coseg.core.arrays import Rgb
from coseg.core.boxes import overlap, pixels_in, redrawn
from coseg.core.morphology import grown
from coseg.core.pieces import pieces_touching
from coseg.core.segmentation import Instance
from coseg.tracking.carry import Carrier
from coseg.tracking.settings import TrackSettings

_LEAST_RIM = 1.5


class Dispute:
    """Two tracks of one object always differ here and there, and either may be the better.

    Only a difference that leads back to the guided frame is known to be the old track's fault.
    """

    def __init__(self, image: Rgb, settings: TrackSettings) -> None:
        self._image, self._settings = image, settings
        self._parts: dict[bool, Instance] = {}
        """In that image: what was added (True) and taken away. With neither, any part may be."""
        self.is_over = False

    def mend(self, image: Rgb, old: Instance | None, new: Instance | None) -> Instance | None:
        """The old track's instance with the disputed parts of the new. Frames come in order."""
        earlier, parts, self._image, self._parts = self._image, self._parts, image, {}
        if not old or (not parts and overlap(old, new) < self._settings.same):
            return new  # It is no matter of parts.
        if not new:
            self.is_over = True
            return old
        box = Carrier.reach([old, new, *parts.values()], self._settings.margin)
        carrier = Carrier(earlier, image, box, self._settings) if parts else None
        before, after = pixels_in(old, box), pixels_in(new, box)
        rim = max(self._settings.rim * new.area**0.5, _LEAST_RIM)
        for is_added in parts or (True, False):
            changed = (before != after) & (after == is_added)
            core = grown(changed, -rim)
            if carrier:
                core = pieces_touching(core, carrier.surroundings(parts[is_added]))
            if core.any():
                self._parts[is_added] = redrawn(new, core, box[:2])
                before[pieces_touching(changed, core)] = is_added
        self.is_over = not self._parts
        return redrawn(new, before, box[:2]) if self._parts and before.any() else old
