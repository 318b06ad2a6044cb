"""Video files as a player shows them, one frame at a time."""

import bisect
import contextlib
import struct
import threading
from collections.abc import Generator, Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError, missing_extra
from coseg.core.files import file_digest
from coseg.reading.frame_spool import FrameSpool
from coseg.reading.images import PIXEL_LIMIT, Orientation
from coseg.reading.video_packets import Packet, display_order

try:
    import av
    import av.logging
    from av.video.reformatter import Interpolation
except ImportError as error:
    raise missing_extra("Video", "video") from error

_BUFFER_PIXELS = 100_000_000
_MOST_BUFFERED = 48
_SLACK_SECONDS = 0.5
_MOST_BAD_KEYS = 3
_UNTAGGED = (0, 2)  # Reserved and unspecified, for primaries and transfer functions alike.
_SILENT_DECODERS = ("hevc", "mjpeg")  # They do not flag a damaged frame unless told to fail.
_LOG_LOCK = threading.Lock()
_CONVERSION = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


class Video:
    """Frames by number, fastest in order or in reverse. Threads may share one instance.

    A packet's *place* is its position in the stream. Each packet goes to the decoder stamped with
    its place, so frames can be recognised even in files whose own stamps are missing or wrong.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.times: list[float] = []
        """Seconds from the first frame. They always rise."""
        self.is_damaged = False
        """Whether the file ends early or has decoding errors. Final once all frames were read."""
        self.decoded_count = 0
        """How many frames the decoder has put out so far."""
        self._is_strict = True
        self._packets = self._list_packets()
        self._is_strict = self._passes_strictly()
        self._places, keys = self._list_frames()
        self._numbers = {place: number for number, place in enumerate(self._places)}
        self._knows_places = len(self._numbers) == len(self._places) and None not in self._numbers
        self._keys = sorted({0, *keys}) if self._knows_places else [0]
        self._bad_keys = 0
        self._has_stamps = len({p.pts for p in self._packets} - {None}) == len(self._packets)

        self._room = int(np.clip(_BUFFER_PIXELS // np.prod(self.shape), 4, _MOST_BUFFERED))
        self._buffer: dict[int, Any] = {}
        self._spool = FrameSpool(self.shape)
        self._missing: set[int] = set()
        self._cursor: Generator[tuple[int, Any]] | None = None
        self._position = -1
        self._last_asked = len(self.times)
        self._lock = threading.Lock()

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    def frame(self, number: int) -> Rgb:
        with self._lock:
            is_backwards, self._last_asked = number < self._last_asked, number
            if (spooled := self._spool.get(number)) is not None:
                return spooled
            is_worth_trying = 0 <= number < len(self.times) and number not in self._missing
            if number not in self._buffer and is_worth_trying:
                self._fill(number, is_backwards)
            if number not in self._buffer:
                raise ReadError(f"Frame {number} of {self.path} cannot be decoded.")
            return self._pixels(self._buffer[number])

    def close(self) -> None:
        """Release the file and the frames. Asking for another frame opens it again."""
        with self._lock:
            self._buffer.clear()
            self._spool.close()
            self._cursor, self._last_asked = None, len(self.times)

    def _pixels(self, frame: Any) -> Rgb:
        pixels = to_rgb(frame, *self._size)
        # A copy, since a frame that is stored as RGB would otherwise be shared with the buffer.
        return self._orientation.upright(pixels.copy() if frame.format.is_rgb else pixels)

    def _fill(self, number: int, is_backwards: bool) -> None:
        """Decode up to this frame, and note those that fail on the way."""
        key, spooled = self._key_before(number), range(0)
        if self._cursor is None or not key - 1 <= self._position < number:
            key, self._cursor = self._start(number)
            self._position = key - 1
            # A caller that goes backwards asks next for the frames that are decoded on the way.
            if is_backwards and number - key > self._room // 2:
                spooled = self._spool.make_room(range(key, number), range(key, number + self._room))
        for found, frame in self._cursor:
            self._note_missing(found)
            if found in spooled:
                self._spool.put(found, self._pixels(frame))
            self._buffer[found] = frame
            if len(self._buffer) > self._room:
                del self._buffer[max(self._buffer, key=lambda held: abs(held - number))]
            if found >= number:
                return
        self._note_missing(len(self.times))
        self._cursor = None

    def _note_missing(self, reached: int) -> None:
        if skipped := range(self._position + 1, reached):
            self._missing.update(skipped)
            self.is_damaged = True
        self._position = max(self._position, reached)

    def _key_before(self, number: int) -> int:
        return self._keys[bisect.bisect_right(self._keys, number) - 1]

    def _start(self, number: int) -> tuple[int, Generator[tuple[int, Any]]]:
        """The last key frame from which decoding really can start, and the frames from there."""
        while key := self._key_before(number):
            was_damaged, frames = self.is_damaged, self._numbered(key)
            first = next(frames, None)
            if first and first[0] == key and first[1].key_frame and not first[1].is_corrupt:
                return key, (each for each in chain([first], frames))
            self.is_damaged = was_damaged  # Decoding from an earlier key frame will tell.
            self._bad_keys += 1
            self._keys.remove(key)
            if self._bad_keys >= _MOST_BAD_KEYS:
                self._keys = [0]
        return 0, self._numbered(0)

    def _numbered(self, key: int) -> Generator[tuple[int, Any]]:
        start = (self._places[key] or 0) if key else 0
        for seeks in (True, False) if key and self._has_stamps else (False,):
            with self.opened() as (container, stream):
                packets = self._from_place(container, stream, start, seeks)
                if packets is None:
                    continue
                for count, frame in enumerate(self._decoded(stream, packets, start, key)):
                    number = self._numbers.get(frame.pts, -1) if self._knows_places else count
                    if number >= key:
                        yield number, frame
                return

    def _from_place(
        self, container: Any, stream: Any, place: int, seeks: bool
    ) -> Iterator[Any] | None:
        """The packets from this one on, or None if the container's seeking misses it."""
        if not seeks:
            return islice(self._demuxed(container, stream), place, None)
        wanted = self._packets[place]
        # Containers seek by either stamp, and some only roughly.
        earlier = self._packets[max(0, place - _MOST_BUFFERED)]
        for stamp in (wanted.pts, earlier.dts):
            with contextlib.suppress(av.FFmpegError):
                container.seek(stamp or 0, stream=stream)
                packets = (p for p in container.demux(stream) if p.size)
                for packet in packets:
                    if (packet.pts, packet.size) == (wanted.pts, wanted.size):
                        return chain([packet], self._demuxed(container, stream))
                    if (packet.pts or 0) > (wanted.pts or 0):
                        break
        return None

    def _demuxed(self, container: Any, stream: Any) -> Iterator[Any]:
        with contextlib.suppress(av.FFmpegError):  # `_list_packets` has noted it.
            yield from (packet for packet in container.demux(stream) if packet.size)

    def _decoded(
        self, stream: Any, packets: Iterable[Any], start: int = 0, key: int = 0
    ) -> Iterator[Any]:
        def is_due(place: int | None) -> bool:
            """After a seek in an open GOP, frames ahead of the key frame fail without damage."""
            return not key or self._numbers.get(place, -1) >= key

        for place, packet in enumerate(chain(packets, [None]), start):
            if packet is not None:
                packet.pts = packet.dts = place
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.is_damaged |= packet is not None and is_due(place)
                frames = _salvaged(packet) if stream.codec_context.name == "mjpeg" else []
            for frame in frames:
                self.decoded_count += 1
                self.is_damaged |= frame.is_corrupt and is_due(frame.pts)
                yield frame

    def _list_packets(self) -> list[Packet]:
        packets, end = [], 0.0
        with _logged_errors() as errors, self.opened() as (container, stream):
            self.rate = _fraction(stream.guessed_rate or 25)
            self._step = 1 / float(self.rate)
            self._time_base = _fraction(stream.time_base)
            self.pixel_aspect = _fraction(stream.sample_aspect_ratio or 1)
            labels = container.metadata | stream.metadata
            self.timecode = labels.get("timecode", labels.get("TIMECODE"))
            context = stream.codec_context
            tags = (context.color_primaries, context.color_trc)
            self.colour_tags = [None if tag in _UNTAGGED else tag for tag in tags]
            codec, extradata = context.codec.canonical_name, context.extradata or b""
            try:
                for packet in container.demux():
                    if packet.pts is not None:
                        last = (packet.pts + (packet.duration or 0)) * packet.time_base
                        end = max(end, float(last))
                    if packet.stream is stream and packet.size:
                        self.is_damaged |= packet.is_corrupt
                        packets.append(Packet.of(packet, codec, extradata))
            except av.FFmpegError:
                self.is_damaged = True
            # Matroska's reader skips to the next cluster after an error, and only logs it.
            self.is_damaged |= any(name.startswith("matroska") for _, name, _ in errors)
            promised = (container.duration or 0) / av.time_base
            self.is_damaged |= len(packets) < stream.frames - 1 and end < promised - self._step
            self.is_damaged |= end < promised - max(_SLACK_SECONDS, 2 * self._step)
        return packets

    def _passes_strictly(self) -> bool:
        """False for cameras whose every frame has a harmless flaw, such as malformed side data."""
        with self.opened() as (container, stream):
            if stream.codec_context.name not in _SILENT_DECODERS:
                return False
            try:
                stream.codec_context.decode(next(self._demuxed(container, stream), None))
            except av.FFmpegError:
                return False
        return True

    def _list_frames(self) -> tuple[list[int | None], list[int]]:
        """Set the shape and times. Return each frame's place, and the key frames' numbers."""
        with self.opened() as (container, stream):
            frames = self._decoded(stream, self._demuxed(container, stream))
            if (first := next(frames, None)) is None:
                raise ReadError(f"{self.path} holds no frame that can be decoded.")
            self._set_shape(first)
            order = display_order(self._packets, reorders=bool(stream.codec_context.has_b_frames))
            # The two fields of an interlaced frame may come in separate packets.
            if order and order[0] == first.pts and not (first.interlaced_frame or self.is_damaged):
                listed = [(place, self._packets[place].is_key) for place in order]
            else:
                listed = [(frame.pts, frame.key_frame) for frame in chain([first], frames)]
        places: list[int | None] = [place for place, _ in listed]
        self._set_times(places)
        return places, [number for number, (_, is_key) in enumerate(listed) if is_key]

    def _set_shape(self, frame: Any) -> None:
        self._size, self._orientation = (frame.width, frame.height), Orientation()
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
            self._orientation = Orientation.from_matrix(a, b, c, d)
        is_turned = self._orientation.tag >= 5
        self.shape = self._size if is_turned else self._size[::-1]
        if is_turned:
            self.pixel_aspect = 1 / self.pixel_aspect

    def _set_times(self, places: list[int | None]) -> None:
        known = range(len(self._packets))
        stamps = [self._packets[p].pts if p is not None and p in known else None for p in places]
        self.start = (stamps[0] or 0) * self._time_base
        """The first frame's time on the file's own clock, which its sound shares."""
        for stamp in stamps:
            is_timed = stamp is not None and stamps[0] is not None
            time = float((stamp - stamps[0]) * self._time_base) if is_timed else 0.0  # type: ignore[operator]
            is_stuck = bool(self.times) and time <= self.times[-1]
            self.times.append(self.times[-1] + self._step if is_stuck else time)

    @contextlib.contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        """The PyAV container, and its video stream."""
        # A playlist with a video's suffix must not lead to other files, or to the network.
        rules = {"protocol_whitelist": "none"}
        limits = {"max_pixels": str(PIXEL_LIMIT)}
        try:
            with (
                self.path.open("rb") as file,
                av.open(file, "r", options=limits, container_options=rules) as container,
            ):
                stream: Any = container.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise ReadError(f"{self.path} holds no video that can be decoded.")
                if stream.codec_context.name == "h264":
                    # With slice threads, the decoder neither conceals errors nor reports them.
                    stream.codec_context.thread_count = 1
                elif self._is_strict and stream.codec_context.name in _SILENT_DECODERS:
                    stream.codec_context.options = {**limits, "err_detect": "explode"}
                yield container, stream
        except (av.FFmpegError, OSError) as error:
            raise ReadError(
                f"{self.path} is not a video that coseg can read, or lacks its index because it "
                f"was cut short ({error.strerror})."
            ) from error


def to_rgb(frame: Any, width: int, height: int) -> Rgb:
    """A PyAV frame in the colours that its matrix and range tags ask for."""
    return frame.to_ndarray(
        format="rgb24", width=width, height=height, interpolation=_CONVERSION, threads=1
    )


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _salvaged(packet: Any) -> list[Any]:
    """As much of a damaged Motion JPEG frame as a player shows."""
    decoder: Any = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"max_pixels": str(PIXEL_LIMIT)}
    with contextlib.suppress(av.FFmpegError):
        return list(decoder.decode(packet))
    return []


@contextlib.contextmanager
def _logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    """What FFmpeg logs in this thread. The settings are global, so they are put back."""
    with _LOG_LOCK, av.logging.Capture() as errors:
        level, skips = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield errors
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips)
