"""The pictures that an object is learned from. Neither names nor positions decide which."""

from collections.abc import Callable, Sequence

from coseg.core.errors import ReadError
from coseg.core.guidance import Map, Picture
from coseg.core.method import pixel_digest
from coseg.core.progress import Progress
from coseg.reading.guidance import Guided

_MOST_GUIDED = 64


def content_of(item: Guided) -> str | None:
    """Names an image with its guidance, if its file can be read."""
    try:
        return item.digest
    except ReadError:
        return None


def by_content(items: Sequence[Guided], map_: Map) -> list[Guided]:
    """Without repeats, in an order that guidance does not change."""
    keyed = zip(map_(content_of, items), items)
    ranked = {(item.source.digest, key): item for key, item in keyed if key}
    return [ranked[key] for key in sorted(ranked)]


def read_sample(
    queue: list[Guided], size: int, read: Callable[[Guided], Picture], progress: Progress, map_: Map
) -> list[Picture]:
    """The first `size` readable pictures of the queue, then guided ones from the rest."""

    def attempt(item: Guided) -> Picture | ReadError:
        try:
            return read(item)
        except ReadError as error:
            return error.with_traceback(None)

    errors: list[ReadError] = []

    def read_all(batch: list[Guided]) -> list[Picture]:
        results = (
            list(progress.track(map_(attempt, batch), len(batch), "Reading ")) if batch else []
        )
        errors.extend(each for each in results if isinstance(each, ReadError))
        return [each for each in results if isinstance(each, Picture)]

    pictures: list[Picture] = []
    while queue and (missing := size - len(pictures)):
        pictures, queue = pictures + read_all(queue[:missing]), queue[missing:]
    guided = read_all([item for item in queue if item.has_guidance][:_MOST_GUIDED])
    if errors and len(pictures) < 2 and not any(picture.guidance.given for picture in pictures):
        causes = "\n".join(map(str, errors))
        raise ReadError(f"{causes}\nThat leaves too few pictures to compare.")
    if not pictures:
        raise ReadError("None of the files can be opened.")
    return _distinct(pictures) + _distinct(guided)


def _distinct(pictures: list[Picture]) -> list[Picture]:
    """Ordered by the pixels first, so that a new stroke does not shuffle the sample."""
    keyed = {(pixel_digest(Picture(each.rgb)), pixel_digest(each)): each for each in pictures}
    return [keyed[key] for key in sorted(keyed)]
