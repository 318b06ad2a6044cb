"""The pictures that an object is learned from. Neither names nor positions decide which."""

from collections.abc import Callable, Sequence

from coseg.errors import ReadError
from coseg.files.guides import Guided
from coseg.guidance import Map, Picture
from coseg.methods import pixel_digest
from coseg.progress import Progress

_MOST_GUIDED = 64


def content_of(item: Guided) -> str | None:
    """Names an image with its guidance, if its file can be read."""
    try:
        return item.digest
    except ReadError:
        return None


def by_content(items: Sequence[Guided], map_: Map) -> list[Guided]:
    """Without repeats, the guided first."""
    keyed = zip(map_(content_of, items), items)
    ranked = {(not item.has_guidance, key): item for key, item in keyed if key}
    return [ranked[key] for key in sorted(ranked)]


def read_sample(
    queue: list[Guided], size: int, read: Callable[[Guided], Picture], progress: Progress, map_: Map
) -> list[Picture]:
    """The first readable pictures of the queue. A few without guidance are always among them."""
    guided = min(sum(item.has_guidance for item in queue), _MOST_GUIDED)
    wanted = max(size, guided + size // 4)
    queue = queue[:guided] + [item for item in queue if not item.has_guidance]

    def attempt(item: Guided) -> Picture | ReadError:
        try:
            return read(item)
        except ReadError as error:
            return error.with_traceback(None)

    pictures: list[Picture] = []
    errors: list[ReadError] = []
    while queue and (missing := wanted - len(pictures)):
        batch, queue = queue[:missing], queue[missing:]
        for got in progress.track(map_(attempt, batch), len(batch), "Reading "):
            pictures.append(got) if isinstance(got, Picture) else errors.append(got)
    if errors and len(pictures) < 2 and not any(picture.guidance.given for picture in pictures):
        causes = "\n".join(map(str, errors))
        raise ReadError(f"{causes}\nThat leaves too few pictures to compare.")
    if not pictures:
        raise ReadError("None of the files can be opened.")
    # Ordered by the pixels first, so that a new stroke does not shuffle the sample.
    distinct = {(pixel_digest(Picture(p.rgb)), pixel_digest(p)): p for p in pictures}
    return [distinct[key] for key in sorted(distinct)]
