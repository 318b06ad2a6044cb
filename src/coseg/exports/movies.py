"""Movies that editing programs import: ProRes 4444 with alpha and sound, and mattes."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array, Rgb
from coseg.core.errors import UsageError
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map, map_ahead
from coseg.exports.base import Format
from coseg.exports.options import ExportOptions
from coseg.outlines.instances import nearest_labels
from coseg.outlines.matte.edge import closed_form, soft_edge, with_alpha
from coseg.reading.clips import Clip, Frame
from coseg.reading.sources import Source
from coseg.reading.video_writer import Movie

_MOST_MATTES = 16  # Each has an encoder open.


class _ProRes4444(Movie):
    container, codec, layout = "mov", "prores_ks", "yuva444p10le"
    options = "profile=4444 vendor=apl0"
    has_sound, threads = True, 0


class _ProRes422(Movie):
    container, codec, layout = "mov", "prores_ks", "yuv422p10le"
    options = "profile=hq vendor=apl0"
    threads = 0


class _Movies(Format):
    """A frame that has no mask is empty in them, so that they stay in step with the source."""

    movie: type[Movie]
    streams = True

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        if not self.is_track:
            raise UsageError("The formats prores and matte are movies, so they need coseg track.")
        self._sources = list(sources)

    def note(self, source: Source, found: Segmentation) -> Any:
        return source, found

    def stream(self, notes: Sequence[Any], paths: Mapping[str, Path], map_: Map) -> Generator[None]:
        answers: dict[Source, Segmentation] = dict(notes)
        first, shape = self._sources[0], notes[0][1].shape
        clip = Clip(self._sources, None, first.video if isinstance(first, Frame) else None, shape)
        movies = {name: self.movie(clip) for name in paths}
        edge = closed_form if self.options.matting else soft_edge

        def read(source: Source) -> tuple[Rgb, Segmentation]:
            if found := answers.get(source):
                return source.read_pixels().rgb, found
            return np.zeros((*shape, 3), np.uint8), Segmentation(shape, (), 0)

        def draw(pair: tuple[Rgb, Segmentation]) -> dict[str, Any]:
            pictures = self.pictures(*edge(pair[0], pair[1].mask), pair[1])
            return {name: movies[name].convert(p) for name, p in zip(movies, pictures)}

        with ExitStack() as stack:
            for name, movie in movies.items():
                stack.enter_context(movie.writing(paths[name]))
            for number, frames in enumerate(map_ahead(map_, draw, map(read, self._sources))):
                for name, frame in frames.items():
                    movies[name].add(number, frame)
                yield

    def pictures(self, colours: Rgb, alpha: Array, found: Segmentation) -> Iterator[Array]:
        """One frame of each movie."""
        raise NotImplementedError


class ProRes(_Movies):
    movie = _ProRes4444

    def streamed_names(self, notes: Sequence[Any]) -> list[str]:
        return ["cutout.mov"]

    def pictures(self, colours: Rgb, alpha: Array, found: Segmentation) -> Iterator[Array]:
        yield with_alpha(colours, alpha)


class Matte(_Movies):
    """White on black. Several objects also get one each, and those add up to the whole."""

    movie = _ProRes422

    def streamed_names(self, notes: Sequence[Any]) -> list[str]:
        ids = sorted({each.id for _, found in notes for each in found.instances})
        self._ids = ids if 1 < len(ids) <= _MOST_MATTES else []
        return ["matte.mov", *(f"matte-{id_}.mov" for id_ in self._ids)]

    def pictures(self, colours: Rgb, alpha: Array, found: Segmentation) -> Iterator[Array]:
        owners = nearest_labels(found.ids) if self._ids else None
        for share in (alpha, *(alpha * (owners == id_) for id_ in self._ids)):
            yield np.dstack([share] * 3)
