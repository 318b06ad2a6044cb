"""`coseg.track`: follow an object through a clip, forwards and backwards."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cached_property
from importlib.util import find_spec

import numpy as np

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import ReadError, missing_extra
from coseg.core.files import digest
from coseg.core.guidance import Found, Map, Picture
from coseg.core.method import Finder, Learned, Method
from coseg.exports.options import ExportOptions
from coseg.papers.rother2006.method import HistogramMethod
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.tracker import TrimapTracker
from coseg.reading.clips import Clip, open_clip
from coseg.reading.guidance import Boxes, PerImage
from coseg.reading.sources import ImageLike, PathLike, Source
from coseg.tasks.configure import deep_method
from coseg.tasks.cutting import Cut
from coseg.tasks.job import Job, named_paths
from coseg.tasks.objects import saved_object
from coseg.tasks.result import Outcome, Result
from coseg.tasks.sample import content_of
from coseg.tracking.settings import TrackSettings
from coseg.tracking.subject import moving_pieces, with_motion
from coseg.tracking.tracker import Tracker
from coseg.workspace.ledger import OutputFolder
from coseg.workspace.object_file import StoredObject
from coseg.workspace.record import MOVIES

_SAMPLE = 12


class Track(Result):
    """A result with one entry for each frame."""

    @property
    def times(self) -> list[float]:
        """Seconds from the first frame."""
        return [outcome.facts["time"] for outcome in self._outcomes]


def track(
    video: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    object: PathLike | StoredObject | None = None,
    pick: int | None = None,
    method: choices.SegmentMethod = "auto",
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    export: str | Sequence[str] = (),
    export_options: ExportOptions | None = None,
    progress: bool = False,
) -> Track:
    """Follow an object through a video file, a folder of frames, or a sequence of images.

    A video's frames are named by their numbers, from 0. The track starts at the first frame whose
    guidance points at the object, and later guidance corrects it from there on. With none, it
    follows the clip's main subject.

    method: "auto", or "histogram" for the tracker of Rother et al. 2006.
    The other arguments are those of `cosegment`.
    """
    check_choice("method", method, choices.SegmentMethod)
    if output is not None and not find_spec("av"):
        raise missing_extra("Video", "video")
    clip = open_clip(video, named_paths(examples, strokes))
    job = _ClipJob(
        clip, output, examples=examples, strokes=strokes, boxes=box, other_inputs=[object],
        progress=progress,
    )  # fmt: skip
    job.clip, job.failures = clip, clip.damage
    given = saved_object(object, {"auto": "auto"}, None)
    if given is None:
        job.refuse_lone_image()
    job.plan_exports(export, export_options, own_files=MOVIES)

    seed: Method
    if method == "histogram":
        settings = HistogramSettings()
        job.follow = lambda *start, map_: TrimapTracker(settings).follow(*start)
        has_mask = job.start is not None and job.items[job.start].example and given is None
        # The paper starts from a finished mask. Only making one needs the deep model.
        seed = (
            HistogramMethod(settings, None)
            if has_mask
            else deep_method(quality, model, device, job.progress)
        )
        constants = asdict(settings)
    else:
        deep = seed = deep_method(quality, model, device, job.progress)
        # No frame is seen twice, and a long clip would flush the cache.
        backbone, tracking = deep.backbone.remembering(None), TrackSettings()
        job.follow = lambda *start, map_: Tracker(backbone, deep.constants, tracking, map_).follow(
            *start
        )
        constants = asdict(tracking)
    seed.settings = {**seed.settings, "method": method, "tracking": constants}
    try:
        return Track(*job.run(seed, given, pick, write_more=job.write_movies))
    finally:
        clip.close()


class _ClipJob(Job):
    """A method finds the object in one frame, and a tracker takes it from there."""

    clip: Clip
    follow: Callable[..., Iterator[Found]]

    @cached_property
    def _outcomes(self) -> dict[int, Outcome]:
        return {}

    @cached_property
    def start(self) -> int | None:
        """The first frame whose guidance points at the object."""
        guided = (number for number, item in enumerate(self.items) if item.has_guidance)
        return next((n for n in guided if self.items[n].guidance().points_at_object), None)

    @cached_property
    def sample(self) -> dict[int, Picture]:
        if self.start is not None:
            return {self.start: self.items[self.start].read().shrunk()}
        last = len(self.items) - 1
        pictures = {}
        for number in np.unique(np.linspace(0, last, _SAMPLE).round().astype(int)).tolist():
            pair = [p.shrunk() for _, p in self._readable([number, abs(number - 1) if last else 0])]
            if len(pair) == 2:
                pictures[number] = with_motion(*pair)
        if not pictures:
            raise ReadError("Too few of the frames can be read.")
        return pictures

    def learn(self, method: Method, map_: Map) -> tuple[Learned, None]:
        self.progress.say("Looking for the object")
        return method.learn([*self.sample.values()], map_), None

    def apply(
        self, method: Method, stored: StoredObject, finder: Finder, map_: Map
    ) -> list[Outcome]:
        key = digest(self.object_key(method, stored), list(map_(content_of, self.items)))
        if self.record:
            recalled = [self.record.recall(item.source, key) for item in self.items]
            if all(recalled):
                return list(filter(None, recalled))
        steps = self._steps(finder, map_)
        for number, frame, found in self.progress.track(steps, len(self.items), "Tracking"):
            cut = Cut.of(frame, found, preview=bool(self.record))
            self._outcomes[number] = self.keep(self.items[number].source, cut, key)
        return [self._outcomes[number] for number in range(len(self.items))]

    def describe(self, outcome: Outcome) -> Outcome:
        return replace(outcome, facts={**outcome.facts, "time": self._times[outcome.source]})

    @cached_property
    def _times(self) -> dict[Source, float]:
        return {source: round(time, 6) for source, time in zip(self.clip.sources, self.clip.times)}

    def _steps(self, finder: Finder, map_: Map) -> Iterator[tuple[int, Picture, Found]]:
        start = self._clearest(finder, map_) if self.start is None else self.start
        first = self.items[start].read()
        found = finder(first)
        if self.start is None:
            found = replace(found, mask=moving_pieces(found.mask, self.sample[start]))
        yield start, first, found
        for numbers in (range(start - 1, -1, -1), range(start + 1, len(self.items))):
            waiting: deque[tuple[int, Picture]] = deque()

            def frames() -> Iterator[Picture]:
                for entry in self._readable(numbers):  # noqa: B023
                    waiting.append(entry)  # noqa: B023
                    yield entry[1]

            answers = (
                self.follow(first, found.mask, frames(), map_=map_)
                if found.mask.any() and numbers
                else map(finder, frames())
            )
            for answer in answers:
                yield *waiting.popleft(), answer

    def _clearest(self, finder: Finder, map_: Map) -> int:
        """The sampled frame in which the object is surest, and of its usual size."""
        stills = [replace(picture, prior=None) for picture in self.sample.values()]
        found = list(map_(finder, stills))
        areas = np.array(
            [moving_pieces(f.mask, p).sum() for f, p in zip(found, self.sample.values())]
        )
        usual = np.median(areas[areas > 0]) if areas.any() else 1
        merits = np.minimum(areas / usual, 1) * [each.score for each in found]
        return list(self.sample)[int(merits.argmax())]

    def _readable(self, numbers: Iterable[int]) -> Iterator[tuple[int, Picture]]:
        for number in numbers:
            try:
                yield number, self.items[number].read()
            except ReadError as error:
                self._outcomes[number] = self.keep(self.items[number].source, error, "")

    def write_movies(self, folder: OutputFolder, outcomes: Sequence[Outcome], map_: Map) -> None:
        from coseg.reports.movies import CutoutMovie, OverlayMovie

        clip = self.clip
        movies = [
            kind(clip.shape, clip.times, clip.pixel_aspect) for kind in (OverlayMovie, CutoutMovie)
        ]
        done = [(n, o) for n, o in enumerate(outcomes) if not isinstance(o.mask, ReadError)]
        with ExitStack() as stack:
            for movie in movies:
                stack.enter_context(
                    movie.writing(stack.enter_context(folder.streaming(movie.name)))
                )
            pending: Iterable[None] = ()
            for number, outcome in self.progress.track(done, len(done), "Encoding"):
                frame = (number, outcome.source.read().rgb, outcome.read_mask())
                list(pending)
                pending = map_(lambda movie, frame=frame: movie.add(*frame), movies)  # type: ignore[misc]
            list(pending)
