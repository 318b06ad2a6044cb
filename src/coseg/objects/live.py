"""One picture, ready to be cut again and again as its guidance changes. No network runs then."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask, Rgb, Shape
from coseg.core.guidance import OBJECT, Found, Guidance, Picture
from coseg.core.resize import Window, scale_window
from coseg.networks.dinov2 import Backbone
from coseg.objects.find import absence, guided_scores, look_closer, outline_of, peak_of
from coseg.objects.hints import guess_from_hints, read_hints
from coseg.objects.model import Thing
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.outlines.colour import Outliner
from coseg.outlines.lift import lift_mask

Draw = Callable[[Guidance, Window, Shape], Guidance]
"""Adds marks to the guidance of a window of the picture, at the given shape."""


@dataclass(frozen=True)
class Sketch:
    """A mask at working resolution. Later panes lie on top, and outside them is background."""

    panes: list[tuple[Window, Mask]]
    score: float

    def lifted(self, image: Rgb, guidance: Guidance) -> Found:
        mask = np.zeros(image.shape[:2], bool)
        for window, pane in self.panes:
            mask[window] = lift_mask(pane, image[window])
        return Found(guidance.enforce(mask, True, False), self.score)


class LiveCut:
    def __init__(
        self,
        thing: Thing | None,
        picture: Picture,
        overview: View,
        backbone: Backbone,
        settings: Settings,
    ) -> None:
        whole = (slice(0, picture.shape[0]), slice(0, picture.shape[1]))
        self._shape = picture.shape
        self._whole, self._close = _Pane(thing, whole, overview, settings), None
        closer = thing and look_closer(thing, picture, overview, backbone, settings)
        if closer and closer[1] is not overview:
            self._close = _Pane(thing, *closer, settings)

    def cut(self, draw: Draw) -> Sketch:
        panes = [self._close or self._whole]
        if self._close and self._points_elsewhere(self._whole.guided(draw), self._close.window):
            panes.insert(0, self._whole)
        cuts = [pane.cut(pane.guided(draw)) for pane in panes]
        return Sketch([(pane.window, mask) for pane, (mask, _) in zip(panes, cuts)], cuts[-1][1])

    def _points_elsewhere(self, view: View, window: Window) -> bool:
        guidance, pointed = view.picture.guidance, np.zeros(view.picture.shape, bool)
        for layer in (guidance.example, guidance.boxes, guidance.strokes):
            if layer is not None:
                pointed |= layer == OBJECT
        pointed[scale_window(window, self._shape, pointed.shape)] = False
        return bool(pointed.any())


class _Pane:
    def __init__(self, thing: Thing | None, window: Window, view: View, settings: Settings) -> None:
        self.window, self._thing, self._view, self._settings = window, thing, view, settings
        self._scores = thing.classifier.scores(view) if thing else np.full(len(view), -1.0)
        self._outliner = Outliner(view.picture.rgb, settings)
        # The first cut is the dear one. It is paid for before the user strokes.
        self._outliner.warm_up(self._scores.reshape(view.shape))

    def guided(self, draw: Draw) -> View:
        picture = self._view.picture
        return self._view.guided(draw(picture.guidance, self.window, picture.shape))

    def cut(self, view: View) -> tuple[Mask, float]:
        guidance, settings = view.picture.guidance, self._settings
        scores: Array = self._scores
        if peak_of(scores) < settings.least_peak and guidance.points_at_object:
            scores = 2 * guess_from_hints(view, read_hints(view), settings) - 1
        scores = guided_scores(scores, view, settings)
        if absence(scores, guidance, settings) > 0:
            return np.zeros(view.picture.shape, bool), 1.0
        return outline_of(self._thing, view, scores, self._outliner, settings)
