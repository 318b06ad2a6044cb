"""A video's sound, copied into a movie as PCM that starts with the first frame."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import chain, groupby
from typing import Any, Self

from av.filter import Graph

from coseg.reading.video import Video, av


class Sound:
    """Every track that can be decoded. Without a video there are none."""

    def __init__(self, video: Video | None, movie: Any) -> None:
        self._stack = ExitStack()
        self._tracks: list[_Track] = []
        if video:
            with video.opened() as (container, _):
                # Phones add tracks in codecs that only their makers can decode.
                indices = [each.index for each in container.streams.audio if each.codec_context]
            for index in indices:
                container, _ = self._stack.enter_context(video.opened())
                with suppress(StopIteration):  # It is empty.
                    self._tracks.append(_Track(container.streams[index], video.start, movie))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def copy_until(self, seconds: float) -> None:
        for track in self._tracks:
            track.copy_until(seconds)


class _Track:
    def __init__(self, source: Any, start: Fraction, movie: Any) -> None:
        self._frames = _aligned(source, start)
        self._waiting = av.AudioFifo()
        self._waiting.write(first := next(self._frames))
        self._rate, self._written = first.sample_rate, 0
        self._stream = movie.add_stream("pcm_s24le", self._rate, layout=first.layout.name)

    def copy_until(self, seconds: float) -> None:
        wanted = round(seconds * self._rate) - self._written
        while self._waiting.samples < wanted and (frame := next(self._frames, None)):
            self._waiting.write(frame)
        if wanted > 0 and (frame := self._waiting.read(wanted, partial=True)):
            frame.pts, frame.time_base = self._written, Fraction(1, self._rate)
            self._written += frame.samples
            self._stream.container.mux(self._stream.encode(frame))


def _aligned(stream: Any, start: Fraction) -> Iterator[Any]:
    """Samples from this time on. What comes earlier is cut, and gaps become silence."""
    count, first = 0, None
    # Broadcasts change between stereo and surround. All parts get the first one's form.
    for form, frames in groupby(
        _decoded(stream), lambda f: (f.sample_rate, f.layout.name, f.format.name)
    ):
        first, graph = first or form, Graph()
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=form[0], layout=form[1], format=form[2], time_base=stream.time_base
            ),
            graph.add(
                "aresample", f"async=1:min_hard_comp=0.01:first_pts={count * form[0] // first[0]}"
            ),
            graph.add(
                "aformat", f"sample_fmts=s32:sample_rates={first[0]}:channel_layouts={first[1]}"
            ),
            graph.add("abuffersink"),
        ).configure()
        for frame in chain(frames, [None]):
            if frame is not None and frame.pts is not None:
                frame.pts -= round(start / stream.time_base)
            graph.push(frame)
            for samples in _pulled(graph):
                count += samples.samples
                yield samples


def _decoded(stream: Any) -> Iterator[Any]:
    """Damaged packets are passed over, as a player does."""
    with suppress(av.FFmpegError):
        for packet in stream.container.demux(stream):
            with suppress(av.FFmpegError):
                yield from packet.decode()


def _pulled(graph: Any) -> Iterator[Any]:
    with suppress(av.BlockingIOError, av.EOFError):
        while True:
            frame = graph.pull()
            frame.pts = None
            yield frame
