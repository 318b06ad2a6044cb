"""A track's own movies, drawn on several threads and encoded in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from coseg.core.arrays import Rgb
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map, map_ahead
from coseg.reading.clips import Clip
from coseg.reading.sources import Source
from coseg.workspace import layout
from coseg.workspace.ledger import Ledger
from coseg.workspace.state import read_state

Read = Callable[[], Segmentation]


def stale_movies(ledger: Ledger, key: str) -> list[str]:
    return [name for name in (layout.OVERLAY, layout.CUTOUT_MOVIE) if not ledger.own(name, key)]


def film(
    ledger: Ledger,
    key: str,
    clip: Clip,
    sources: Sequence[Source],
    reader: Callable[[Source], Read],
    process: Callable[[Source, Read], None],
    map_: Map,
) -> Iterator[None]:
    """Gives something after each frame. `process` does a frame's other work while it is at hand."""
    from coseg.reports.movies import CutoutMovie, OverlayMovie  # They need PyAV.

    has_fur = read_state(ledger).settings.get("tracking", {}).get("fur", True)
    cutout = partial(CutoutMovie, has_fur=has_fur)
    kinds: dict[str, Any] = {layout.OVERLAY: OverlayMovie, layout.CUTOUT_MOVIE: cutout}
    movies = {name: kinds[name](clip) for name in stale_movies(ledger, key)}
    numbers = {source: number for number, source in enumerate(clip.sources)}

    def draw(frame: tuple[Source, Rgb]) -> list[Any]:
        process(frame[0], read := reader(frame[0]))
        return [movie.draw(frame[1], read()) for movie in movies.values()]

    with ExitStack() as stack:
        for name, movie in movies.items():
            stack.enter_context(movie.writing(stack.enter_context(ledger.streaming(name, key))))
        frames = ((source, source.read_pixels().rgb) for source in sources)
        for source, drawn in zip(sources, map_ahead(map_, draw, frames)):
            for movie, frame in zip(movies.values(), drawn):
                movie.add(numbers[source], frame)
            yield
