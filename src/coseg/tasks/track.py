"""`coseg.track`: follow an object through a clip, forwards and backwards."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import ReadError, missing_extra
from coseg.core.method import NO_REST, Method
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.workers import Map
from coseg.exports.options import ExportOptions
from coseg.networks.hub import DINOV2
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.tracker import TrimapTracker
from coseg.reading.classes import NamedGuidance
from coseg.reading.clips import open_clip
from coseg.reading.guidance import Boxes, PerImage, Points, guidance_of
from coseg.reading.sources import ImageLike, PathLike, named_paths
from coseg.tasks.learning import applied, learn_from
from coseg.tasks.model import Model, given_object
from coseg.tasks.recipe import Recipe, colour_outliner
from coseg.tasks.result import Result
from coseg.tasks.run import Run
from coseg.tracking.clip import Follow, follow_clip, moving_sample
from coseg.tracking.settings import TrackSettings
from coseg.tracking.tracker import Tracker
from coseg.workspace.masks import MaskFiles


class Track(Result):
    """A result with one entry for each frame."""

    @property
    def times(self) -> list[float]:
        """Seconds from the first frame."""
        return [source.moment.time for source in self._sources if source.moment]


def track(
    video: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
    object: PathLike | Model | None = None,
    pick: int | None = None,
    method: choices.SegmentMethod = "auto",
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    export: str | Sequence[str] = (),
    export_options: ExportOptions | None = None,
    overwrite: bool = False,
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
    guidance = NamedGuidance(examples, strokes, box, point)
    named = [*guidance.skipped, *named_paths(object)]
    clip = open_clip(video, named)
    guidance.sort(clip.sources)
    label = guidance.attach_as_one("the tracker", Progress(progress).warn)
    run = Run(
        "track",
        clip,
        output,
        other_inputs=named,
        export=export,
        export_options=export_options,
        overwrite=overwrite,
        progress=progress,
    )
    run.suggest_label(label)
    given = given_object(object, {"auto": "auto"}, None)
    with closing(clip), run.started() as map_:
        start = _first_pointing(run)
        # The paper starts from a finished mask. Only making one needs the network.
        has_mask = start is not None and guidance_of(run.sources[start]).example and not given
        recipe = Recipe(
            "histogram" if method == "histogram" and has_mask else "auto", quality, model, device
        )
        # The tracker is tuned to the small network, and its time is mostly the network's.
        recipe = replace(recipe, network=given.learned.backbone if given else DINOV2.identity)
        finder = recipe.build(run.progress)
        follow, constants = _tracker(method, recipe, run, map_)

        @cache
        def sample() -> dict[int, Picture]:
            if start is None:
                return moving_sample(partial(_readable, run), len(run.sources))
            return {start: run.sources[start].read().overview}

        keys = list(map_(lambda source: source.key, run.sources))
        if given:
            lesson = applied(given, finder, pick)
        else:
            lesson = learn_from(
                lambda: ([*sample().values()], NO_REST), keys, run, finder, map_, pick
            )
        run.begin(lesson, recipe, {**finder.settings, "method": method, "tracking": constants})
        key = run.key(keys)
        run.answers |= {s: found for s in run.sources if (found := run.recall(s, key))}
        if len(run.answers) < len(run.sources):
            _follow(run, finder, sample(), follow, key, map_)
        run.finish(map_, clip.damage)
    return Track(run)


def _first_pointing(run: Run) -> int | None:
    """The first frame whose guidance points at the object."""
    guided = ((n, source) for n, source in enumerate(run.sources) if source.is_guided)
    return next((n for n, s in guided if guidance_of(s).read(s.shape).points_at_object), None)


def _tracker(method: str, recipe: Recipe, run: Run, map_: Map) -> tuple[Follow, dict[str, Any]]:
    """The function that follows the object from one frame, and its constants."""
    if method == "histogram":
        return TrimapTracker(HistogramSettings()).follow, asdict(HistogramSettings())
    objects, tracking = recipe.object_method(run.progress), TrackSettings()
    # No frame is seen twice, and a long clip would flush the cache.
    backbone = objects.backbone.remembering(None)
    outliner = colour_outliner(colour_cap=tracking.colour_cap)
    tracker = partial(Tracker, backbone, outliner, objects.constants, tracking, map_)
    return lambda *start: tracker().follow(*start), asdict(tracking)


def _follow(
    run: Run, finder: Method[Any], sample: dict[int, Picture], follow: Follow, key: str, map_: Map
) -> None:
    predict, count = partial(finder.predict, run.model.file.learned), len(run.sources)
    steps = follow_clip(partial(_readable, run), count, sample, predict, follow, map_)
    for number, frame, found in run.progress.track(steps, count, "Tracking"):
        files = MaskFiles.of(frame, found) if run.workspace else None
        run.keep(run.sources[number], found, files, key)
    for source, answer in list(run.answers.items()):
        if isinstance(answer, ReadError):
            run.keep(source, answer, None, key)


def _readable(run: Run, numbers: Iterable[int]) -> Iterator[tuple[int, Picture]]:
    for number in numbers:
        try:
            yield number, run.sources[number].read()
        except ReadError as error:
            run.answers[run.sources[number]] = error.with_traceback(None)
