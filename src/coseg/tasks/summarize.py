"""`coseg.summarize`: key frames across shots, with what they share cut out (figure 7)."""

from collections.abc import Container, Iterable
from contextlib import closing

from coseg.core import choices
from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError, UsageError
from coseg.core.progress import Progress
from coseg.networks.hub import DINOV2
from coseg.reading.classes import NamedGuidance
from coseg.reading.clips import Clip, open_clip
from coseg.reading.guidance import Boxes, PerImage, Points
from coseg.reading.sources import ImageLike, Moment, PathLike, Source
from coseg.reports.poster import poster_of
from coseg.tasks.learning import learn_from_sample
from coseg.tasks.recipe import Recipe
from coseg.tasks.result import Result
from coseg.tasks.run import Run
from coseg.tracking.shots import Glance, find_shots, key_frames, with_given
from coseg.tracking.subject import SharedOrOwn, is_picked

MOST_KEY_FRAMES = 64
_GLANCE_PIXELS = 80_000


class Summary(Result):
    """A result for the key frames."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        moments = [source.moment for source in run.sources if source.moment]
        self.frames = [moment.frame or 0 for moment in moments]
        """The key frames' numbers, from 0."""
        self.shots = [moment.shot or 0 for moment in moments]
        """The shot that each lies in, from 0."""
        pairs = [(source, found) for source, found in zip(self._sources, self._found) if found]
        self.picture: Rgb = poster_of(pairs) if run.poster is None else run.poster
        """The summary itself."""


def summarize(
    video: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    count: int = 8,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
    pick: int | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Choose `count` key frames, cut out what they have in common, and lay it out as one picture.

    Frames with guidance are key frames, and say what to cut out. With none, a key frame that lacks
    the common object shows its own subject. The other arguments are those of `track`.
    """
    if not 2 <= count <= MOST_KEY_FRAMES:
        raise UsageError(f"`count=` must be from 2 to {MOST_KEY_FRAMES}; got {count}.")
    recipe = Recipe("auto", quality, model, device, network=DINOV2.identity)
    guidance = NamedGuidance(examples, strokes, box, point)
    clip = open_clip(video, guidance.skipped)
    guidance.sort(clip.sources)
    label = guidance.attach_as_one("a summary", Progress(progress).warn)
    run = Run(
        "summarize",
        clip,
        output,
        other_inputs=guidance.skipped,
        overwrite=overwrite,
        progress=progress,
    )
    run.suggest_label(label)
    if len(run.guided) > MOST_KEY_FRAMES:
        raise UsageError(
            f"{len(run.guided)} frames have guidance, and each would be a key frame. "
            f"A summary has up to {MOST_KEY_FRAMES}."
        )
    method = recipe.object_method(run.progress)
    with closing(clip), run.started() as map_:
        run.sources, failures = _key_frames(clip, count, run.guided)
        lesson = learn_from_sample(run, method, map_, pick)
        is_asked = bool(run.guided) or is_picked(lesson.learned)
        run.begin(lesson, recipe, {**method.settings, "subjects": not is_asked}, only=run.sources)
        run.cut_each(method if is_asked else SharedOrOwn(method), map_)
        run.finish(map_, clip.damage | failures)
        return Summary(run)


def _key_frames(
    clip: Clip, count: int, guided: Container[Source]
) -> tuple[list[Source], dict[str, str]]:
    """The key frames, and the frames that cannot be read with their reasons."""
    failures, glances = {}, {}
    for number, source in enumerate(clip.sources):
        try:
            glances[number] = Glance.at(source.read_pixels(_GLANCE_PIXELS).rgb)
        except ReadError as error:
            failures[source.name] = str(error)
    if len(glances) < 2:
        raise UsageError("A summary needs at least two frames.")
    numbers, shots = list(glances), find_shots([*glances.values()])
    chosen = []
    given = [place for place, number in enumerate(numbers) if clip.sources[number] in guided]
    for place in with_given(key_frames([*glances.values()], shots, count), given, shots):
        number, shot = numbers[place], next(n for n, shot in enumerate(shots) if place in shot)
        chosen.append(clip.sources[number])
        chosen[-1].moment = Moment(round(clip.times[number], 6), number, shot)
    return chosen, failures
