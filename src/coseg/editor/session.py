"""One sitting with a group: actions go to the journal, then to their picture, then to the rest."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coseg.core import choices
from coseg.core.errors import ReadError, UsageError
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.segmentation import Segmentation
from coseg.core.workers import parallel_map
from coseg.editor import requests
from coseg.editor.classes import Classes
from coseg.editor.clip import ClipFollower, clip_in
from coseg.editor.easel import Easel, Reading
from coseg.editor.follower import Follower
from coseg.editor.gallery import Gallery
from coseg.editor.group import GroupFollower
from coseg.editor.recorder import Recorder
from coseg.editor.watch import Watch
from coseg.exports.options import ExportOptions
from coseg.reading.classes import NamedGuidance
from coseg.reading.clips import open_clip
from coseg.reading.guidance import Boxes, PerImage, Points
from coseg.reading.sources import ImageLike, PathLike, Source, collect
from coseg.reports.previews import class_colour, css_colour
from coseg.tasks.choosing import Plan, plan
from coseg.tasks.learning import keeping_picks
from coseg.tasks.recipe import Recipe
from coseg.tasks.run import Run

_LOOK_EVERY = 2.0  # Seconds between looks at the disk for files that have changed.
_UNTIL_LEARNED = "until the group has been learned again"


@dataclass(frozen=True)
class Reply:
    index: int | None = None
    """The picture that the action changed, if it was just one."""
    reading: Reading | None = None
    """The region at working size. The saved one is this very region, lifted to full size."""


class Session:
    def __init__(
        self,
        images: ImageLike | Iterable[ImageLike],
        output: PathLike,
        *,
        examples: PerImage | None = None,
        strokes: PerImage | None = None,
        box: Boxes | None = None,
        point: Points | None = None,
        quality: choices.Quality = "balanced",
        model: PathLike | None = None,
        device: str = "cpu",
        overwrite: bool = False,
        progress: bool = False,
    ) -> None:
        self.output, guidance = Path(output), NamedGuidance(examples, strokes, box, point)
        path = clip_in(images, self.output, overwrite)
        self.clip = open_clip(path, guidance.skipped) if path else None
        collection = self.clip or collect(images, skip=guidance.skipped)
        guidance.sort(collection.sources)
        label = guidance.attach_as_one("the tracker", Progress(progress).warn) if path else None
        self.run = run = Run(
            "track" if path else "segment",
            collection,
            output,
            other_inputs=guidance.skipped,
            export=None,
            overwrite=overwrite,
            progress=progress,
        )
        assert run.workspace
        run.suggest_label(label)
        self._workspace, self.sources = run.workspace, run.sources
        chosen = Plan("track") if path else plan(run, guidance, None, None, None)
        recipe = keeping_picks(Recipe("auto", quality, model, device), run)
        recipe = recipe.applying(chosen.given.learned) if chosen.given else recipe
        objects = recipe.object_method(run.progress)
        self.gallery, self.classes, self.easel = Gallery(run), Classes(run, chosen), Easel(objects)
        self.follower: Follower = (
            ClipFollower(run, self.gallery, recipe)
            if path
            else GroupFollower(run, self.gallery, self.classes, chosen, recipe, objects)
        )
        self._notices = list(self.follower.damage.values())
        self._next_look = 0.0
        self._acting, self._cutting = threading.RLock(), threading.Lock()
        self._saver = ThreadPoolExecutor(1)
        self._saving: Future[Any] = self._saver.submit(lambda: None)

    @contextmanager
    def running(self) -> Iterator[Session]:
        with closing(self.clip) if self.clip else nullcontext(), self.run.started(), self._saver:
            self.recorder = Recorder(self.run, self.gallery, self.classes, self.easel, self.found)
            self.classes.start()
            self._watch = Watch(self.run)
            self.follower.start()
            self.run.progress = Progress(False)
            self.run.plan_exports((), ExportOptions())  # From now on the folder holds the label.
            try:
                yield self
            finally:
                self._saver.shutdown()
                self.follower.stop()
                self.follower.close()

    def state(self, since: int = 0, tab: str = "") -> dict[str, Any]:
        """The group as a whole, and the pictures that changed after the tick `since`."""
        history, state = self.recorder.history, self._workspace.state
        history.greet(tab)
        if time.monotonic() > self._next_look and self._acting.acquire(blocking=False):
            try:
                self._take_changed_files()
            finally:
                self._next_look = time.monotonic() + _LOOK_EVERY
                self._acting.release()
        failure = self._saving.exception() if self._saving.done() else None
        is_busy = self.follower.is_busy or not self._saving.done()
        with self.gallery.lock:
            labels = self.classes.labels
            return {
                "tick": self.gallery.tick,
                "revision": self._workspace.journal.revision,
                "pictures": self.gallery.since(since),
                "waiting": max(self.follower.waiting, 1) if is_busy else 0,
                "hasChoice": not self.clip and len(self.run.model.objects) > 1,
                "classes": [
                    {
                        "name": name,
                        "label": label,
                        "colour": css_colour(class_colour(label, labels)),
                    }
                    for name, label in zip(self.classes.shown, labels)
                ],
                "isClip": bool(self.clip),
                "canAddClass": not self.classes.is_fixed,
                "exports": state.exports,
                "canUndo": bool(history.to_undo(tab)),
                "canRedo": bool(history.to_redo(tab)),
                "notices": self._notices,
                "error": self.follower.error or (failure and str(failure)),
            }

    def picture(self, index: int) -> Picture:
        return self.easel.picture(self.sources[self.recorder.index(index)])

    def found(self, index: int) -> tuple[Segmentation | None, str]:
        """The picture's segmentation at full size under its marks, and its version."""
        found = self.gallery.found(self.recorder.index(index))[0]
        is_outdated = found is not None and not self.classes.fitted(found)
        if is_outdated:
            self.follower.wait(for_masks=False)
        with self._cutting:
            if is_outdated or not self.gallery.obeys_marks(index):
                self._cut(index)
        return self.gallery.found(index)

    def look(self, values: Mapping[str, Any]) -> Reading | None:
        """Get a picture ready for gestures. For a click, give what it would take."""
        request = requests.parse_request(values)
        if not isinstance(request, requests.OnPicture):
            raise UsageError("That is not about a picture.")
        source, shown = self.recorder.shown(request)
        if isinstance(request, requests.Click):
            return self.easel.preview(source, request, shown)
        self.gallery.touch(request.id, changed=False)
        self.easel.prepare(source, request.view, shown)
        return None

    def act(self, values: Mapping[str, Any]) -> Reply:
        """Do and save an action. One that would change nothing leaves no trace."""
        request, journal = requests.parse_request(values), self._workspace.journal
        with self._acting:
            if isinstance(request, requests.OnPicture):
                self._take_changed_files([self.sources[self.recorder.index(request.id)]])
            if request.step in journal.ids:
                return Reply()
            revision = journal.revision
            with journal.step(request.step, request.tab):
                reading = self.recorder.record(request)
            if journal.revision == revision and not isinstance(request, requests.Rename):
                return Reply()
            changed = self._attach()
            index = changed[0] if len(changed) == 1 else None
            if index is not None:
                self._saving = self._saver.submit(self._save, index, request)
            self.follower.wake()
            return Reply(index, reading)

    def export(self, names: Sequence[str], options: ExportOptions) -> dict[str, str]:
        """Export the masks as they are now. Returns the files that failed, and why."""
        with self._acting:
            self._take_changed_files()
            answers = [a for a in list(self.run.answers.values()) if isinstance(a, Segmentation)]
            if not (self.gallery.is_complete and all(map(self.classes.fitted, answers))):
                self.wait()
            if not self.gallery.is_complete:
                raise UsageError(f"Some pictures have no mask. {self.follower.error or ''}")
            with self.follower.held, parallel_map() as map_:
                self.run.plan_exports(names, options)
                try:
                    self.run.finish(map_, self.follower.damage)
                finally:
                    self.run.plan_exports((), ExportOptions())
                return self.run.failures

    def wait(self) -> None:
        """Until every mask is up to date."""
        self._saving.exception()
        self.follower.wait()

    def _attach(self) -> list[int]:
        """Give the pictures their marks. Returns those whose marks have changed."""
        with self.gallery.lock:
            before = [source.guidance for source in self.sources]
            self._workspace.owners.attach(self._workspace.journal, self._workspace.pictures)
            changed = [n for n, old in enumerate(before) if self.sources[n].guidance is not old]
            for index in changed:
                self.gallery.touch(index, changed=False)
            return changed

    def _take_changed_files(self, only: Sequence[Source] | None = None) -> None:
        """Pictures and masks may be edited in another program while the editor runs."""
        with self.gallery.lock:
            changed = self._watch.changed(only)
            for source in changed:
                self._notices = [*self._notices, self._watch.refresh(source)]
                if source in self.sources:
                    self.gallery.forget(self.sources.index(source))
            if (only is None and self._workspace.take_retouches() and self._attach()) or changed:
                self.follower.wake()

    def _save(self, index: int, request: requests.Request) -> None:
        found = self.found(index)[0]
        if found and isinstance(request, requests.Gesture):
            self.easel.prepare(self.sources[index], request.view, found)

    def _cut(self, index: int) -> None:
        source = copy(self.sources[index])
        try:
            result = self.follower.answer(source, self.picture(index))
        except ReadError as error:
            result = error.with_traceback(None), None
        if result:
            self.gallery.keep(index, source, *result, _UNTIL_LEARNED)
