"""The steps that every run takes: gather the images, learn from a sample, apply to each."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path

from coseg.core.errors import ReadError, UnreadableWarning, UsageError
from coseg.core.files import digest
from coseg.core.guidance import Map, Picture
from coseg.core.method import Finder, Learned, Method
from coseg.core.progress import Progress
from coseg.core.workers import batch_map, parallel_map
from coseg.exports.options import ExportOptions
from coseg.objects.method import DeepMethod
from coseg.reading.guidance import Boxes, Guided, PerImage, attach_guidance
from coseg.reading.sources import Collection, ImageLike, PathLike, Source, collect
from coseg.tasks.cutting import Cut, Cutter
from coseg.tasks.export import Exports
from coseg.tasks.objects import picked, using_object
from coseg.tasks.result import Outcome
from coseg.tasks.sample import by_content, content_of, read_sample
from coseg.version import __version__
from coseg.workspace.journal import Journal
from coseg.workspace.ledger import OutputFolder
from coseg.workspace.marked import Marked
from coseg.workspace.object_file import StoredObject
from coseg.workspace.record import Record, mask_name


class Job:
    """Checks a call on creation, so that a wrong one is refused before anything is written."""

    def __init__(
        self,
        images: ImageLike | Iterable[ImageLike] | Collection,
        output: PathLike | None,
        *,
        examples: PerImage | None = None,
        strokes: PerImage | None = None,
        boxes: Boxes | None = None,
        other_inputs: Sequence[object] = (),
        progress: bool = False,
    ) -> None:
        named = named_paths(examples, strokes, *other_inputs)
        found = images if isinstance(images, Collection) else collect(images, skip=named)
        sources, root = found.sources, found.root
        named += [root] if root else []
        self.failures: dict[str, str] = {}
        """Inputs that are at fault though no image of the run stands for them, and why."""
        self.items = attach_guidance(sources, examples, strokes, boxes)
        self.progress = Progress(progress)
        self.record = None
        self._batch_map: Map = map
        self._exports: Exports | None = None
        if output is not None:
            layers = [layer.content for item in self.items for layer in (item.source, *item.layers)]
            inputs = named + [path for path in layers if isinstance(path, Path)]
            self.record = Record(Path(output), sources, root, inputs)
        self.marked: Marked | None = None
        self.load_marks()

    def plan_exports(
        self,
        names: str | Sequence[str],
        options: ExportOptions | None,
        own_files: Iterable[str] = (),
    ) -> None:
        """`own_files` are those that the command writes beside masks and the report."""
        if options not in (None, ExportOptions()) and not names:
            raise UsageError("Options for exports need a format, such as --export cutout.")
        if self.record:
            self.record.folder.check(own_files)
            sources = [item.source for item in self.items]
            self._exports = Exports(self.record.folder, sources, names, options, refresh=True)
        elif names:
            raise UsageError("Exports need a folder to go to. Pass output=...")

    def run(
        self,
        method: Method,
        given: StoredObject | None,
        pick: int | None = None,
        *,
        scheduler: str | Executor | None = None,
        captions: Sequence[str] = (),
        write_more: Callable[[OutputFolder, Sequence[Outcome], Map], None] | None = None,
    ) -> tuple[list[Outcome], StoredObject, dict[str, str]]:
        """Each image's outcome, the object, and the images that failed with their reasons."""
        self.prefer(method)
        with parallel_map() as map_, batch_map(scheduler, map_) as self._batch_map:
            learned, key = (Learned(given), None) if given else self.learn(method, map_)
            with using_object():
                stored = picked(learned.object, pick)
                finder = method.finder(stored)
            with self.record.folder.writing() if self.record else nullcontext():
                self.begin(learned, stored, key)
                outcomes = list(map(self.describe, self.apply(method, stored, finder, map_)))
                failures = self.failures | self.write_exports(outcomes, map_)
                if self.record and write_more:
                    write_more(self.record.folder, outcomes, map_)
                self.finish(outcomes, stored, method, captions)
        for message in failures.values():
            warnings.warn(message, UnreadableWarning, stacklevel=3)
        return outcomes, stored, failures

    def describe(self, outcome: Outcome) -> Outcome:
        """Add facts that do not come from the image's pixels."""
        return outcome

    def refuse_lone_image(self) -> None:
        if len(self.items) == 1 and not self.items[0].has_guidance:
            raise UsageError(
                "One image has nothing to be compared with. Add more pictures of the object, "
                "or point at it with --box, --strokes, --examples or --object."
            )

    def load_marks(self) -> None:
        """Add what was done in the editor to the guidance."""
        if self.record:
            self.marked = Marked(Journal(self.record.folder.root), [i.source for i in self.items])
            self.items = self.marked.attach(self.items)
            for name in self.marked.outdated():
                self.progress.say(f"{name} is not the picture that was edited. Its marks rest.")

    def prefer(self, method: Method) -> None:
        if self.marked and isinstance(method, DeepMethod):
            method.prefer(self.marked.journal.pick)

    def overview(self, item: Guided) -> Picture:
        return item.read().shrunk()

    def learn(self, method: Method, map_: Map) -> tuple[Learned, str | None]:
        """What a sample has in common, and a key for all that this depends on."""
        queue = by_content(list(self.items), map_)
        key = digest(__version__, method.settings, [item.digest for item in queue])
        if self.record and (known := self.record.recall_object(key)):
            return Learned(known), key
        pictures = read_sample(queue, method.sample_size, self.overview, self.progress, map_)
        self.progress.say("Looking for what they have in common")
        return method.learn(pictures, map_), key

    def begin(self, learned: Learned, stored: StoredObject, key: str | None) -> None:
        if self.record:
            self.record.begin(learned, stored, key)

    def apply(
        self, method: Method, stored: StoredObject, finder: Finder, map_: Map
    ) -> list[Outcome]:
        object_key = self.object_key(method, stored)

        def look_up(item: Guided) -> tuple[str, Outcome | None]:
            key = self.key(item, object_key)
            return key, self.recall(item, key)

        known = list(map_(look_up, self.items))
        cutter = Cutter(method, stored, bool(self.record), finder)
        missing = (item for item, (_, old) in zip(self.items, known) if not old)
        cuts = iter(self._batch_map(cutter, missing))
        steps = self.progress.track(zip(self.items, known), len(known), "Cutting ")
        return [old or self.keep(item.source, next(cuts), key) for item, (key, old) in steps]

    def object_key(self, method: Method, stored: StoredObject) -> str:
        return digest(__version__, method.settings, digest(stored.encode()))

    def key(self, item: Guided, object_key: str) -> str:
        """Names all that a mask is made from."""
        return digest(object_key, content_of(item))

    def recall(self, item: Guided, key: str) -> Outcome | None:
        return self.record.recall(item.source, key) if self.record else None

    def keep(self, source: Source, cut: Cut | ReadError, key: str) -> Outcome:
        if isinstance(cut, ReadError):
            return Outcome(source, cut.with_traceback(None), {"present": False, "score": 0.0})
        if self.record:
            return self.record.keep(source, cut, key)
        return Outcome(source, cut.png, cut.facts)

    def write_exports(self, outcomes: Sequence[Outcome], map_: Map) -> dict[str, str]:
        """Returns the images that failed, here or before, and why."""
        failures = {o.source.name: str(o.mask) for o in outcomes if isinstance(o.mask, ReadError)}
        masks = {o.source: mask_name(o.source) for o in outcomes if o.source.name not in failures}
        return failures | (self._exports.write(masks, self.progress, map_) if self._exports else {})

    def finish(
        self,
        outcomes: Sequence[Outcome],
        stored: StoredObject,
        method: Method,
        captions: Sequence[str] = (),
    ) -> None:
        if self.record:
            exports = self._exports.options if self._exports else {}
            self.record.finish(outcomes, self.failures, stored, method.settings, exports, captions)


def named_paths(*arguments: object) -> list[Path]:
    return [Path(each) for each in arguments if isinstance(each, str | os.PathLike)]
