"""Writing a clip's frames as a movie, at the clip's own times and pixel shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Shape
from coseg.reading.clips import Clip
from coseg.reading.sound import Sound
from coseg.reading.video import av

_CLOCK = Fraction(1, 90_000)
_ROUNDING = 0.0011  # Matroska keeps whole milliseconds, which makes 29.97 look like a varying rate.
_BT709 = 1


class Movie:
    """Equal frames give equal bytes."""

    container: str
    codec: str
    layout: str
    options: str
    has_sound = False
    threads = 1
    """0 is for all cores, where their number does not change the bytes."""

    def __init__(self, clip: Clip, shape: Shape | None = None) -> None:
        self._clip, self.shape = clip, shape or clip.shape
        times, rate = np.array(clip.times), clip.rate
        if np.abs(times - np.arange(len(times)) / float(rate)).max() < _ROUNDING:
            self._clock, ticks = 1 / rate, np.arange(len(times))
        else:
            rate = Fraction(1 / np.median(np.diff(times))).limit_denominator(1001)
            # WebM could not tell apart two frames within one millisecond.
            least = np.arange(len(times)) * round(1 / _CLOCK / 1000)
            ticks = np.rint(times / float(_CLOCK)).astype(int)
            self._clock, ticks = _CLOCK, np.maximum.accumulate(ticks - least) + least
        self._ticks = [*ticks.tolist(), int(ticks[-1]) + round(1 / rate / self._clock)]
        self._rate = rate
        self._lengths = dict(zip(self._ticks, np.diff(self._ticks).tolist()))

    @contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        clip, options = self._clip, {"fflags": "+bitexact"}
        settings = dict(option.split("=") for option in self.options.split())
        with path.open("w+b") as file, av.open(file, "w", self.container, options) as container:
            self._stream: Any = container.add_stream(self.codec, self._rate, settings)
            codec: Any = self._stream.codec_context
            codec.height, codec.width = self.shape
            codec.pix_fmt, codec.thread_count = self.layout, self.threads
            codec.time_base = self._stream.time_base = self._clock
            codec.sample_aspect_ratio = Fraction(clip.pixel_aspect)
            codec.colorspace = _BT709
            # Reading converts neither, so the source's tags still say what the values mean.
            tags = clip.video.colour_tags if clip.video else (None, None)
            codec.color_primaries, codec.color_trc = (tag or _BT709 for tag in tags)
            if self.container == "mov" and clip.video and clip.video.timecode:
                self._stream.metadata["timecode"] = clip.video.timecode
            with Sound(clip.video if self.has_sound else None, container) as self._sound:
                self._is_empty = True
                yield
                self._encode(None)
                self._sound.copy_until(float(self._ticks[-1] * self._clock))

    def convert(self, pixels: Array) -> Any:
        """A frame for `add`, from RGB or RGBA. Threads may call this."""
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.shape[2] == 3 else "rgba")
        return frame.reformat(
            format=self.layout, dst_colorspace="ITU709", dst_color_range="MPEG", threads=1
        )

    def add(self, number: int, frame: Any) -> None:
        """In order. A frame that is left out holds the one before it."""
        frame.pts, frame.time_base = 0 if self._is_empty else self._ticks[number], self._clock
        self._is_empty = False
        self._encode(frame)
        self._sound.copy_until(float(self._ticks[number + 1] * self._clock))

    def _encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._lengths[packet.pts]
            self._stream.container.mux(packet)
