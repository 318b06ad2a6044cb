"""`coseg.summarize`: key frames across shots, with what they share cut out (figure 7)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from coseg.core import choices
from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError, UsageError
from coseg.core.guidance import Map
from coseg.reading.clips import open_clip
from coseg.reading.images import encode
from coseg.reading.sources import Collection, ImageLike, PathLike, Source
from coseg.reports.poster import Panel, lay_out
from coseg.tasks.configure import deep_method
from coseg.tasks.job import Job
from coseg.tasks.result import Outcome, Result
from coseg.tracking.shots import Glance, find_shots, key_frames
from coseg.workspace.ledger import OutputFolder
from coseg.workspace.record import SUMMARY

MOST_KEY_FRAMES = 64


class Summary(Result):
    """A result for the key frames."""

    picture: Rgb
    """The summary itself."""

    @property
    def frames(self) -> list[int]:
        """The key frames' numbers, from 0."""
        return [outcome.facts["frame"] for outcome in self._outcomes]

    @property
    def shots(self) -> list[int]:
        """The shot that each lies in, from 0."""
        return [outcome.facts["shot"] for outcome in self._outcomes]


def summarize(
    video: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike | None = None,
    count: int = 8,
    pick: int | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Summary:
    """Choose `count` key frames, cut out what they have in common, and lay it out as one picture.

    The other arguments are those of `track`.
    """
    if not 2 <= count <= MOST_KEY_FRAMES:
        raise UsageError(f"count must be from 2 to {MOST_KEY_FRAMES}; got {count}.")
    clip = open_clip(video)
    failures, glances = clip.damage, {}
    for number, source in enumerate(clip.sources):
        try:
            glances[number] = Glance.at(source.read().rgb)
        except ReadError as error:
            failures[source.name] = str(error)
    if len(glances) < 2:
        raise UsageError("A summary needs at least two frames.")
    numbers, shots = list(glances), find_shots([*glances.values()])
    facts: dict[Source, dict[str, float]] = {
        clip.sources[numbers[place]]: {
            "frame": numbers[place],
            "time": round(clip.times[numbers[place]], 6),
            "shot": next(index for index, shot in enumerate(shots) if place in shot),
        }
        for place in key_frames([*glances.values()], shots, count)
    }

    class SummaryJob(Job):
        def describe(self, outcome: Outcome) -> Outcome:
            return replace(outcome, facts=outcome.facts | facts[outcome.source])

    def write_poster(folder: OutputFolder, outcomes: Sequence[Outcome], map_: Map) -> None:
        folder.write(SUMMARY, encode(_poster(outcomes), ".png"))

    job = SummaryJob(Collection(list(facts), clip.root), output, progress=progress)
    job.failures = failures
    job.plan_exports((), None, own_files=[SUMMARY])
    method = deep_method(quality, model, device, job.progress)
    outcomes, stored, failures = job.run(method, None, pick, write_more=write_poster)
    summary = Summary(outcomes, stored, failures)
    summary.picture = _poster(outcomes)
    clip.close()
    return summary


def _poster(outcomes: Sequence[Outcome]) -> Rgb:
    return lay_out(
        [Panel.of(o.source.read().rgb, o.read_mask(), o.facts["time"]) for o in outcomes]
    )
