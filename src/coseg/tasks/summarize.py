"""`coseg.summarize`: key frames across shots, with what they share cut out (figure 7)."""

from collections.abc import Iterable
from contextlib import closing

from coseg.core import choices
from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError, UsageError
from coseg.networks.hub import DINOV2
from coseg.reading.clips import Clip, open_clip
from coseg.reading.sources import ImageLike, Moment, PathLike, Source
from coseg.reports.poster import poster_of
from coseg.tasks.learning import learn_from_sample
from coseg.tasks.recipe import Recipe
from coseg.tasks.result import Result
from coseg.tasks.run import Run
from coseg.tracking.shots import Glance, find_shots, key_frames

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
    pick: int | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Choose `count` key frames, cut out what they have in common, and lay it out as one picture.

    The other arguments are those of `track`.
    """
    if not 2 <= count <= MOST_KEY_FRAMES:
        raise UsageError(f"`count=` must be from 2 to {MOST_KEY_FRAMES}; got {count}.")
    clip, recipe = open_clip(video), Recipe("auto", quality, model, device, network=DINOV2.identity)
    run = Run("summarize", clip, output, overwrite=overwrite, progress=progress)
    method = recipe.build(run.progress)
    with closing(clip), run.started() as map_:
        run.sources, failures = _key_frames(clip, count)
        lesson = learn_from_sample(run, method, map_, pick)
        run.begin(lesson, recipe, method.settings, only=run.sources)
        run.cut_each(method, map_)
        run.finish(map_, clip.damage | failures)
        return Summary(run)


def _key_frames(clip: Clip, count: int) -> tuple[list[Source], dict[str, str]]:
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
    for place in key_frames([*glances.values()], shots, count):
        number, shot = numbers[place], next(n for n, shot in enumerate(shots) if place in shot)
        chosen.append(clip.sources[number])
        chosen[-1].moment = Moment(round(clip.times[number], 6), number, shot)
    return chosen, failures
