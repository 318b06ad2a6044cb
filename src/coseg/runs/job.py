"""The steps that every run takes: gather the images, learn from a sample, apply to each."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from coseg import __version__
from coseg.errors import ReadError, UnreadableWarning, UsageError
from coseg.exports.options import ExportOptions
from coseg.files.atomic import digest
from coseg.files.guides import Boxes, Guided, PerImage, attach_guidance
from coseg.files.objects import StoredObject, read_object
from coseg.files.output import OutputFolder
from coseg.files.sources import Collection, ImageLike, PathLike, Source, collect
from coseg.guidance import Map, Picture
from coseg.methods import Finder, Learned, Method, pixel_digest
from coseg.progress import Progress
from coseg.runs.cutting import Cut, Cutter
from coseg.runs.export import Exports
from coseg.runs.record import Record, mask_name
from coseg.runs.result import Outcome
from coseg.runs.workers import batch_map, parallel_map

_MOST_GUIDED = 64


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
        self._exports: Exports | None = None
        if output is not None:
            layers = [layer.content for item in self.items for layer in (item.source, *item.layers)]
            inputs = named + [path for path in layers if isinstance(path, Path)]
            self.record = Record(Path(output), sources, root, inputs)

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
        with parallel_map() as map_, batch_map(scheduler, map_) as self._batch_map:
            learned, key = (Learned(given), None) if given else self.learn(method, map_)
            with using_object():
                stored = picked(learned.object, pick)
                finder = method.finder(stored)
            if not (self.record and self._exports):
                outcomes = list(map(self.describe, self.apply(method, stored, finder, map_)))
                return outcomes, stored, _warned(self.failures | _failures(outcomes))

            with self.record.folder.writing():
                self.record.begin(learned, stored, key)
                outcomes = list(map(self.describe, self.apply(method, stored, finder, map_)))
                failures = _failures(outcomes)
                masks = {
                    o.source: mask_name(o.source) for o in outcomes if o.source.name not in failures
                }
                failures |= self._exports.write(masks, self.progress, map_)
                if write_more:
                    write_more(self.record.folder, outcomes, map_)
                self.record.finish(
                    outcomes,
                    self.failures,
                    stored,
                    method.settings,
                    self._exports.options,
                    captions,
                )
            return outcomes, stored, _warned(self.failures | failures)

    def describe(self, outcome: Outcome) -> Outcome:
        """Add facts that do not come from the image's pixels."""
        return outcome

    def refuse_lone_image(self) -> None:
        if len(self.items) == 1 and not self.items[0].has_guidance:
            raise UsageError(
                "One image has nothing to be compared with. Add more pictures of the object, "
                "or point at it with --box, --strokes, --examples or --object."
            )

    def learn(self, method: Method, map_: Map) -> tuple[Learned, str | None]:
        """What a sample has in common, and a key for all that this depends on."""
        queue = self._by_content(map_)
        key = digest(__version__, method.settings, [item.digest for item in queue])
        if self.record and (known := self.record.recall_object(key)):
            return Learned(known), key

        # Guided images come first, and at least a few others join them.
        guided = min(sum(item.has_guidance for item in queue), _MOST_GUIDED)
        wanted = max(method.sample_size, guided + method.sample_size // 4)
        queue = queue[:guided] + [item for item in queue if not item.has_guidance]
        pictures: list[Picture] = []
        errors: list[ReadError] = []
        while queue and (missing := wanted - len(pictures)):
            batch, queue = queue[:missing], queue[missing:]
            for read in self.progress.track(map_(_overview, batch), len(batch), "Reading "):
                pictures.append(read) if isinstance(read, Picture) else errors.append(read)
        if errors and len(pictures) < 2 and not any(p.guidance.given for p in pictures):
            causes = "\n".join(map(str, errors))
            raise ReadError(f"{causes}\nThat leaves too few pictures to compare.")
        if not pictures:
            raise ReadError(f"None of the {len(self.items)} files can be opened.")
        self.progress.say("Looking for what they have in common")
        distinct = {pixel_digest(picture): picture for picture in pictures}
        return method.learn([distinct[name] for name in sorted(distinct)], map_), key

    def apply(
        self, method: Method, stored: StoredObject, finder: Finder, map_: Map
    ) -> list[Outcome]:
        object_key = self.object_key(method, stored)
        keys = [digest(object_key, content) for content in map_(_digest, self.items)]
        recall = self.record.recall if self.record else lambda *_: None
        known = [recall(item.source, key) for item, key in zip(self.items, keys)]
        cutter = Cutter(method, stored, bool(self.record), finder)
        cuts = iter(self._batch_map(cutter, (i for i, old in zip(self.items, known) if not old)))
        steps = self.progress.track(zip(self.items, keys, known), len(keys), "Cutting ")
        return [old or self.keep(item.source, next(cuts), key) for item, key, old in steps]

    def keep(self, source: Source, cut: Cut | ReadError, key: str) -> Outcome:
        if isinstance(cut, ReadError):
            return Outcome(source, cut.with_traceback(None), {"present": False, "score": 0.0})
        if self.record:
            return self.record.keep(source, cut, key)
        return Outcome(source, cut.png, cut.facts)

    def object_key(self, method: Method, stored: StoredObject) -> str:
        return digest(__version__, method.settings, digest(stored.encode()))

    def content_key(self, map_: Map) -> str:
        """Names all the images and their guidance, in their order."""
        return digest(list(map_(_digest, self.items)))

    def _by_content(self, map_: Map) -> list[Guided]:
        """The images without repeats, in an order that neither names nor positions decide."""
        keyed = zip(map_(_digest, self.items), self.items)
        ranked = {(not item.has_guidance, key): item for key, item in keyed if key}
        return [ranked[key] for key in sorted(ranked)]


def saved_object(
    given: PathLike | StoredObject | None, stored_as: Mapping[str, str], method: str | None
) -> StoredObject | None:
    """`stored_as` gives the name in an object's header for each method of the command."""
    if given is None:
        return None
    stored = given if isinstance(given, StoredObject) else read_object(Path(given))
    methods = [
        name for name, stored_name in stored_as.items() if stored_name == stored.header["method"]
    ]
    if not methods:
        raise UsageError("An object works with the command that learned it: segment or align.")
    if method not in (None, *methods):
        raise UsageError(f"The object was learned by --method {methods[0]}, not {method}.")
    return stored


def picked(stored: StoredObject, pick: int | None) -> StoredObject:
    """The object with one of its things chosen, counting from 1."""
    pick = stored.header.get("pick", 1) if pick is None else pick
    count = stored.header["things"]
    if not 1 <= pick <= max(count, 1):
        held = {0: "no object", 1: "one object"}.get(count, f"{count} objects")
        raise UsageError(f"Cannot pick number {pick}: these pictures have {held} in common.")
    return replace(stored, header={**stored.header, "pick": pick})


def named_paths(*arguments: object) -> list[Path]:
    return [Path(each) for each in arguments if isinstance(each, str | os.PathLike)]


@contextmanager
def using_object() -> Iterator[None]:
    """Whatever is wrong with a saved object becomes a clear error."""
    try:
        yield
    except UsageError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UsageError(f"The saved object is damaged ({error!r}). Learn it again.") from error


def _digest(item: Guided) -> str | None:
    try:
        return item.digest
    except ReadError:
        return None


def _failures(outcomes: Sequence[Outcome]) -> dict[str, str]:
    return {o.source.name: str(o.mask) for o in outcomes if isinstance(o.mask, ReadError)}


def _warned(failures: dict[str, str]) -> dict[str, str]:
    for message in failures.values():
        warnings.warn(message, UnreadableWarning, stacklevel=4)
    return failures


def _overview(item: Guided) -> Picture | ReadError:
    try:
        return item.read().shrunk()
    except ReadError as error:
        return error.with_traceback(None)
