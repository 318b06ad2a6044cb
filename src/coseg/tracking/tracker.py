"""The default tracker: the object model of `objects`, optical flow, and a memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from coseg.core.arrays import Array, Mask, sigmoid
from coseg.core.picture import Picture
from coseg.core.pieces import pieces_touching
from coseg.core.resize import (
    Window,
    bounding_window,
    coverage,
    resize,
    resize_mask,
    scale_window,
    scaled_shape,
    signed_distance,
)
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.objects.find import guided_scores
from coseg.objects.model import peak_of
from coseg.objects.score import sureness
from coseg.objects.settings import Settings
from coseg.objects.view import View
from coseg.objects.zoom import Zoom
from coseg.outlines.finish import Outline, finish
from coseg.outlines.outliner import Outliner, enlarge, probability
from coseg.tracking.memory import Look, Memory
from coseg.tracking.motion import Motion
from coseg.tracking.settings import TrackSettings

_LEAST_MARGIN = 16
_ZOOM = Zoom(step=32, pixels_per_patch=30, least_patches=64)
_SOFT_CELLS = 2000


@dataclass(frozen=True)
class _Close:
    """A look at the part of a frame where the object should be."""

    window: Window
    view: View
    scores: Array


class Tracker:
    """Follows the object away from one frame, in either direction of time."""

    def __init__(
        self,
        backbone: Backbone,
        outliner: Outliner,
        settings: Settings,
        tracking: TrackSettings,
        map_: Map = map,
    ) -> None:
        settings = replace(
            settings,
            classifier_colour=tracking.classifier_colour,
            temperature=tracking.temperature,
            ridge=tracking.ridge,
        )
        self._backbone, self._settings, self._tracking = backbone, settings, tracking
        self._outliner, self._map = outliner, map_
        self._memory = Memory(settings, tracking)
        self._others: Mask

    def follow(
        self, start: Picture, mask: Mask, frames: Iterable[Picture]
    ) -> Iterator[Segmentation]:
        """One answer for each of the frames, given the object's mask in the one before them."""
        self._frame = start.shrunk(self._tracking.pixels)
        self._mask = resize_mask(mask, self._frame.shape)
        self._anchor()
        for batch in _batches(frames, self._tracking.stride):
            small = list(self._map(lambda frame: frame.shrunk(self._tracking.pixels), batch))
            yield from self._map(lambda pair: finish(*pair), zip(batch, list(self._advance(small))))

    def _advance(self, frames: list[Picture]) -> Iterator[Outline]:
        pairs = zip([self._frame, *frames], frames)
        motions = list(self._map(lambda pair: Motion(pair[0].rgb, pair[1].rgb), pairs))
        expected, masks = self._mask, []
        for motion in motions:
            masks.append(expected := motion.carry_mask(expected))
        # The flow alone says where to look, so the network need not wait for each frame's cut.
        looks = self._map(lambda pair: self._close(*pair), zip(frames, masks))
        scenes = self._map(self._scene, frames[-1:])
        for frame, motion, close in zip(frames, motions, looks):
            self._frame = frame
            self._others = motion.carry_mask(self._others)
            found, close = self._step(motion, close)
            self._mask = np.zeros(frame.shape, bool) if found.mask is None else found.mask
            yield found
        (scene,) = scenes
        if self._frame.guidance.given and self._mask.any():
            self._anchor()
            return
        if close and self._mask.any():
            self._memory.add(
                self._memory.look(close.view, self._mask[close.window]),
                self._memory.look(scene, self._mask),
            )
            self._memory.refit(self._map)
        self._note_others(scene)

    def _step(self, motion: Motion, close: _Close | None) -> tuple[Outline, _Close | None]:
        frame, guidance, tracking = self._frame, self._frame.guidance, self._tracking
        mask = np.zeros(frame.shape, bool)
        expected = motion.carry_mask(self._mask)
        if guidance.example is not None:
            self._others |= expected & ~guidance.example  # The user says that it is something else.
            return Outline(1.0, guidance.enforce(mask)), None
        if close and expected[close.window].any() and not guidance.points_at_object:
            scores = close.scores + self._nearness(expected[close.window], close.view)
            if peak_of(scores) > tracking.least_peak:
                trust = resize(motion.trust, frame.shape)[close.window]
                kept = tracking.steadiness * trust * np.where(expected[close.window], 1, -1)
                return self._cut(close, scores, kept), close

        scene = self._scene(frame)
        scores = guided_scores(self._memory.scores(scene), scene, self._settings)
        if not guidance.points_at_object:
            scores[pieces_touching(scores > 0, resize_mask(self._others, scene.shape))] = -1
        peak = peak_of(scores)
        likely = enlarge(scores, frame.shape) > min(0, scores.max() / 2)
        if guidance.points_at_object:
            likely = guidance.enforce(likely)
        elif peak < 0:
            return Outline(float(sigmoid(8 * np.array(tracking.return_peak / 2 - peak)))), None
        close = self._close(frame, likely)
        if close and (guidance.points_at_object or peak_of(close.scores) > tracking.return_peak):
            return self._cut(close, close.scores, None), close
        return Outline(0.5, guidance.enforce(mask)), None

    def _cut(self, close: _Close, scores: Array, kept: Array | None) -> Outline:
        mask = np.zeros(self._frame.shape, bool)
        scores = guided_scores(scores, close.view, self._settings)
        crop = close.view.picture
        mask[close.window] = self._outliner.prepare(crop.rgb).cut(scores, crop.guidance, kept)
        score = sureness(mask[close.window], scores, self._settings)
        # The soft map covers the whole frame, as the mask does.
        soft = np.zeros(scaled_shape(mask.shape, _SOFT_CELLS), np.float32)
        cells = scale_window(close.window, mask.shape, soft.shape)
        soft[cells] = resize(probability(scores), soft[cells].shape)
        return Outline(score, self._frame.guidance.enforce(mask), probability=soft)

    def _nearness(self, expected: Mask, view: View) -> Array:
        patch = (expected.size / len(view)) ** 0.5
        away = np.maximum(-resize(signed_distance(expected), view.shape) / patch - 1, 0)
        inside = 2 * coverage(expected, view.shape) - 1
        return self._tracking.expectation * inside - np.minimum(away / self._tracking.reach, 2)

    def _anchor(self) -> None:
        frame, mask = self._frame, self._mask
        scene = self._scene(frame)
        looks = [Look.given(scene, mask)]
        if mask.any():
            window, view = self._zoom(frame, mask)
            looks.append(Look.given(view, mask[window]))
        self._memory.anchor(*looks)
        self._memory.refit(self._map)
        self._others = np.zeros(mask.shape, bool)
        self._note_others(scene)

    def _note_others(self, scene: View) -> None:
        """Look-alikes are followed too, so that none is taken for the object when that is gone."""
        alike = self._memory.classifier.scores(scene).reshape(scene.shape) > -0.3
        if self._mask.any():
            alike &= ~pieces_touching(alike, coverage(self._mask, scene.shape) > 0)
        else:
            alike = pieces_touching(alike, resize_mask(self._others, scene.shape))
        self._others = resize_mask(alike, self._mask.shape)

    def _scene(self, frame: Picture) -> View:
        count = round(self._tracking.scene_share * self._settings.patches)
        return View(frame, self._backbone, count, self._settings)

    def _close(self, frame: Picture, expected: Mask) -> _Close | None:
        if not expected.any():
            return None
        window, view = self._zoom(frame, expected)
        return _Close(window, view, self._memory.scores(view))

    def _zoom(self, frame: Picture, mask: Mask) -> tuple[Window, View]:
        size = mask[bounding_window(mask)].size ** 0.5
        margin = max(_LEAST_MARGIN, round(self._tracking.margin * size))
        most = self._tracking.close_share * self._settings.patches
        window, patches = _ZOOM.around(mask, margin, mask.shape, most)
        return window, View(frame.cropped(window), self._backbone, patches, self._settings)


def _batches(frames: Iterable[Picture], size: int) -> Iterator[list[Picture]]:
    """A frame with guidance ends its batch, since it changes what is looked for."""
    batch = []
    for frame in frames:
        batch.append(frame)
        if len(batch) == size or frame.guidance.given:
            yield batch
            batch = []
    if batch:
        yield batch
