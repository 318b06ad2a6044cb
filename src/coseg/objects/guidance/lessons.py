"""What one picture's guidance teaches, given the object that was shown on it."""

from dataclasses import dataclass, replace

import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.guidance import BACKGROUND
from coseg.core.resize import bounding_window, window_of
from coseg.objects.guidance.hints import guess_from_hints, labels_of, read_hints
from coseg.objects.guidance.strokes import mend
from coseg.objects.model import belief_in, centred
from coseg.objects.regions import Regions
from coseg.objects.ridge import Labels
from coseg.objects.settings import Settings
from coseg.objects.view import View


@dataclass(frozen=True)
class Lesson:
    view: View
    known: Mask
    """The patches that the guidance settles, or changes."""
    belief: Array
    """From 0 to 1. On the other patches it is the shown object's."""
    is_reviewed: bool
    """Whether the user has looked at all of the shown mask, and so lets the rest of it stand."""
    strength: float = 1.0
    elsewhere: Mask | None = None
    """The patches of object strokes that lie apart from the shown mask, and so mend nothing."""

    @classmethod
    def of(cls, view: View, scores: Array, settings: Settings) -> Lesson:
        """`scores` are those of the object that the guidance was given against."""
        guidance, shown = view.picture.guidance, belief_in(centred(scores))
        if guidance.example is not None:
            # A picture that is half mended still has errors. They must not correct the object.
            mended = guidance.mended
            known = np.ones(len(view), bool) if mended is None else labels_of(view, mended) > 0.5
            return cls(view, known, read_hints(view).label, True)
        known, belief, strength = np.zeros(len(view), bool), shown, 1.0
        if guidance.boxes is not None:
            # Outside a box there may be other copies, so nothing is learned there.
            known = view.covered(guidance.boxes) > 0
            boxed, contained = _boxed(view, settings)
            belief = np.where(known, boxed, shown)
            # A box that fills the picture, or cuts through a thing, says little.
            strength = (1 - float(known.mean()) ** 2) * contained**2
        elsewhere = None
        if guidance.strokes is not None:
            mended = belief_in(mend(view, 2 * belief - 1, settings))
            stroked = read_hints(view.showing(view.picture.guided(replace(guidance, boxes=None))))
            known = known | stroked.known | (np.abs(mended - belief) > 0.5)
            on, near = stroked.label > 0.5, view.around(view.around(shown > 0.5))
            # Where nothing was found, a stroke shows what was missed.
            elsewhere = on & ~view.pieces_with(near, on) & near.any()
            belief, strength = np.where(known, np.maximum(mended, elsewhere), belief), 1.0
        is_trimmed = guidance.strokes is not None and bool((guidance.strokes == BACKGROUND).any())
        return cls(view, known, belief, is_trimmed, strength, elsewhere)

    @property
    def pointed(self) -> Array:
        """The belief on the patches that the guidance calls object."""
        return self.belief * self.known * self.strength

    @property
    def _beside(self) -> Mask:
        """Patches next to the outline read as object, and the outline step deals with them."""
        return self.view.around(self.belief > 0.5) & (self.belief <= 0.5)

    def labels(self, settings: Settings) -> Labels:
        """Of an example. What the user took the trouble to change counts most."""
        is_changed = self.known & (self.view.picture.guidance.mended is not None)
        return Labels(self.belief, np.where(is_changed, settings.mended_weight, 1))

    def agreement(self, scores: Array, settings: Settings) -> float:
        """A soft IoU between the lesson and an object's scores."""
        is_told = self.known | self.is_reviewed
        weight = np.where(is_told, 1, settings.unlabelled * (1 - self.belief))
        weight = np.where(self._beside, settings.unlabelled * weight, weight)
        wanted, found = self.belief * is_told, belief_in(centred(scores))
        if self.elsewhere is not None:  # The thing under such a stroke may go on beyond it.
            weight = weight * (is_told | ~self.view.pieces_with(self.elsewhere, found > 0.5))
        # Both get one patch for nothing, so that two empty masks agree.
        both = weight @ (wanted * found) + 1
        return self.strength * float(both / (weight @ (wanted + found) + 2 - both))

    def errors(self, scores: Array, settings: Settings) -> Array:
        """How far each patch's score must move to be safely on the right side."""
        scores, margin = centred(scores), settings.margin_of_error
        up, down = np.maximum(margin - scores, 0), np.maximum(margin + scores, 0) * ~self._beside
        return (self.belief * up - (1 - self.belief) * down) * self.known * self.strength


def labels_alone(view: View, settings: Settings) -> Labels:
    """From a picture's guidance alone, for when the group offers nothing."""
    return Labels(
        guess_from_hints(view, read_hints(view), settings), np.ones(len(view), np.float32)
    )


def _boxed(view: View, settings: Settings) -> tuple[Array, float]:
    """In each box, the region that fills it, ends at its sides and is most like a whole object.

    Also gives how well they end there, from 0 to 1.
    """
    endings = []
    regions, belief = Regions.of(view, settings), np.zeros(view.shape)
    masks = regions.members[:, regions.word_of].reshape(-1, *view.shape) > 0
    for frame in view.picture.guidance.frames * (view.shape[::-1] * 2):
        (left, top), (right, bottom) = (
            np.floor(frame[:2]).astype(int),
            np.ceil(frame[2:]).astype(int),
        )
        window, inside = window_of((left, top, right, bottom)), np.zeros(view.shape, bool)
        inside[window] = True
        near = view.around(view.around(inside.ravel())).reshape(view.shape)
        spans = [mask[window][bounding_window(mask[window])].size for mask in masks]
        contained = masks[:, inside].sum(1) / np.maximum(masks[:, near].sum(1), 1)
        merits = (
            spans * contained**2 * regions.isolation * (regions.objectness + settings.unlabelled)
        )
        belief[window] = np.maximum(belief[window], masks[merits.argmax()][window])
        endings.append(contained[merits.argmax()])
    return belief.ravel(), float(np.mean(endings or [1]))
