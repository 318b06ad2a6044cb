"""The videos that a track is written as: an overlay for looking, a cut-out for using."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Mask, Rgb, Shape
from coseg.core.drawing import overlay
from coseg.core.resize import resize, scaled_shape
from coseg.outlines.matte.edge import soft_edge, with_alpha
from coseg.reading.video import ONE_THREAD, av

_CLOCK = Fraction(1, 90_000)
_OVERLAY_PIXELS = 1280 * 720
_BT709 = 1


class Movie:
    """Frames keep their own times, so the rate may vary. Equal frames give equal bytes."""

    _container: str
    _codec: str
    _layout: str
    _options: str

    def __init__(self, shape: Shape, times: list[float], pixel_aspect: Fraction | int) -> None:
        self._shape, self._times, self._aspect = shape, times, Fraction(pixel_aspect)
        self._step = float(np.median(np.diff(times))) if len(times) > 1 else 0.04

    @contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        options = {"fflags": "+bitexact"}
        settings = dict(option.split("=") for option in self._options.split())
        with path.open("w+b") as file, av.open(file, "w", self._container, options) as container:
            rate = Fraction(1 / self._step).limit_denominator(1001)
            stream: Any = container.add_stream(self._codec, rate, settings)
            codec = stream.codec_context
            codec.height, codec.width = self._shape
            codec.pix_fmt, codec.thread_count = self._layout, 1
            codec.time_base = stream.time_base = _CLOCK
            codec.sample_aspect_ratio = self._aspect
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
            self._stream, self._tick = stream, -1
            yield
            self._write(None)

    def add(self, number: int, image: Rgb, mask: Mask) -> None:
        frame = self._frame(image, mask).reformat(
            format=self._layout, dst_colorspace="ITU709", dst_color_range="MPEG", **ONE_THREAD
        )
        self._tick = max(self._tick + 90, round(self._times[number] / _CLOCK)) * (number > 0)
        frame.pts, frame.time_base = self._tick, _CLOCK
        self._write(frame)

    def _write(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(self._step / packet.time_base)
            self._stream.container.mux(packet)

    def _frame(self, image: Rgb, mask: Mask) -> Any:
        raise NotImplementedError


class OverlayMovie(Movie):
    _container, _codec, _layout = "mp4", "libx264", "yuv420p"
    _options = "preset=veryfast crf=21 bf=0"

    def __init__(self, shape: Shape, times: list[float], pixel_aspect: Fraction | int) -> None:
        small = scaled_shape(shape, min(_OVERLAY_PIXELS, shape[0] * shape[1]))
        # Browsers play only even sizes.
        super().__init__(tuple(side + side % 2 for side in small), times, pixel_aspect)

    def _frame(self, image: Rgb, mask: Mask) -> Any:
        return av.VideoFrame.from_ndarray(overlay(resize(image, self._shape), mask), "rgb24")


class CutoutMovie(Movie):
    _container, _codec, _layout = "webm", "libvpx-vp9", "yuva420p"
    _options = "deadline=realtime cpu-used=8 crf=18 b=0"

    def _frame(self, image: Rgb, mask: Mask) -> Any:
        return av.VideoFrame.from_ndarray(with_alpha(*soft_edge(image, mask)), "rgba")
