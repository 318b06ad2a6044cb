"""Learning an object whose copies are smaller than a few patches, from tiles at its own scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from coseg.core.arrays import Array
from coseg.core.picture import Picture
from coseg.core.resize import Window, scale_window, window_of
from coseg.core.workers import Map
from coseg.objects.guidance.hints import read_hints
from coseg.objects.guidance.lessons import labels_alone
from coseg.objects.likeness import Likeness
from coseg.objects.lookalikes import ColourSignature
from coseg.objects.model import Classifier, ObjectModel, peak_of
from coseg.objects.ridge import Labels, fit_views
from coseg.objects.settings import MOST_TILED_PICTURES, MOST_TILES, NEGLIGIBLE, Settings
from coseg.objects.tiles import Scale
from coseg.objects.view import View

Look = Callable[[Picture, int], View]
"""Views a picture with so many patches."""


def small_scale(guided: Sequence[Picture], settings: Settings) -> Scale | None:
    """The scale of the copies that masks and boxes show, if they call for tiles."""
    lengths = [length for picture in guided for length in _lengths(picture, settings)]
    if not lengths or np.quantile(lengths, 1 - settings.may_lack) > settings.copy_length / 2:
        return None
    pixels = np.median([np.prod(each.in_full().shape) for each in guided[:MOST_TILED_PICTURES]])
    sharpest = (pixels / settings.patches) ** 0.5 / settings.least_patch_pixels
    magnification = min(settings.copy_length / np.median(lengths), sharpest)
    return Scale(float(np.float32(magnification))) if magnification >= 2 else None


@dataclass(frozen=True)
class SmallCopies:
    guided: Sequence[Picture]
    """At full size."""
    scale: Scale
    look: Look
    settings: Settings
    map: Map

    @classmethod
    def of(
        cls, guided: Sequence[Picture], look: Look, settings: Settings, map_: Map
    ) -> SmallCopies | None:
        if not (scale := small_scale(guided, settings)):
            return None
        pointing_first = sorted(guided, key=lambda each: not each.guidance.points_at_object)
        full = [each.in_full() for each in pointing_first[:MOST_TILED_PICTURES]]
        return cls(full, scale, look, settings, map_)

    def are_seen_by(self, classifier: Classifier) -> bool:
        """Whether they are merely distant copies of an object that the group shows large."""
        peaks = [
            peak_of(np.where(self._labels(view).inside, classifier.scores(view), -1))
            for view in self._close_ups
        ]
        return bool(np.median(peaks) > self.settings.margin_of_error)

    def learn(self, id_: int, others: Sequence[Picture]) -> ObjectModel:
        """`others` are the pictures without guidance. Nearly all of each is background."""
        settings, close = self.settings, self._close_ups
        scale = replace(self.scale, contrast=self._contrast())
        told = self._tile_views(self.guided, scale) + close
        rest = self._tile_views([each.in_full() for each in others[:MOST_TILED_PICTURES]], scale)
        labels = [self._labels(view) for view in told]
        labels += [Labels(np.zeros(len(v)), np.full(len(v), settings.unlabelled)) for v in rest]
        views = told + rest
        first = fit_views(views, labels, settings, self.map).solve(settings)
        # Clear copies in the other pictures, and outside the boxes, teach it too.
        for number, (view, old) in enumerate(zip(views, labels)):
            found = (first.scores(view) > settings.margin_of_error) & (old.weight < 1)
            is_beside = view.around(found) & ~found
            labels[number] = Labels(np.maximum(old.belief, found), np.where(is_beside, 0, 1.0))
        classifier = fit_views(views, labels, settings, self.map).solve(settings)
        scores = [classifier.scores(view) for view in close]
        likeness = Likeness.learn(close, scores, settings, is_one_scale=True)
        return ObjectModel(id_, classifier, ColourSignature.unknown(), likeness, scale)

    def _labels(self, view: View) -> Labels:
        guidance, hints = view.picture.guidance, read_hints(view)
        if guidance.example is not None:
            return Labels(hints.label, np.ones(len(view)))
        boxed = np.zeros(len(view), bool)
        if guidance.boxes is not None:
            boxed = view.covered(guidance.boxes) > 0
        stroked = read_hints(view.showing(view.picture.guided(replace(guidance, boxes=None))))
        belief = labels_alone(view, self.settings).belief * boxed if boxed.any() else boxed
        weight = np.where(boxed | stroked.known, 1, self.settings.unlabelled)
        return Labels(stroked.applied_to(belief), weight)

    @cached_property
    def _close_ups(self) -> list[View]:
        """Copies as the second look sees them."""
        crops = [
            picture.cropped(window)
            for picture in self.guided
            for window in _windows(picture, margin=0.5)
        ]
        patches = self.settings.least_zoom_patches
        return list(self.map(lambda crop: self.look(crop, patches), _some(crops, MOST_TILES // 3)))

    def _tile_views(self, pictures: Sequence[Picture], scale: Scale) -> list[View]:
        crops = [
            picture.cropped(tile.window)
            for picture in pictures
            for tile in scale.tiles(picture, self.settings)
        ]
        holding = _some([each for each in crops if _holds_a_copy(each)], MOST_TILES // 2)
        empty = _some([each for each in crops if not _holds_a_copy(each)], MOST_TILES // 2)
        return list(self.map(lambda c: self.look(c, self.settings.patches), holding + empty))

    def _contrast(self) -> float:
        """Half that of the faintest copies."""
        peaks = []
        for picture in self.guided:
            spots = self.scale.spots(picture.rgb, self.settings)
            for window in _windows(picture):
                peaks.append(spots[scale_window(window, picture.shape, spots.shape)].max())
        return float(np.float32(np.quantile(peaks, self.settings.may_lack) / 2))


def _some(pictures: Sequence[Picture], most: int) -> list[Picture]:
    return (
        [pictures[n * len(pictures) // most] for n in range(most)]
        if len(pictures) > most
        else [*pictures]
    )


def _holds_a_copy(picture: Picture) -> bool:
    guidance = picture.guidance
    return any(mask is not None and mask.any() for mask in (guidance.example, guidance.boxes))


def _boxes(picture: Picture) -> Array:
    """x0, y0, x1, y1 of each copy. Specks in a mask are not copies."""
    guidance = picture.guidance
    if guidance.example is None:
        return guidance.frames * (picture.shape[::-1] * 2)
    stats = cv2.connectedComponentsWithStats(guidance.example.astype(np.uint8))[2][1:]
    stats = stats[
        stats[:, cv2.CC_STAT_AREA] > NEGLIGIBLE * stats[:, cv2.CC_STAT_AREA].max(initial=0)
    ]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])


def _lengths(picture: Picture, settings: Settings) -> Array:
    """Of the copies, in patches of the look at the whole picture."""
    boxes, patch = _boxes(picture), (np.prod(picture.shape) / settings.patches) ** 0.5
    return (boxes[:, 2:] - boxes[:, :2]).max(1) / patch


def _windows(picture: Picture, margin: float = 0) -> list[Window]:
    boxes = _boxes(picture)
    room = margin * (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) * np.array([-1, -1, 1, 1])
    corners = np.clip(np.rint(boxes + room), 0, picture.shape[::-1] * 2).astype(int)
    return [window_of(tuple(each)) for each in corners.tolist()]
