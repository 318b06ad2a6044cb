"""The steps that every command shares: check the call, cut each picture, record the answers."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError, UnreadableWarning, UsageError
from coseg.core.files import code_digest, digest
from coseg.core.method import Landmark, Learned, Method
from coseg.core.progress import Progress
from coseg.core.segmentation import DEFAULT_LABEL, Segmentation
from coseg.core.workers import Map, batch_map, parallel_map
from coseg.exports.options import ExportOptions
from coseg.reading.guidance import guidance_of
from coseg.reading.sources import Collection, PathLike, Source
from coseg.tasks.cutting import Answer, cut
from coseg.tasks.model import Model
from coseg.tasks.recipe import Recipe
from coseg.tasks.sample import Sample
from coseg.workspace import layout
from coseg.workspace.derived import write_derived
from coseg.workspace.exporting import Exports
from coseg.workspace.folder import Workspace
from coseg.workspace.masks import MaskFiles
from coseg.workspace.object_file import ObjectFile
from coseg.workspace.objects import hold_pick, migrate_pick, relabel, save_object
from coseg.workspace.state import Command


@dataclass(frozen=True)
class Adopted:
    """An object, and how the run came by it."""

    learned: Learned
    key: str | None = None
    """Identifies all that it was learned from, if this run learned it."""
    picked: Landmark | None = None
    """The pick that the call made, which is to hold from now on."""
    label: str = DEFAULT_LABEL


class Run:
    """Checks a call on creation, so that a wrong one is refused before anything is written."""

    model: Model
    batch_map: Map | None = None
    """The caller's scheduler, if there is one."""
    _object_key: str
    _part_keys: dict[tuple[str, ...], str]

    def __init__(
        self,
        command: Command,
        collection: Collection,
        output: PathLike | None,
        *,
        other_inputs: Sequence[Path] = (),
        export: str | Sequence[str] | None = (),
        export_options: ExportOptions | None = None,
        overwrite: bool = False,
        progress: bool = False,
    ) -> None:
        self.collection, self.sources = collection, collection.sources
        self.keeps_given = False
        """Whether the instances that an earlier call gave stay, without being given again."""
        self.guided = {source for source in self.sources if source.is_guided}
        """The pictures that the call brings guidance for, as opposed to the folder's journal."""
        self.progress, self.sample = Progress(progress), Sample()
        self.answers: dict[Source, Answer] = {}
        self.failures: dict[str, str] = {}
        """What went wrong, by the name of the picture or file."""
        self.poster: Rgb | None = None
        """A summary's picture, if this run wrote one."""
        self.workspace: Workspace | None = None
        if output is not None:
            files = [f.path for s in self.sources for f in (s, *guidance_of(s).layers)]
            inputs = filter(None, [collection.root, *other_inputs, *files])
            self.workspace = Workspace(
                Path(output), command, collection, inputs, self.progress, overwrite=overwrite
            )
        self._label: str | None = None
        if export is not None:  # The editor plans its exports when it is asked for them.
            self.plan_exports(export, export_options or ExportOptions())

    @property
    def pictures(self) -> list[Source]:
        """The run's own, and the others that its output folder holds masks for."""
        return [*self.sources, *(self.workspace.others if self.workspace else ())]

    def note_guidance(self, files: Sequence[Path]) -> None:
        """Call after more guidance has been attached. Its files are inputs too."""
        self.guided = {source for source in self.sources if source.is_guided}
        if self.workspace:
            layers = (f.path for source in self.guided for f in guidance_of(source).layers)
            self.workspace.ledger.protect([*files, *filter(None, layers)])
            self.workspace.check()

    def suggest_label(self, label: str | None) -> None:
        """The class that the guidance names, for a method that knows one object."""
        if label and not self._label:
            self._label = ExportOptions(label=label).label

    @property
    def held_method(self) -> str | None:
        """The method of the classes that the output folder holds, if it holds any."""
        state = self.workspace.state if self.workspace else None
        return state.settings["method"] if state and state.holds_classes else None

    def refuse_classes(self, what: str) -> None:
        """Call before using a method that would merge the folder's classes into one object."""
        if self.workspace and self.held_method:
            raise UsageError(
                f"{self.workspace.root} holds classes or a crowd of instances, which {what} would "
                "merge. Choose another output folder, or pass `overwrite=True` to replace them."
            )

    def plan_exports(self, names: str | Sequence[str], options: ExportOptions) -> None:
        self._label = options.given.get("label")
        if workspace := self.workspace:
            self._exports = Exports(
                workspace.ledger, workspace.state, workspace.pictures, names, options
            )
        elif names:
            raise UsageError("Exports need a folder to go to. Pass `output=`.")

    @contextmanager
    def started(self, scheduler: str | Executor | None = None) -> Iterator[Map]:
        """Hold the output folder. Gives the `map` that spreads work over this machine's cores."""
        writing = self.workspace.writing() if self.workspace else nullcontext()
        with batch_map(scheduler, map) as batch, writing, parallel_map() as map_:
            self.batch_map = batch if scheduler else None
            if self.workspace:
                migrate_pick(self.workspace)
            yield map_

    def begin(
        self,
        lesson: Adopted,
        recipe: Recipe,
        settings: Mapping[str, object],
        only: Sequence[Source] | None = None,
    ) -> None:
        """Adopt an object. With `only`, the folder keeps the masks of these pictures alone."""
        workspace = self.workspace
        held = workspace.state.label if workspace else DEFAULT_LABEL
        label = self._label or (held if lesson.label == DEFAULT_LABEL else lesson.label)
        if classes := lesson.learned.classes:
            self._refuse_label(classes)
            # The label stays for the masks of an earlier run that had no classes.
            label = DEFAULT_LABEL if DEFAULT_LABEL in classes else held
        file = ObjectFile(lesson.learned, label, recipe.options)
        self.model = Model(file, recipe)
        self._settings_key = digest(code_digest(), settings)
        self._object_key, self._part_keys = file.digest, {}
        if workspace:
            workspace.state.classes = list(dict.fromkeys([*workspace.state.classes, *classes]))
            if lesson.picked or workspace.replaces:
                hold_pick(workspace, lesson.picked)
            workspace.state.label = file.label
            workspace.state.settings = {**settings, "pick": lesson.learned.chosen}
            workspace.begin(only)
            save_object(workspace, file, lesson.key)

    def key(self, *inputs: object) -> str:
        """Identifies all that a mask is made from, given the keys of its pictures."""
        return digest(self._settings_key, self._object_key, inputs)

    def key_of(self, source: Source) -> str:
        """A change to one subfolder's object leaves the masks of the others up to date."""
        learned = self.model.file.learned
        if (part := learned.about(source.name)) is learned:
            return self.key(source.key)
        if part.classes not in self._part_keys:
            self._part_keys[part.classes] = ObjectFile(part).digest
        return digest(self._settings_key, self._part_keys[part.classes], source.key)

    def _refuse_label(self, classes: Sequence[str]) -> None:
        if self._label not in (None, DEFAULT_LABEL) and list(classes) != [self._label]:
            raise UsageError(
                f"`label=` names an object that has no name, but these are classes, such as "
                f"{classes[0]!r}. Rename them in the guidance, or rename their subfolders."
            )
        self._label = None

    def recall(self, source: Source, key: str) -> Segmentation | None:
        return self.workspace.masks.recall(source, key) if self.workspace else None

    def keep(self, source: Source, answer: Answer, files: MaskFiles | None, key: str) -> None:
        self.answers[source] = answer
        if self.workspace:
            self.workspace.keep(source, answer, files, key)

    def cut_each(self, method: Method[Any], map_: Map) -> None:
        """Find the object in each picture that has no up-to-date mask in the folder."""
        if self.workspace and self.workspace.state.holds_classes:
            self.workspace.settle_retouches(self.sources)
        keys = dict(zip(self.sources, map_(self.key_of, self.sources)))
        recalled = zip(keys, map_(lambda source: self.recall(source, keys[source]), keys))
        self.answers |= {source: found for source, found in recalled if found}
        if self.workspace and self.keeps_given:
            self.answers |= self.workspace.given([s for s in keys if s not in self.guided])
        missing = [source for source in keys if source not in self.answers]
        learned, with_files = self.model.file.learned, bool(self.workspace)
        if self.batch_map:
            # Each picture travels with its own subfolder's object, not with those of all.
            jobs = (partial(cut, method, learned.about(s.name), with_files, s) for s in missing)
            results = self.batch_map(call, jobs)
        else:
            work = partial(cut, method, learned, with_files)
            results = map_(lambda source: work(source, self.sample.take(source)), missing)
        for source, (answer, files) in self.progress.track(
            zip(missing, results), len(missing), "Cutting "
        ):
            self.keep(source, answer, files, keys[source])

    def finish(self, map_: Map, failures: Mapping[str, str] | None = None) -> None:
        """Write all that follows from the masks. `failures` are of inputs that are not pictures."""
        self.failures = dict(failures or {})
        if workspace := self.workspace:
            if workspace.state.classes:
                self._refuse_label(workspace.state.classes)
            workspace.settle_retouches([s for s in workspace.pictures if s not in self.answers])
            relabel(workspace, self._label or workspace.state.label)
            workspace.settle_classes()
            workspace.state.exports = self._exports.labelled(workspace.state)
            found = {s: a for s, a in self.answers.items() if isinstance(a, Segmentation)}
            self.poster = write_derived(
                workspace, self.collection, self._exports, found, self.progress, map_
            )
        self.write_report()
        if workspace:
            blocked, workspace.ledger.blocked = workspace.ledger.blocked, {}
            self.failures |= self._exports.failures | {
                name: why for name, why in blocked.items() if why not in self.failures.values()
            }
        for message in self.failures.values():
            warnings.warn(message, UnreadableWarning, stacklevel=3)

    def write_report(self) -> None:
        blocked = self.workspace.ledger.blocked if self.workspace else {}
        failed = dict(self.failures)
        for source, answer in sorted(self.answers.items(), key=lambda pair: pair[0].name):
            why = (
                answer
                if isinstance(answer, ReadError)
                else blocked.get(layout.mask_name(source.name))
            )
            if why:
                self.failures[source.name] = str(why)
                failed[source.name] = str(why).replace(source.label, source.name)
        if self.workspace:
            self.workspace.finish(failed)
