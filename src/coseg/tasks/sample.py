"""The pictures that an object is learned from. Neither names nor positions decide which."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from coseg.core.errors import ReadError
from coseg.core.files import digest
from coseg.core.method import Rest
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.workers import Map
from coseg.reading.sources import Source

_MOST_GUIDED = 64
_KEPT_PIXELS = 40_000_000


class Sample:
    """Keeps what it decodes, so that neither learning again nor cutting has to decode it again."""

    def __init__(self) -> None:
        self._overviews: dict[str, Picture] = {}
        self._whole: dict[str, Picture | None] = {}
        self._room = _KEPT_PIXELS
        self.errors: list[ReadError] = []
        """Of the files that were passed over."""

    def take(self, source: Source) -> Picture | None:
        """A picture at full size and without guidance, if it was kept. It is then let go."""
        return self._whole.pop(source.name, None)

    def read(
        self, queue: list[Source], size: int, progress: Progress, map_: Map
    ) -> tuple[list[Picture], Rest]:
        """The first `size` readable pictures of the queue and some guided ones, and the rest."""
        errors: list[ReadError] = []

        def read_all(batch: list[Source]) -> list[Picture]:
            for source in batch:
                self._reserve(source)
            results = map_(self._overview, batch)
            listed = list(progress.track(results, len(batch), "Reading ")) if batch else []
            errors.extend(each for each in listed if isinstance(each, ReadError))
            return [each for each in listed if isinstance(each, Picture)]

        pictures: list[Picture] = []
        while queue and (missing := size - len(pictures)):
            pictures, queue = pictures + read_all(queue[:missing]), queue[missing:]
        with_guidance = [source for source in queue if source.is_guided]
        guided = read_all(with_guidance[:_MOST_GUIDED])
        if errors and len(pictures) < 2 and not any(each.guidance.given for each in pictures):
            causes = "\n".join(map(str, errors))
            raise ReadError(f"{causes}\nThat leaves too few pictures to compare.")
        self.errors = errors
        if not pictures:
            raise ReadError("None of the files can be opened.")
        plain = {source.digest: source for source in queue}
        rest = Rest(
            [partial(_attempt, source, False) for source in plain.values()],
            digest(list(plain)),
            [partial(_attempt, source, True) for source in with_guidance[_MOST_GUIDED:]],
        )
        return _distinct(pictures) + _distinct(guided), rest

    def _reserve(self, source: Source) -> None:
        if source.name not in self._overviews:
            with suppress(ReadError), source.open() as image:
                if (pixels := image.width * image.height) <= self._room:
                    self._whole[source.name], self._room = None, self._room - pixels

    def _overview(self, source: Source) -> Picture | ReadError:
        try:
            if source.name not in self._overviews:
                picture = source.read_pixels()
                self._overviews[source.name] = picture.overview
                if source.name in self._whole:
                    self._whole[source.name] = picture
            return replace(source.guide(self._overviews[source.name]), original=source.read)
        except ReadError as error:
            return error.with_traceback(None)


def _attempt(source: Source, is_guided: bool, pixels: int | None) -> Picture | None:
    with suppress(ReadError):
        picture = source.read_pixels(pixels).overview
        return source.guide(picture) if is_guided else picture
    return None


def in_content_order(sources: Sequence[Source], map_: Map) -> list[Source]:
    """Without repeats and unreadable files, in an order that guidance does not change."""
    keyed = zip(map_(lambda source: source.key, sources), sources)
    ranked = {(source.digest, key): source for key, source in keyed if key}
    return [ranked[key] for key in sorted(ranked)]


def _distinct(pictures: list[Picture]) -> list[Picture]:
    """Ordered by the pixels first, so that a new stroke does not shuffle the sample."""
    keyed = {(each.pixel_digest, each.digest): each for each in pictures}
    return [keyed[key] for key in sorted(keyed)]
