"""`coseg.track`: follow objects through a clip, forwards and backwards."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import ReadError, missing_extra
from coseg.core.progress import Progress
from coseg.exports.options import ExportOptions
from coseg.reading.classes import NamedGuidance
from coseg.reading.clips import open_clip
from coseg.reading.guidance import Boxes, PerImage, Points
from coseg.reading.sources import ImageLike, PathLike, named_paths
from coseg.tasks.following import Tracked, follow
from coseg.tasks.model import Model, given_object
from coseg.tasks.recipe import Recipe
from coseg.tasks.result import Result
from coseg.tasks.run import Run


class Track(Result):
    """A result with one entry for each frame."""

    @property
    def times(self) -> list[float]:
        """Seconds from the first frame."""
        return [source.moment.time for source in self._sources if source.moment]

    @property
    def frames_of(self) -> dict[int, list[int]]:
        """For each object's number, the frames that it is in."""
        frames: dict[int, list[int]] = {}
        for number, found in enumerate(self._found):
            for instance in found.instances if found else ():
                frames.setdefault(instance.id, []).append(number)
        return dict(sorted(frames.items()))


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
    """Follow objects through a video file, a folder of frames, or a sequence of images.

    A video's frames are named by their numbers, from 0. Each box, click or value of a label image
    is an object, whose number is its instances' `id`. Guidance on another frame corrects the track
    both ways. With none, it follows the clip's main subject.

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
    recipe = Recipe("auto", quality, model, device)
    with closing(clip), run.started() as map_:
        steps = follow(run, recipe, map_, method=method, given=given, pick=pick)
        for _ in run.progress.track(
            _kept(run, steps), len(run.sources) - len(run.answers), "Tracking"
        ):
            pass
        for source, answer in list(run.answers.items()):
            if isinstance(answer, ReadError):
                run.keep(source, answer, None, "")
        run.finish(map_, clip.damage)
    return Track(run)


def _kept(run: Run, steps: Iterable[Tracked]) -> Iterator[None]:
    """Keep each answer. Gives something for each frame that is new, and not merely corrected."""
    for step in steps:
        is_new = step[0] not in run.answers
        run.keep(*step)
        if is_new:
            yield None
