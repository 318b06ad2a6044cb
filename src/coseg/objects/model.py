"""What is learned from a group: small enough to save, and free of the pictures themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from coseg.core.arrays import Array, sigmoid
from coseg.core.colour import BINS
from coseg.core.errors import UsageError
from coseg.core.method import Landmark, Learned
from coseg.core.picture import Picture
from coseg.objects.likeness import Likeness
from coseg.objects.lookalikes import ColourSignature
from coseg.objects.settings import FULL_PEAK, LEAST_PEAK, PEAK_PATCHES, SHARPNESS, Settings
from coseg.objects.tiles import Scale
from coseg.objects.view import View


@dataclass(frozen=True)
class Classifier:
    """A linear score over a patch's deep and colour features, positive on the object."""

    weights: Array
    bias: float

    def scores(self, view: View) -> Array:
        width = view.deep.shape[1]
        raw = view.deep @ self.weights[:width] + np.sqrt(view.colours) @ self.weights[width:]
        return (raw + view.smooth(raw)) / 2 + self.bias


@dataclass(frozen=True)
class ObjectModel:
    """One object that the group has in common."""

    id: int
    """It stays with the object when pictures or guidance are added."""
    classifier: Classifier
    colour_signature: ColourSignature
    likeness: Likeness
    scale: Scale = field(default_factory=Scale)
    absent: float = 0.5
    """The share of the group's pictures in which it was not found."""
    shown: Mapping[str, Classifier] = field(default_factory=dict)
    """For each stroked picture, the classifier without what that picture's strokes taught."""

    def as_shown_on(self, picture: Picture) -> ObjectModel:
        """Strokes mend the mask that they were drawn on. Learning from them must not change it."""
        is_stroked = self.shown and picture.guidance.strokes is not None
        own = self.shown.get(picture.pixel_digest) if is_stroked else None
        return replace(self, classifier=own) if own else self

    def scores(self, view: View, settings: Settings) -> Array:
        """The classifier's, lowered on pieces that are less alike than the group's copies were."""
        return self.likeness.checked(self.classifier.scores(view), view, settings)


@dataclass(frozen=True, kw_only=True)
class SharedObjects(Learned):
    method = "auto"
    objects: tuple[ObjectModel, ...]
    lone: tuple[str, ...] = ()
    """If the group was one picture, or copies of one: the digests of their pixels."""

    @property
    def model(self) -> ObjectModel | None:
        """The chosen object."""
        return next((each for each in self.objects if each.id == self.chosen), None)

    def check_width(self, width: int) -> None:
        if any(len(each.classifier.weights) != width + BINS for each in self.objects):
            raise UsageError("The saved object is damaged: it does not fit the network.")

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return tuple(
            Landmark(each.id, str(self.backbone), each.classifier.weights, each.classifier.bias)
            for each in self.objects
        )


def belief_in(scores: Array) -> Array:
    return sigmoid(SHARPNESS * scores)


def peak_of(scores: Array) -> float:
    return float(np.sort(scores, axis=None)[-PEAK_PATCHES:].mean())


def threshold_of(scores: Array) -> float:
    """0, or lower for a faint object, so that all of it is taken and not only its best part."""
    peak = peak_of(scores)
    return min(0.0, (peak - FULL_PEAK) / 2, peak - LEAST_PEAK / 2)


def centred(scores: Array) -> Array:
    """The scores about their threshold, if the object is there at all."""
    return scores - (threshold_of(scores) if peak_of(scores) > LEAST_PEAK else 0)
