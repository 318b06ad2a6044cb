"""The picture that is open: from a gesture on it to the edit that the journal records."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from coseg.core.arrays import Array, Mask
from coseg.core.boxes import around
from coseg.core.guidance import OBJECT
from coseg.core.picture import OVERVIEW_PIXELS, Picture
from coseg.core.resize import Box, bounding_window, box_of, scale_window, shrink, whole, window_of
from coseg.core.segmentation import Segmentation
from coseg.editor.requests import Brush, Click, Frame, Gesture
from coseg.objects.method import ObjectMethod
from coseg.outlines.edits import drawn, encode_region
from coseg.outlines.pointing import Pointing, grown
from coseg.reading.sources import Source

_KEPT = 3
_LOOSEST = 8  # A lens is used for views down to this part of its area.
_CONTEXT = 0.25  # Round the view, as a share of its side.
_LEAST_SIDE = 96
_OVERLAP = 4  # Lifting moves an outline, and must not open a gap between a region and the mask.
_PART = 1 / 3  # What is smaller than this share of the instance that it touches is a part of it.


@dataclass
class Lens:
    """A window of a picture at working size. Zooming in takes a closer one."""

    source: tuple[Source, str]
    box: Box
    pointing: Pointing
    _shown: tuple[Segmentation, Array] | None = None

    def ids(self, found: Segmentation) -> Array:
        if not (shown := self._shown) or shown[0] is not found:
            size, ids = self.pointing.shape[::-1], found.ids[window_of(self.box)]
            shown = found, cv2.resize(ids, size, interpolation=cv2.INTER_NEAREST_EXACT)
        self._shown = shown
        return shown[1]

    @property
    def scale(self) -> Array:
        return self.pointing.shape[::-1] / np.subtract(self.box[2:], self.box[:2])

    def inward(self, points: Any) -> Array:
        return (np.reshape(points, (-1, 2)) - self.box[:2]) * self.scale

    def cropped(self, region: Mask, extent: Mask) -> tuple[Mask, Box]:
        """The part of a region that holds `extent`, and its box in the picture."""
        window, (left, top, right, bottom) = bounding_window(extent, 2 * _OVERLAP), self.box
        x0, y0, x1, y1 = box_of(scale_window(window, region.shape, (bottom - top, right - left)))
        return region[window], (left + x0, top + y0, left + x1, top + y1)


@dataclass(frozen=True)
class Reading:
    """What a gesture was taken to mean."""

    region: Mask
    window: Box
    """The part of the picture that the region covers."""
    into: int | None
    """The instance that it extends, if any."""

    @property
    def fields(self) -> dict[str, Any]:
        return {"region": encode_region(self.region), "window": self.window}


class Easel:
    def __init__(self, objects: ObjectMethod) -> None:
        self._objects, self._lenses, self._lock = objects, list[Lens](), threading.RLock()
        self._read: Callable[[Source, str], Picture] = lru_cache(_KEPT)(
            lambda source, _: source.read_pixels()
        )

    def picture(self, source: Source) -> Picture:
        """At full size, without guidance."""
        return self._read(source, source.digest)

    def prepare(self, source: Source, view: Box | None, found: Segmentation) -> None:
        """Run the networks before the user points."""
        self._lens(source, view).ids(found)

    def read(
        self, source: Source, gesture: Gesture, found: Segmentation, label: str | None
    ) -> Reading | None:
        """None if the gesture lies off the picture. `label` is None for the background."""
        with self._lock:
            if not (lens := self._lens_for(source, gesture)):
                return None
            ids = lens.ids(found)
            own = np.isin(ids, [each.id for each in found.instances if each.label == label])
            right = own if label else ids == 0
            region, pointed = _region(lens, gesture, ids > 0, right)
        if not pointed.any():
            return None
        into = (
            None if isinstance(gesture, Frame) else _extended(ids * own, region | pointed, gesture)
        )
        if lens.scale.min() < 1 and not isinstance(gesture, Frame):
            region = region | (grown(region, _OVERLAP) & right)
        return Reading(*lens.cropped(region, region | pointed), into)

    def preview(self, source: Source, click: Click, found: Segmentation) -> Reading | None:
        """The thing that a click would take or remove."""
        with self._lock:
            if not (lens := self._lens_for(source, click)):
                return None
            shown = lens.ids(found) > 0
            region = _region(lens, click, shown, shown)[0]
        return Reading(*lens.cropped(region, region), None)

    def _lens_for(self, source: Source, gesture: Gesture) -> Lens | None:
        extent = _extent(gesture, self.picture(source).shape[::-1])
        return extent and self._lens(source, gesture.view and around([gesture.view, extent]))

    def _lens(self, source: Source, view: Box | None) -> Lens:
        picture = self.picture(source)
        everything, key = box_of(whole(picture.shape)), (source, source.digest)
        view = _widened(view or everything, 0, everything)
        with self._lock:
            for lens in self._lenses:
                is_close = _area(lens.box) <= _LOOSEST * _area(view)
                if lens.source == key and is_close and around([lens.box, view]) == lens.box:
                    return lens
            box, part = everything, picture.overview.rgb
            if _area(everything) > _LOOSEST * _area(view):
                box = _widened(view, _CONTEXT, everything)
                part = shrink(picture.rgb[window_of(box)], OVERVIEW_PIXELS)
            seen = self._objects.view(Picture(np.ascontiguousarray(part)))
            features = seen.deep.reshape(*seen.shape, -1)
            lens = Lens(key, box, Pointing(seen.picture.rgb, features, self._objects.outliner))
            self._lenses = [lens, *self._lenses[: _KEPT - 1]]
            return lens


def _region(lens: Lens, gesture: Gesture, shown: Mask, right: Mask) -> tuple[Mask, Mask]:
    """What the gesture means, and the pixels that it points at."""
    pointing = lens.pointing
    if isinstance(gesture, Frame):
        (x0, y0), (x1, y1) = lens.inward(gesture.box)
        region = pointing.boxed((int(x0), int(y0), int(np.ceil(x1)), int(np.ceil(y1))))
        return region, region
    points = lens.inward(gesture.points)
    if isinstance(gesture, Click):
        region = pointing.clicked(points[0, 0], points[0, 1], shown, gesture.size)
        return region, region
    stroke = drawn(points, gesture.radius * lens.scale.mean(), pointing.shape)
    return pointing.stroked(stroke, ~right, gesture.label == OBJECT), stroke


def _extended(ids: Array, region: Mask, gesture: Gesture) -> int | None:
    """A stroke extends the instance that it touches. A click may mean the copy beside it."""
    touched = np.bincount(ids[grown(region, 2)], minlength=1)
    touched[0] = 0
    if not (best := int(touched.argmax())):
        return None
    own = ids == best
    is_part = region.sum() < _PART * own.sum() or own[region].sum() > _PART * own.sum()
    return best if is_part or isinstance(gesture, Brush) else None


def _extent(gesture: Gesture, size: tuple[int, ...]) -> Box | None:
    """The box round all that a gesture covers of the picture."""
    points = np.reshape(gesture.box if isinstance(gesture, Frame) else gesture.points, (-1, 2))
    reach = gesture.radius if isinstance(gesture, Brush) else 0
    left, top = np.maximum(np.floor(points.min(0) - reach), 0).astype(int).tolist()
    right, bottom = np.minimum(np.floor(points.max(0) + reach) + 1, size).astype(int).tolist()
    return (left, top, right, bottom) if left < right and top < bottom else None


def _widened(box: Box, share: float, limit: Box) -> Box:
    start, stop = np.minimum(np.reshape(box, (2, 2)), limit[2:])
    margin = np.maximum(share * (stop - start), (_LEAST_SIDE - (stop - start)) / 2)
    left, top = np.maximum(start - margin, 0).astype(int).tolist()
    right, bottom = np.minimum(stop + margin, limit[2:]).astype(int).tolist()
    return left, top, right, bottom


def _area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])
