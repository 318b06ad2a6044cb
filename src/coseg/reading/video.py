"""Video files as a player shows them, one frame at a time."""

import contextlib
import threading
from collections import deque
from collections.abc import Generator, Iterator
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError, missing_extra
from coseg.core.files import file_digest
from coseg.reading.images import PIXEL_LIMIT

try:
    import av
except ImportError as error:
    raise missing_extra("Video", "video") from error

_BUFFER_PIXELS = 100_000_000
_MOST_BUFFERED = 48
_SLACK_SECONDS = 0.5


class Video:
    """Frames by number, fastest in order or in reverse. Threads may share one instance."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.times: list[float] = []
        """Seconds from the first frame. They always rise."""
        self.is_damaged = False
        """Whether the file ends early or has frames that do not decode."""
        self._stamps: list[int | None] = []
        self._keys: list[int] = []
        self._scan()
        self._numbers = {stamp: number for number, stamp in enumerate(self._stamps)}
        self._can_seek = len(self._numbers) == len(self.times) and None not in self._numbers
        room = np.clip(_BUFFER_PIXELS // np.prod(self.shape), 4, _MOST_BUFFERED)
        self._buffer: deque[tuple[int, Any]] = deque(maxlen=int(room))
        self._cursor: Generator[tuple[int, Any]] | None = None
        self._lock = threading.Lock()

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    def frame(self, number: int) -> Rgb:
        with self._lock:
            if not any(held == number for held, _ in self._buffer):
                self._fill(number)
            frame = next(frame for held, frame in self._buffer if held == number)
            pixels = frame.to_ndarray(
                format="rgb24",
                width=self._size[0],
                height=self._size[1],
                interpolation=_CONVERSION,
                threads=1,
            )
        return np.ascontiguousarray(np.rot90(pixels, self._turns))

    def close(self) -> None:
        """Let go of the file and the frames, until another is asked for."""
        with self._lock:
            self._buffer.clear()
            self._cursor = None

    def _fill(self, number: int) -> None:
        last = self._buffer[-1][0] if self._buffer else None
        key = self._key_before(number)
        if self._cursor is None or last is None or not key - 1 <= last < number:
            # Whoever goes backwards will want the frames before this one next.
            backwards = last is not None and number < last
            first = self._key_before(number - (self._buffer.maxlen or 0)) if backwards else key
            self._buffer.clear()
            self._cursor = self._numbered(first)
        for held in self._cursor:
            if held[0] > number:
                break
            self._buffer.append(held)
            if held[0] == number:
                return
        self._cursor = None
        if not self._can_seek:
            raise ReadError(f"Frame {number} of {self.path} cannot be decoded.")
        self._can_seek = False  # Some containers have no usable index.
        self._fill(number)

    def _key_before(self, number: int) -> int:
        place = np.searchsorted(self._keys, number, "right")
        return self._keys[place - 1] if place and self._can_seek else 0

    def _numbered(self, first: int) -> Generator[tuple[int, Any]]:
        with self._opened() as (container, stream):
            if first:
                with contextlib.suppress(av.FFmpegError):
                    container.seek(self._stamps[first], stream=stream)
            for count, frame in enumerate(self._decoded(container, stream)):
                number = self._numbers.get(frame.pts, -1) if self._can_seek else count
                if number >= first:
                    yield number, frame

    def _scan(self) -> None:
        with self._opened() as (container, stream):
            step, start = 1 / float(stream.guessed_rate or 25), None
            aspect = stream.sample_aspect_ratio
            self.pixel_aspect = Fraction(aspect.numerator or 1, aspect.denominator if aspect else 1)
            for frame in self._decoded(container, stream):
                if not self.times:
                    start, self._size = frame.time, (frame.width, frame.height)
                    self._turns = round(frame.rotation / 90) % 4
                time = 0 if None in (frame.time, start) else frame.time - start
                is_stuck = bool(self.times) and time <= self.times[-1]
                self._keys += [len(self.times)] * frame.key_frame
                self.times.append(self.times[-1] + step if is_stuck else time)
                self._stamps.append(frame.pts)
            promised = (container.duration or 0) / av.time_base
            self.is_damaged |= self._packets < stream.frames - 1 and self._end < promised - step
            self.is_damaged |= self._end < promised - max(_SLACK_SECONDS, 2 * step)
        if not self.times:
            raise ReadError(f"{self.path} holds no frame that can be decoded.")
        self.shape = self._size if self._turns % 2 else self._size[::-1]
        if self._turns % 2:
            self.pixel_aspect = 1 / self.pixel_aspect

    def _decoded(self, container: Any, stream: Any) -> Iterator[Any]:
        self._packets, self._end = 0, 0.0
        try:
            for packet in container.demux():
                if packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    self._end = max(self._end, float(end))
                if packet.stream is not stream or not packet.size:
                    continue
                self._packets += 1
                self.is_damaged |= packet.is_corrupt
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    self.is_damaged = True
        except av.FFmpegError:
            self.is_damaged = True
        with contextlib.suppress(av.FFmpegError):
            yield from stream.decode(None)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        # A playlist in disguise must not lead to other files, or to the network.
        rules = {"protocol_whitelist": "none"}
        limits = {"max_pixels": str(PIXEL_LIMIT)}
        try:
            with (
                self.path.open("rb") as file,
                av.open(file, "r", None, limits, rules) as container,
            ):
                if (stream := container.streams.best("video")) is None:
                    raise ReadError(f"{self.path} holds no video.")
                yield container, stream
        except (av.FFmpegError, OSError) as error:
            raise ReadError(
                f"{self.path} is not a video that coseg can read, or lacks its index because it "
                f"was cut short ({error.strerror})."
            ) from error


_FLAGS = av.video.reformatter.Interpolation
_CONVERSION = _FLAGS.BILINEAR | _FLAGS.ACCURATE_RND | _FLAGS.FULL_CHR_H_INT
