"""An output folder holds one collection and one kind of run. A run adds to it and refreshes it."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from coseg.core.errors import ReadError, UsageError
from coseg.core.files import encode_json
from coseg.core.progress import Progress
from coseg.core.segmentation import DEFAULT_LABEL, Segmentation
from coseg.objects.folders import folder_of
from coseg.reading.sources import Collection, Source, refuse_shared_names
from coseg.reading.written import STATE, Entry
from coseg.reports.page import Files, Origin, render_page, way_to
from coseg.reports.report import ImageEntry, Report
from coseg.workspace import layout
from coseg.workspace.collection import departed, joined
from coseg.workspace.journal import Journal
from coseg.workspace.ledger import Ledger, find_place, places_of
from coseg.workspace.marks import Owners
from coseg.workspace.masks import MOMENT, MaskFiles, MaskStore, describe
from coseg.workspace.object_file import read_object
from coseg.workspace.retouch import adopt_retouches
from coseg.workspace.state import Command, State, read_state, stored_report

_OWN_FILES: dict[Command, tuple[str, ...]] = {
    "segment": (),
    "align": (layout.TRANSFORMS,),
    "track": (layout.OVERLAY, layout.CUTOUT_MOVIE),
    "summarize": (layout.SUMMARY,),
}
_NAMED = 3


class Workspace:
    """Creating one only checks the call. Nothing is changed before `writing`."""

    journal: Journal
    owners: Owners

    def __init__(
        self,
        root: Path,
        command: Command,
        collection: Collection,
        inputs: Iterable[Path],
        progress: Progress,
        *,
        overwrite: bool = False,
    ) -> None:
        self.root, self._command, self._progress = root, command, progress
        self.ledger = ledger = Ledger(root, inputs)
        self.masks = MaskStore(ledger)
        self.state = state = read_state(ledger)
        self._old = {name: entry["image_sha256"] for name, entry in self.masks.entries().items()}
        old_root = find_place(root, state.inputs)
        is_clip = command in ("track", "summarize")
        same = None
        if not overwrite and (state.command in (None, command) or not self._old):
            same = joined(collection, old_root, self._old, is_clip=is_clip)
        if not (same or overwrite or state.is_demo):
            raise UsageError(self._occupied(old_root))
        self.replaces = same is None
        """Whether the folder's earlier run is to go."""
        if self.replaces:
            self.state, self._old = State(), {}
        self.collection = same or collection
        self._departed = departed(self.collection, self._old)
        self.others = [] if is_clip else self._other_pictures()
        """The collection's pictures that have masks, but are not part of this run."""

        refuse_shared_names(self.pictures, lambda source: layout.mask_name(source.name))
        self.check()

    def check(self) -> None:
        """Refuse a run whose files would replace an input, or a file of the user's."""
        ledger, command = self.ledger, self._command
        names = [source.name for source in self.collection.sources]
        ledger.check([layout.REPORT, layout.PAGE, *_OWN_FILES[command]])
        ledger.check(file for name in names for file in layout.names_for(name))
        ledger.check(map(layout.crop_name, names if command == "align" else ()))
        ledger.check([] if ledger.is_input(layout.OBJECT) else [layout.OBJECT])

    @property
    def pictures(self) -> list[Source]:
        return [*self.collection.sources, *self.others]

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder, and give the pictures their marks and retouched masks."""
        with self.ledger.writing():
            self.journal, self.owners = Journal(self.root), Owners(self.pictures)
            if self.state.version == 1:
                self._migrate_masks()
            self.take_retouches()
            self.owners.attach(self.journal, self.pictures)
            for line in self.journal.skipped:
                self._progress.warn(
                    f"Line {line} of {self.journal.path} was cut short by a crash, or is damaged. "
                    "Its action is not used."
                )
            for name, count in self.owners.outdated(self.journal).items():
                marks = "mark is" if count == 1 else f"{count} marks are"
                self._progress.warn(
                    f"{name} has changed since it was edited, so its {marks} not used."
                )
            yield

    def take_retouches(self) -> list[Source]:
        """Make guidance of the masks that the user has edited. Returns their pictures."""
        return adopt_retouches(self.ledger, self.journal, self.owners)

    def begin(self, only: Sequence[Source] | None = None) -> None:
        """Make room for the run's masks. With `only`, all other pictures' masks go."""
        if self.replaces:
            self._clear()
        root = self.collection.root
        self.state.command = self._command
        if root:
            self.state.inputs = places_of(root, self.root)
        self.state.save(self.root)
        for name, renamed in self._departed.items():
            self.unfinish()
            if renamed:  # A retouched mask is written again under the new name.
                self.ledger.discard(layout.mask_name(name))
            self.masks.discard(name)
        if gone := sorted(name for name, renamed in self._departed.items() if not renamed):
            more = f" and {len(gone) - _NAMED} more" if gone[_NAMED:] else ""
            self._progress.warn(
                f"Removed the masks and exports of {', '.join(gone[:_NAMED])}{more}: "
                "no longer in the input."
            )
        self._departed = {}
        for name in self.masks.entries().keys() - {s.name for s in only} if only else ():
            self.unfinish()
            self.masks.discard(name)

    def keep(
        self, source: Source, found: Segmentation | ReadError, files: MaskFiles | None, key: str
    ) -> None:
        self.unfinish()
        if isinstance(found, Segmentation) and files:
            self.masks.keep(source, found, files, key)
        else:
            self.masks.discard(source.name)

    def settle_retouches(self, sources: Iterable[Source]) -> None:
        """Let newly retouched masks reach their pictures' other files, without cutting again."""
        entries = self.masks.current()
        coloured = cache(self._coloured)
        for source in sources:
            if entries.get(source.name, {"key": ""})["key"] is None:
                self.unfinish()
                with suppress(ReadError):
                    self.masks.keep_retouched(source, self._new_class(source), coloured())

    def given(self, sources: Iterable[Source]) -> dict[Source, Segmentation]:
        """The answers that hold given instances, for those of these pictures that are unchanged."""
        entries, found = self.masks.current(), {}
        for source in sources:
            entry = entries.get(source.name)
            if entry and entry["facts"].get("given") and source.key:
                is_same = source.digest == entry["image_sha256"]
                if is_same and (answer := self.masks.recall(source, entry["key"])):
                    found[source] = answer
        return found

    def settle_classes(self) -> None:
        """Drop the classes that neither the folder's object nor any of its masks has any more."""
        if self.state.classes and self.ledger.own(layout.OBJECT):
            wanted = set(learned := read_object(self.root / layout.OBJECT).learned.classes)
            for entry in self.masks.current().values():
                wanted |= {self._class_of(each) for each in entry["facts"].get("instances", ())}
            listed = dict.fromkeys([*self.state.classes, *sorted(wanted)])
            is_unnamed = not learned and wanted <= {self.state.label}
            self.state.classes = [] if is_unnamed else [name for name in listed if name in wanted]

    def _coloured(self) -> tuple[str, ...]:
        """The classes in the order of their colours. With subfolders, a picture has only one."""
        if self.state.settings.get("method") != "classes" or not self.ledger.own(layout.OBJECT):
            return ()
        return read_object(self.root / layout.OBJECT).learned.classes

    def _class_of(self, instance: Mapping[str, Any]) -> str:
        return instance.get("class", self.state.label)

    def _new_class(self, source: Source) -> str | None:
        """For what is painted into an empty mask. None if the folder holds no classes."""
        if self.state.settings.get("method") == "folders" and "/" in source.name:
            return folder_of(source.name)
        return [*self.state.classes, DEFAULT_LABEL][0] if self.state.holds_classes else None

    def unfinish(self) -> None:
        """Call before a mask changes, so that an interrupted run never looks finished."""
        if self.state.finished:
            self.state.finished = False
            self.state.save(self.root)
            for name in layout.OF_THE_WHOLE_RUN:
                self.ledger.discard(name)

    def finish(self, failed: Mapping[str, str]) -> None:
        """Write the report and the page, given the inputs of this run that got no mask."""
        state, root, entries = self.state, self.collection.root, self.masks.current()
        state.failed = {
            name: why
            for name, why in state.failed.items()
            if name not in entries and root and (root / name).is_file()
        } | dict(failed)
        images = [self._listed(entries[name]) for name in sorted(entries)]
        report = Report(
            images, state.failed, state.settings, state.objects, state.exports, state.names
        )
        if self._command == "align":
            transforms = {i["image"]: i["transform"] for i in images if "transform" in i}
            self.ledger.write(
                layout.TRANSFORMS, encode_json({"version": 1, "transforms": transforms})
            )
        lead = next(filter(self.ledger.has, (layout.SUMMARY, layout.OVERLAY)), None)
        figures = {
            int(Path(n).stem): n for n in self.ledger.names(layout.FIGURES) if self.ledger.has(n)
        }
        photos = way_to(root, self.root) if root and root.is_dir() else None
        origin = Origin(self._command, root.name if root else "pictures in memory", photos)
        files = Files(layout.preview_name, layout.instances_name, layout.crop_name)
        rivals = {number: self._picking(number) for number in state.rivals}
        page = render_page(report, origin, files, lead, figures, rivals, self._coloured())
        self.ledger.write(layout.PAGE, page)
        self.ledger.write(layout.REPORT, report.encode())
        state.finished = True
        state.save(self.root)

    def _picking(self, number: int) -> str:
        """The command that takes another object. Its paths are relative, since pages get shared."""
        if not (root := self.collection.root):
            return f"pick={number}"
        is_whole = root.is_file() or root in self.collection.searched
        inputs = [root] if is_whole else [source.path for source in self.pictures]
        ways = (way_to(each, self.root) or each for each in inputs if each)
        words = ["coseg", self._command, *ways, "-o", ".", "--pick", str(number)]
        saved = self.ledger.own(layout.OBJECT) and read_object(self.root / layout.OBJECT)
        if saved and (quality := saved.options.get("quality", "balanced")) != "balanced":
            words += ["--quality", str(quality)]
        return shlex.join(map(str, words))

    def _listed(self, entry: Entry) -> ImageEntry:
        facts = dict(entry["facts"])
        if "instances" not in facts:  # Written by version 1.
            facts = describe(self.masks.read(entry)) | facts
        facts["instances"] = [
            {"id": each["id"], "class": self._class_of(each), **dict(sorted(each.items()))}
            for each in facts["instances"]
        ]
        if self._command == "align":
            facts["aligned"] = "transform" in facts
        return cast(
            ImageEntry,
            {"image": entry["image"], "mask": entry["file"], **dict(sorted(facts.items()))},
        )

    def _other_pictures(self) -> list[Source]:
        root, taken = self.collection.root, {source.name for source in self.collection.sources}
        names = self._old.keys() - taken - self._departed.keys()
        # Pictures that were passed in memory are not to be had again: their paths lead nowhere.
        return [Source(name, (root or self.root / STATE) / name) for name in sorted(names)]

    def _occupied(self, old_root: Path | None) -> str:
        held = f"the masks of other pictures{f', from {old_root}' if old_root else ''}"
        if self.state.command not in (None, self._command):
            held = f"the results of coseg {self.state.command}"
        return (
            f"{self.root} already holds {held}. Choose another output folder, or pass "
            "`overwrite=True` to replace them."
        )

    def _clear(self) -> None:
        for name, entry in self.masks.entries().items():
            if self.owners.of(name, entry["image_sha256"], entry.get("pixels")):
                self.ledger.discard(entry["file"])  # If it is retouched, the journal has it.
            self.masks.discard(name)
        for name in self.ledger.names():
            self.ledger.discard(name)
        self.replaces = False

    def _migrate_masks(self) -> None:
        """Version 1 kept the times of frames in the report alone."""
        listed = {image["image"]: image for image in stored_report(self.ledger).get("images", ())}
        for name, entry in self.masks.entries().items():
            moment = {k: v for k, v in listed.get(name, {}).items() if k in MOMENT}
            if moment:
                self.ledger.amend(entry["file"], facts=entry["facts"] | moment)
