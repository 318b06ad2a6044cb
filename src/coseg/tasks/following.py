"""A clip's masks within a run: which of them are up to date, and tracking the others."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

from coseg.core.choices import Quality
from coseg.core.errors import ReadError
from coseg.core.files import code_digest, digest
from coseg.core.method import NO_REST
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map, map_ahead
from coseg.networks.hub import DINOV2
from coseg.networks.loading import load_sam_memory
from coseg.objects.method import ObjectMethod
from coseg.outlines.fused import SamOutliner
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.tracker import TrimapTracker
from coseg.reading.guidance import guidance_of
from coseg.reading.sources import Source
from coseg.tasks.learning import applied, learn_from
from coseg.tasks.recipe import Recipe, colour_outliner
from coseg.tasks.run import Run
from coseg.tracking.footage import Footage, Step
from coseg.tracking.hints import Hints
from coseg.tracking.looks import Camera
from coseg.tracking.matchers import Matcher, PatchMatcher, SamMatcher
from coseg.tracking.settings import TRACK_QUALITIES
from coseg.tracking.subject import Subject, is_picked, moving_sample
from coseg.tracking.tracker import Tracker
from coseg.tracking.trimap import PaperTracker
from coseg.workspace.masks import MaskFiles
from coseg.workspace.object_file import ObjectFile

Tracked = tuple[Source, Segmentation, MaskFiles | None, str]
"""The arguments of `Run.keep`."""


def follow(
    run: Run,
    recipe: Recipe,
    map_: Map,
    *,
    method: str = "auto",
    given: ObjectFile | None = None,
    pick: int | None = None,
) -> Iterator[Tracked]:
    """Adopt the clip's object, recall the masks that are up to date, and track the rest lazily.

    A frame comes again if a later guided frame corrects it. The caller may stop at any point, and
    a later call goes on from what it has kept.
    """
    sources = run.sources
    footage = Footage(len(sources), partial(_read, run), _guided(sources))
    start = footage.origin
    # The paper starts from a finished mask. Only making one needs the network.
    has_mask = start is not None and guidance_of(sources[start]).example and not given
    recipe = replace(
        recipe,
        method="histogram" if method == "histogram" and has_mask else "auto",
        network=given.learned.backbone if given else DINOV2.identity,
    )
    tracker, constants = _tracker(method, recipe, run.progress, map_)
    finder = recipe.build(run.progress)
    if isinstance(tracker, Tracker) and isinstance(finder, ObjectMethod):
        finder.outliner = tracker.hints.objects.outliner

    @cache
    def sample() -> dict[int, Picture]:
        return moving_sample(footage) if start is None else {start: sources[start].read().overview}

    keys = list(map_(lambda source: source.key, sources))
    if given:
        lesson = applied(given, finder, pick)
    else:
        taught = keys if start is None else keys[start]
        lesson = learn_from(
            lambda: ([*sample().values()], NO_REST), taught, run, finder, map_, pick
        )
    settings = {**finder.settings, "method": method, "tracking": constants}
    run.begin(lesson, recipe, settings)

    is_seeded = start is None or method == "histogram"
    frames = [source.key and source.digest for source in sources]
    stored = _Stored(run, run.key(frames) if is_seeded else digest(code_digest(), settings, frames))
    if is_seeded:
        learned: Any = run.model.file.learned
        if start is not None:
            seed = start, finder.predict(learned, sources[start].read())
        else:
            subject = Subject(
                cast(ObjectMethod, finder), learned, bool(given) or is_picked(learned)
            )
            seed = stored.seed(footage) or subject.clearest(footage, sample(), map_)
        footage = replace(footage, seed=seed)
    elif isinstance(tracker, Tracker):
        footage = tracker.started(footage)
    answers = stored.resume(footage)
    run.answers |= {sources[number]: found for number, found in answers.items()}

    def encoded(step: Step) -> Tracked:
        files = MaskFiles.of(step.picture, step.found) if run.workspace else None
        return sources[step.number], step.found, files, stored.key(step)

    return map_ahead(map_, encoded, tracker.track(footage, answers, stored.spare))


class _Stored:
    """The masks in the output folder. A key has a part for its stage and one for its basis."""

    def __init__(self, run: Run, root: str) -> None:
        self._run, self._root = run, root
        entries = run.workspace.masks.entries() if run.workspace else {}
        self._keys = [entries.get(source.name, {}).get("key") or "" for source in run.sources]

    def key(self, step: Step) -> str:
        return f"{self._stages[step.stage]} {digest(self._root, step.basis)}"

    def seed(self, footage: Footage) -> tuple[int, Segmentation] | None:
        """The frame that an earlier run started from, which takes seconds to choose."""
        untracked = (n for n, key in enumerate(self._keys) if key.endswith(digest(self._root, "")))
        for number in untracked:
            is_first = self._keys[number].startswith(self._after(self._root, number))
            if is_first and (found := self._recall(number)):
                return number, found
        return None

    def resume(self, footage: Footage) -> dict[int, Segmentation]:
        self._stages = [*accumulate(footage.stops, self._after, initial=self._root)][1:]
        places = {key: stage for stage, key in enumerate(self._stages)}
        stages = {n: places.get(key.partition(" ")[0]) for n, key in enumerate(self._keys)}
        found = {n: self._recall(n) for n, stage in stages.items() if stage is not None}
        whole = {n: stages[n] or 0 for n in found if found[n]}
        return {n: answer for n in footage.resumable(whole) if (answer := found[n])}

    def spare(self, number: int, basis: str) -> Segmentation | None:
        is_alike = self._keys[number].endswith(digest(self._root, basis))
        return self._recall(number) if is_alike else None

    def _after(self, earlier: str, stop: int) -> str:
        return digest(earlier, stop, self._run.sources[stop].key)

    def _recall(self, number: int) -> Segmentation | None:
        return self._run.recall(self._run.sources[number], self._keys[number])


def _tracker(
    method: str, recipe: Recipe, progress: Progress, map_: Map
) -> tuple[Tracker | PaperTracker, dict[str, Any]]:
    if method == "histogram":
        return PaperTracker(TrimapTracker(HistogramSettings())), asdict(HistogramSettings())
    # Guided frames are few, and all else rests on them, so even `fast` outlines them with SAM.
    quality: Quality = "balanced" if recipe.quality == "fast" else recipe.quality
    objects = replace(recipe, quality=quality).object_method(progress)
    settings, outliner = TRACK_QUALITIES[recipe.quality], objects.outliner
    # No other frame is seen twice, and a long clip would flush the cache.
    backbone = objects.backbone.remembering(None)
    matcher: Matcher = PatchMatcher(backbone, colour_outliner(colour_cap=settings.colour_cap))
    if isinstance(outliner, SamOutliner):
        folder = None if recipe.model is None else Path(recipe.model)
        memory = load_sam_memory(folder, recipe.device, progress)
        matcher = SamMatcher(outliner.sam.remembering(None), memory)
    tracker = Tracker(Camera(matcher, settings), backbone, Hints(objects, settings), map_)
    return tracker, {**asdict(settings), "outline": outliner.settings}


def _guided(sources: Iterable[Source]) -> list[int]:
    return [number for number, source in enumerate(sources) if source.is_guided]


def _read(run: Run, number: int) -> Picture | None:
    try:
        return run.sources[number].read()
    except ReadError as error:
        run.answers[run.sources[number]] = error.with_traceback(None)
        return None
