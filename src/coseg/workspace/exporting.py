"""Keeping `exports/` up to date with the masks, for every picture of the collection."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from coseg.core.errors import ReadError, UsageError
from coseg.core.files import code_digest, digest, file_digest
from coseg.core.progress import Progress
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.exports.base import Format, adjusted
from coseg.exports.options import ExportOptions, format_class
from coseg.reading.originals import Original, read_original
from coseg.reading.sources import Source, refuse_shared_names
from coseg.reading.written import Entry
from coseg.workspace.layout import EXPORTS
from coseg.workspace.ledger import Ledger
from coseg.workspace.state import State


class Exports:
    """Checks names and options on creation, so that a wrong call is refused before any work.

    The formats that the folder already has are included, with the options that they were given.
    """

    def __init__(
        self,
        ledger: Ledger,
        state: State,
        sources: Sequence[Source],
        names: str | Sequence[str],
        options: ExportOptions,
    ) -> None:
        names = [names] if isinstance(names, str) else names
        if not names and options.given.keys() - {"label"}:
            raise UsageError("Options for exports need a format, such as `export='cutout'`.")
        held = {
            name: stored
            for name, stored in state.exports.items()
            if name in names or any(map(ledger.has, ledger.names(f"{EXPORTS}{name}/")))
        }
        held |= {name: held.get(name, {}) | options.given for name in names}
        self._formats = {
            name: format_class(name)(ExportOptions(**held[name]), sources) for name in sorted(held)
        }
        self.failures: dict[str, str] = {}
        self._ledger, self._sources = ledger, sources
        self._notes: dict[str, dict[str, Any]] = {name: {} for name in self._formats}
        self._keys: dict[str, dict[str, str]] = {name: {} for name in self._formats}
        self._wanted: set[str] = set()
        for name, form in self._formats.items():
            form.has_copies = "frames" in self._formats
            if sources and form.names(sources[0]):
                refuse_shared_names(sources, lambda s, name=name: self._names(name, s)[0])  # type: ignore[misc]
            ledger.check(file for source in sources for file in self._names(name, source))
            ledger.check(f"{EXPORTS}{name}/{file}" for file in form.shared_names)

    def labelled(self, state: State) -> dict[str, dict[str, Any]]:
        """Give all formats the folder's class names. Returns the options of each."""
        for form in self._formats.values():
            form.options = replace(form.options, label=state.label)
            names = [state.label] if form.options.invert else state.names
            form.classes = {name: number for number, name in enumerate(names)}
        return {name: asdict(form.options) for name, form in self._formats.items()}

    def __bool__(self) -> bool:
        return bool(self._formats)

    def add(self, source: Source, entry: Entry, read: Callable[[], Segmentation]) -> None:
        """Export one picture in every format, given its mask's entry. Threads may call this."""

        @cache
        def original(keep_location: bool) -> Original:
            return read_original(source, keep_location=keep_location)

        for name, form in self._formats.items():
            files = self._names(name, source)
            self._wanted.update(files)
            try:
                # A picture that has left the folder keeps its exports until a run reads the folder.
                if source.key and source.digest != entry["image_sha256"]:
                    raise ReadError("It has changed since its mask was made. Run coseg again.")
                key = self._key(form, source, entry)
                is_stale = not all(self._ledger.own(file, key) for file in files)
                if is_stale or form.shared_names or form.streams:
                    found = adjusted(read().labelled(form.options.label), form.options)
                    for file, content in zip(
                        files, form.files(source, found, original) if is_stale else ()
                    ):
                        self._ledger.write(file, content, key)
                    self._notes[name][source.name] = form.note(source, found)
                    self._keys[name][source.name] = key
            except ReadError as error:
                self.failures[source.name] = f"{source.name} was not exported as {name}. {error}"

    def close(self, progress: Progress, map_: Map) -> None:
        """Write the files that describe all pictures, and delete those no longer wanted."""
        for name, form in self._formats.items():
            notes = [note for _, note in sorted(self._notes[name].items())]
            for file, content in zip(form.shared_names, form.shared_files(notes)):
                self._ledger.write(f"{EXPORTS}{name}/{file}", content)
                self._wanted.add(f"{EXPORTS}{name}/{file}")
            if notes:
                self._stream(name, notes, progress, map_)
        for file in set(self._ledger.names(EXPORTS)) - self._wanted:
            self._ledger.discard(file)

    def _stream(self, name: str, notes: Sequence[Any], progress: Progress, map_: Map) -> None:
        form, key = self._formats[name], digest(sorted(self._keys[name].items()))
        files = {file: f"{EXPORTS}{name}/{file}" for file in form.streamed_names(notes)}
        self._wanted.update(files.values())
        if not all(self._ledger.own(path, key) for path in files.values()):
            with ExitStack() as stack:
                writing = (self._ledger.streaming(path, key) for path in files.values())
                paths = dict(zip(files, map(stack.enter_context, writing)))
                steps = stack.enter_context(closing(form.stream(notes, paths, map_)))
                for _ in progress.track(steps, len(self._sources), f"{name:8}"):
                    pass

    def _names(self, name: str, source: Source) -> list[str]:
        return [f"{EXPORTS}{name}/{file}" for file in self._formats[name].names(source)]

    def _key(self, form: Format, source: Source, entry: Mapping[str, Any]) -> str:
        made_from: tuple[object, ...] = (
            entry["image_sha256"],
            entry["sha256"],
            entry["key"],
            form.options,
        )
        labels = {each.get("class") for each in entry["facts"].get("instances", ())}
        made_from += ([number for name, number in form.classes.items() if name in labels],)
        return digest(code_digest(), made_from, [file_digest(p) for p in form.companions(source)])
