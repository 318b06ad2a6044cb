"""One sitting with a group: actions go to the journal, then to their picture, then to the rest."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core import choices
from coseg.core.errors import CosegError, UsageError
from coseg.core.guidance import Found, Picture
from coseg.core.progress import Progress
from coseg.core.workers import parallel_map
from coseg.editor.follower import Follower
from coseg.editor.gallery import Gallery
from coseg.exports.options import ExportOptions
from coseg.objects.live import LiveCut, Sketch
from coseg.reading.guidance import Boxes, Guided, PerImage
from coseg.reading.sources import ImageLike, PathLike, Source
from coseg.tasks.configure import deep_method
from coseg.tasks.cutting import Cut
from coseg.tasks.job import Job
from coseg.workspace.journal import Action, Journal, Marks, checked
from coseg.workspace.marked import Marked, pixels_of
from coseg.workspace.object_file import StoredObject, read_object
from coseg.workspace.record import OBJECT


class Conflict(CosegError):
    """The page acted on something that has changed since it looked."""


@dataclass(frozen=True)
class Reply:
    revision: int
    index: int | None = None
    """The picture that the action changed."""
    version: int = 0
    sketch: Sketch | None = None


@dataclass(frozen=True)
class _Open:
    index: int
    picture: Picture
    """At full size, without the editor's marks."""
    pixels: str
    live: LiveCut


class _EditJob(Job):
    """Learns many times from the same pictures, so it decodes each only once."""

    @cached_property
    def _small(self) -> Callable[[Source], Picture]:
        return lru_cache(maxsize=160)(lambda source: source.read().shrunk())

    def overview(self, item: Guided) -> Picture:
        small = self._small(item.source)
        if not item.has_guidance:
            return small
        guidance = replace(item.guidance().resized(small.shape), opaque=small.guidance.opaque)
        return Picture(small.rgb, guidance)


class Session:
    def __init__(
        self,
        images: ImageLike | Iterable[ImageLike],
        output: PathLike,
        *,
        examples: PerImage | None = None,
        strokes: PerImage | None = None,
        box: Boxes | None = None,
        quality: choices.Quality = "balanced",
        model: PathLike | None = None,
        device: str = "cpu",
        progress: bool = False,
    ) -> None:
        self.output = Path(output)
        self.job = job = _EditJob(
            images, output, examples=examples, strokes=strokes, boxes=box, progress=progress
        )
        job.plan_exports((), None)
        assert job.record
        self._folder = job.record.folder
        self._method = deep_method(quality, model, device, job.progress)
        self.gallery = Gallery(job)
        self.follower = Follower(job, self._method, self.gallery, self._refresh_open)
        self._acting = threading.RLock()
        self._open: _Open | None = None
        self._saver = ThreadPoolExecutor(1)
        self._saving: Future[None] = self._saver.submit(lambda: None)

    @property
    def _marked(self) -> Marked:
        assert self.job.marked
        return self.job.marked

    @property
    def _journal(self) -> Journal:
        return self._marked.journal

    @contextmanager
    def running(self) -> Iterator["Session"]:
        with self._folder.writing(), self._saver:
            self.job.load_marks()  # Nobody else can add to them now.
            self._adopt_pick()
            self.follower.start()
            self.job.progress = Progress(False)
            try:
                yield self
            finally:
                self._saver.shutdown()
                self.follower.stop()
                self.follower.write_report()

    def state(self, since: int = 0) -> dict[str, Any]:
        """The group as a whole, and the pictures that changed after the tick `since`."""
        failure = self._saving.exception() if self._saving.done() else None
        is_busy = self.follower.is_busy or not self._saving.done()
        with self.gallery.lock:
            return {
                "tick": self.gallery.tick,
                "revision": self._journal.revision,
                "pictures": self.gallery.since(since),
                "waiting": max(self.follower.waiting, 1) if is_busy else 0,
                "objects": self.follower.stored.header["things"],
                "canUndo": bool(self._journal.done),
                "canRedo": bool(self._journal.undone),
                "error": self.follower.error or (failure and str(failure)),
            }

    def open(self, index: int) -> Picture:
        """Get a picture ready for strokes."""
        with self._acting:
            self.gallery.shown = index
            self.gallery.touch(index, changed=False)
            return self._opened(index).picture

    def act(self, request: Mapping[str, Any]) -> Reply:
        """Do and save an action."""
        action = checked(request, stored=False)
        with self._acting:
            if request.get("revision") != self._journal.revision:
                raise Conflict(
                    "Another tab made a change first. This one has caught up; try again."
                )
            subject = self._completed(action, request)
            self._journal.record(action)
            owner = self._marked.owner(subject)
            index = next((i for i, item in enumerate(self.job.items) if item.source is owner), None)
            reply = Reply(self._journal.revision) if index is None else self._recut(index)
            self.follower.wake()
            return reply

    def mask(self, index: int) -> tuple[bytes | None, int]:
        """The full-size mask as a PNG, and its version."""
        self._saving.exception()
        return self.gallery.png(index)

    def export(self, names: Sequence[str], options: ExportOptions) -> dict[str, str]:
        """Export the masks as they are now. Returns the pictures that failed, and why."""
        with self._acting, self.follower.held, parallel_map() as map_:
            self._saving.result()
            outcomes = self.gallery.outcomes()
            if len(outcomes) < len(self.job.items):
                raise Conflict("Some pictures have no mask yet. Try again in a moment.")
            self.job.plan_exports(names, options)
            failures = self.job.write_exports(outcomes, map_)
            self.follower.write_report()
            return failures

    def wait(self) -> None:
        """Until every mask is up to date."""
        self._saving.result()
        self.follower.wait()

    def index(self, value: object) -> int:
        if type(value) is not int or not 0 <= value < len(self.job.items):
            raise UsageError("There is no such picture.")
        return value

    def _completed(self, action: Action, request: Mapping[str, Any]) -> Action:
        """Add what the journal needs to an action. Returns the action that takes effect."""
        kind = action["kind"]
        if kind in ("undo", "redo"):
            if not (stack := self._journal.done if kind == "undo" else self._journal.undone):
                raise UsageError(f"There is nothing to {kind}.")
            return stack[-1]
        if kind == "pick":
            number = request.get("number")
            if self.follower.is_busy:
                raise Conflict("The choice of objects is changing. Try again in a moment.")
            if type(number) is not int or not 1 <= number <= self.follower.stored.header["things"]:
                raise UsageError("There is no such object.")
            action |= _pick(self.follower.stored, number)
            return action
        opened = self._opened(self.index(request.get("id")))
        source = self.job.items[opened.index].source
        action |= {"image": source.name, "sha256": source.digest, "pixels": opened.pixels}
        if kind == "box" and (
            action["box"][2] > source.shape[1] or action["box"][3] > source.shape[0]
        ):
            raise UsageError("The box reaches beyond the picture.")
        if kind == "accept":
            self._saving.result()
            png, version = self.gallery.png(opened.index)
            if png is None or request.get("seen", version) != version:
                raise Conflict("This mask has just changed. Look at it again.")
            action["mask"] = self._journal.keep_mask(png)
        return action

    def _recut(self, index: int) -> Reply:
        item = self._marked.attach([self.job.items[index]])[0]
        version = self.gallery.mark(index, item)
        opened = self._opened(index)
        sketch = None if item.marks.is_settled else opened.live.cut(item.marks.drawn_on)
        self._saving = self._saver.submit(self._save, item, opened, sketch)
        return Reply(self._journal.revision, index, version, sketch)

    def _save(self, item: Guided, opened: _Open, sketch: Sketch | None) -> None:
        if self.job.items[opened.index] is not item:
            return
        picture = opened.picture
        guidance = replace(item.guidance(), opaque=picture.guidance.opaque)
        if sketch:
            found = sketch.lifted(picture.rgb, guidance)
        else:
            found = Found(guidance.enforce(np.zeros(picture.shape, bool), True, False), 1.0)
        cut = Cut.of(picture, found, preview=True)
        self.gallery.keep_sketch(opened.index, item, cut)

    def _opened(self, index: int) -> _Open:
        if self._open is None or self._open.index != index:
            picture = replace(self.job.items[index], marks=Marks(), accepted=None).read()
            self._open = _Open(index, picture, pixels_of(picture), self._live(picture))
        return self._open

    def _live(self, picture: Picture) -> LiveCut:
        method = self._method
        thing = method.thing(self.follower.stored.arrays, 1)
        return LiveCut(thing, picture, method.view(picture), method.backbone, method.constants)

    def _refresh_open(self) -> None:
        """The next stroke starts from what the group has just taught."""
        if opened := self._open:
            live = self._live(opened.picture)
            with self._acting:
                if self._open is opened:
                    self._open = replace(opened, live=live)

    def _adopt_pick(self) -> None:
        """A runner-up that `coseg segment --pick` chose stays the object."""
        if self._journal.revision == 0 and self._folder.facts(OBJECT):
            stored = read_object(self.output / OBJECT)
            if stored.header["method"] == "auto" and stored.header["pick"] > 1:
                self._journal.record(_pick(stored, stored.header["pick"]))


def _pick(stored: StoredObject, number: int) -> Action:
    """Numbers shift as the group is learned again, so the object itself is noted."""
    weights, bias = (stored.arrays[name][number - 1].tolist() for name in ("weights", "biases"))
    return {"kind": "pick", "model": stored.header["model"], "weights": weights, "bias": bias}
