"""One sitting with a group: actions go to the journal, then to their picture, then to the rest."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from coseg.core import choices
from coseg.core.errors import CosegError, UsageError
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.segmentation import Segmentation
from coseg.core.workers import parallel_map
from coseg.editor.follower import Follower
from coseg.editor.gallery import Gallery
from coseg.exports.options import ExportOptions
from coseg.objects.looks import Looks
from coseg.objects.model import SharedObjects
from coseg.outlines.finish import Outline, finish
from coseg.reading.classes import NamedGuidance
from coseg.reading.guidance import Boxes, PerImage, Points
from coseg.reading.masks import encode_mask
from coseg.reading.sources import ImageLike, PathLike, Source, collect
from coseg.tasks.learning import keeping_picks
from coseg.tasks.recipe import Recipe
from coseg.tasks.run import Run
from coseg.workspace.actions import Frame, parse_action
from coseg.workspace.masks import MaskFiles
from coseg.workspace.objects import hold_pick, landmark
from coseg.workspace.retouch import identify

_DRAWN = {
    "stroke": ("label", "radius", "points"),
    "box": ("box",),
    "accept": (),
    "absent": (),
    "clear": (),
}
"""The actions on a picture, and the fields that the page supplies for each."""


class Conflict(CosegError):
    """The page acted on something that has changed since it looked."""


@dataclass(frozen=True)
class Reply:
    revision: int
    index: int | None = None
    """The picture that the action changed."""
    version: int = 0
    outline: Outline | None = None
    """The mask at working size. The saved one is this very outline, lifted to full size."""


@dataclass(frozen=True)
class _Open:
    index: int
    picture: Picture
    """At full size, without guidance."""
    looks: Looks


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
        collection = collect(images, skip=guidance.skipped)
        guidance.sort(collection.sources)
        label = guidance.attach_as_one("the editor", Progress(progress).warn)
        self.run = run = Run(
            "segment",
            collection,
            output,
            other_inputs=guidance.skipped,
            export=None,
            overwrite=overwrite,
            progress=progress,
        )
        assert run.workspace
        run.refuse_classes("the editor")
        run.suggest_label(label)
        self._workspace, self.sources = run.workspace, run.sources
        recipe = keeping_picks(Recipe("auto", quality, model, device), run)
        self._method = recipe.object_method(run.progress)
        self.gallery = Gallery(run)
        self.follower = Follower(run, recipe, self._method, self.gallery, self._take_retouches)
        self._acting = threading.RLock()
        self._open: _Open | None = None
        self._saver = ThreadPoolExecutor(1)
        self._saving: Future[None] = self._saver.submit(lambda: None)

    @contextmanager
    def running(self) -> Iterator["Session"]:
        with self.run.started(), self._saver:
            self._journal = self._workspace.journal
            self.follower.start()
            self.run.progress = Progress(False)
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
                "objects": self.run.model.objects,
                "chosen": self.run.model.chosen,
                "label": self._workspace.state.label,
                "exports": self._workspace.state.exports,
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
        with self._acting:
            if request.get("revision") != self._journal.revision:
                raise Conflict(
                    "Another tab made a change first. This one has caught up; try again."
                )
            source = self._record(request)
            is_shown = source in self.sources
            reply = self._recut(self.sources.index(source)) if source and is_shown else None
            self.follower.wake()
            return reply or Reply(self._journal.revision)

    def found(self, index: int) -> tuple[Segmentation | None, int]:
        """The picture's segmentation at full size, and its version."""
        self._saving.exception()
        return self.gallery.found(index)

    def export(self, names: Sequence[str], options: ExportOptions) -> dict[str, str]:
        """Export the masks as they are now. Returns the files that failed, and why."""
        with self._acting:
            if self._take_retouches():
                self.follower.wake()
            self._saving.result()
            if not self.gallery.is_complete:
                raise Conflict("Some pictures have no mask yet. Try again in a moment.")
            with self.follower.held, parallel_map() as map_:
                self.run.plan_exports(names, options)
                self.run.finish(map_)
                return self.run.failures

    def wait(self) -> None:
        """Until every mask is up to date."""
        self._saving.result()
        self.follower.wait()

    def index(self, value: object) -> int:
        if type(value) is not int or not 0 <= value < len(self.sources):
            raise UsageError("There is no such picture.")
        return value

    def _record(self, request: Mapping[str, Any]) -> Source | None:
        """Put an action in the journal. Returns the picture that it changes, if any."""
        kind, journal = str(request.get("kind")), self._journal
        if kind in ("undo", "redo"):
            if not (stack := journal.done if kind == "undo" else journal.undone):
                raise UsageError(f"There is nothing to {kind}.")
            owner = self._workspace.owners.of_action(stack[-1])
            journal.record(kind=kind)
            return owner
        if kind == "pick":
            if self.follower.is_busy:
                raise Conflict("The choice of objects is changing. Try again in a moment.")
            if (
                type(number := request.get("number")) is not int
                or number not in self.run.model.objects
            ):
                raise UsageError("There is no such object.")
            hold_pick(self._workspace, landmark(self.run.model.file.learned, number))
            return None
        if kind not in _DRAWN:
            raise UsageError("There is no such action.")
        opened = self._opened(self.index(request.get("id")))
        source = self.sources[opened.index]
        fields = {name: request.get(name) for name in ("kind", *_DRAWN[kind])}
        fields |= identify(source, opened.picture.pixel_digest)
        if kind == "accept":
            self._saving.result()
            found, version = self.gallery.found(opened.index)
            if found is None or request.get("seen", version) != version:
                raise Conflict("This mask has just changed. Look at it again.")
            fields["mask"] = journal.keep_mask(encode_mask(found.mask))
        action = parse_action(fields)
        if isinstance(action, Frame) and (
            action.box[2] > source.shape[1] or action.box[3] > source.shape[0]
        ):
            raise UsageError("The box reaches beyond the picture.")
        journal.record(**fields)
        return source

    def _take_retouches(self) -> bool:
        """Masks may be edited in another program while the editor runs."""
        with self._acting:
            with self.gallery.lock:
                changed = self._workspace.take_retouches()
            for source in changed:
                if source in self.sources:
                    self._recut(self.sources.index(source))
            return bool(changed)

    def _recut(self, index: int) -> Reply:
        with self.gallery.lock:
            self._workspace.owners.attach(self._journal, [self.sources[index]])
            version, source = self.gallery.mark(index), copy(self.sources[index])
        opened = self._opened(index)
        picture = source.guide(opened.picture)
        outline = self._method.outline(self._learned, picture, opened.looks)
        self._saving = self._saver.submit(self._save, index, source, picture, outline)
        return Reply(self._journal.revision, index, version, outline)

    def _save(self, index: int, source: Source, picture: Picture, outline: Outline) -> None:
        if self.sources[index].guidance is source.guidance:
            found = finish(picture, outline)
            self.gallery.keep_reply(index, source, found, MaskFiles.of(picture, found))

    def _opened(self, index: int) -> _Open:
        if self._open is None or self._open.index != index:
            picture = self.sources[index].read_pixels()
            self._open = _Open(index, picture, self._method.looks(picture))
            # The first cut runs the networks. It is paid for before the user strokes.
            self._method.outline(
                self._learned, self.sources[index].guide(picture), self._open.looks
            )
        return self._open

    @property
    def _learned(self) -> SharedObjects:
        return cast(SharedObjects, self.run.model.file.learned)
