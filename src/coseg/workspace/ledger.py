"""Which files of an output folder are coseg's own, and what they were made from.

The ledger gets a line before each file appears. So whenever a run stops, every file that it
wrote is whole and can be recognised by its digest.
"""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from coseg.core.errors import UsageError
from coseg.core.files import PARTIAL, digest, file_digest, patiently, replacing, write_atomically
from coseg.reading.written import LEDGER, STATE, Entry, read_ledger

_VERSION = 1


class Ledger:
    """Names are POSIX paths below `root`. Threads may share one instance."""

    def __init__(self, root: Path, inputs: Iterable[Path] = ()) -> None:
        if root.exists() and not root.is_dir():
            raise UsageError(f"{root} is a file. The output must be a folder.")
        self.root = root
        self.blocked: dict[str, str] = {}
        """The files that were not written because the user has changed them, with messages."""
        self._inputs = {path.resolve() for path in inputs}
        self._entries = read_ledger(root)
        self._digests: dict[str, tuple[object, str]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder against other runs, and compact the ledger afterwards."""
        with exclusive(self.root):
            self._entries = read_ledger(self.root)
            for folder in {(self.root / name).parent for name in (*self._entries, LEDGER, "any")}:
                for partial in folder.glob(PARTIAL):
                    partial.unlink()
            yield
            kept = [self.own(name) or self.latest(name) for name in self.names() if self.has(name)]
            with replacing(self.root / LEDGER) as partial, partial.open("wb") as file:
                file.writelines(_line(entry).encode() for entry in kept)

    def protect(self, inputs: Iterable[Path]) -> None:
        self._inputs |= {path.resolve() for path in inputs}

    def is_input(self, name: str) -> bool:
        return (self.root / name).resolve() in self._inputs

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these would destroy an input, or a file that coseg never wrote."""
        for name in names:
            path = self.root / name
            if self.is_input(name):
                raise UsageError(
                    f"{path} is an input of this run and would be overwritten. "
                    "Choose another output folder."
                )
            if name not in self._entries and os.path.lexists(path):
                raise UsageError(
                    f"{path} would be overwritten, and coseg did not write it. "
                    "Move it away, or choose another output folder."
                )

    def names(self, prefix: str = "") -> list[str]:
        with self._lock:
            return sorted(name for name in self._entries if name.startswith(prefix))

    def has(self, name: str) -> bool:
        return (self.root / name).is_file()

    def latest(self, name: str) -> Entry:
        """The last entry for a file, even if the file has been changed or deleted since."""
        return self._entries.get(name, [{}])[-1]

    def own(self, name: str, key: str | None = None) -> Entry | None:
        """A file's entry, if the file is as coseg wrote it, and was made from `key` if given."""
        if name not in self._entries or not self.has(name):
            return None
        found = self._digest(name)
        entry = next((e for e in reversed(self._entries[name]) if e["sha256"] == found), None)
        return entry if entry and key in (None, entry["key"]) else None

    def is_changed(self, name: str) -> bool:
        """Whether something other than coseg's own file has this name."""
        return os.path.lexists(self.root / name) and not self.own(name)

    def write(self, name: str, content: bytes, key: str | None = None, **notes: Any) -> None:
        """`key` identifies all that the file was made from, and `notes` stay with it."""
        if self._admit(name, digest(content), key, notes):
            write_atomically(self.root / name, content)

    @contextmanager
    def streaming(self, name: str, key: str) -> Iterator[Path]:
        """A path to write to. The file gets its name once it is whole."""
        with suppress(_NotNeeded), replacing(self.root / name) as partial:
            yield partial
            if not self._admit(name, file_digest(partial), key, {}):
                raise _NotNeeded

    def amend(self, name: str, **notes: Any) -> None:
        """Change a file's entry without touching the file."""
        self._append({**self.latest(name), **notes}, replaces=True)

    def discard(self, name: str) -> None:
        """Delete a file if it is as coseg wrote it, and the folders that this leaves empty."""
        if self.own(name) and not self.is_input(name):
            patiently((self.root / name).unlink)
            self._append({**self.latest(name), "discarded": True})
            with suppress(OSError):
                for folder in list(Path(name).parents)[:-1]:
                    (self.root / folder).rmdir()

    def block(self, name: str, remedy: str = "Move it away to get the new one.") -> str:
        self.blocked[name] = f"{self.root / name} was edited, so it was not replaced. {remedy}"
        return self.blocked[name]

    def _admit(self, name: str, sha256: str, key: str | None, notes: Entry) -> bool:
        """Enter a file that is about to be written. False if it need not be, or may not."""
        if self.is_input(name):
            self.check([name])
        is_there = self.has(name) and self._digest(name) == sha256
        if self.is_changed(name) and not is_there:
            # If coseg has nothing new to put there, the user's version simply stands.
            if self.latest(name).get("sha256") != sha256:
                self.block(name)
            return False
        entry = {"version": _VERSION, "file": name, "sha256": sha256, "key": key, **notes}
        if entry != self.latest(name):
            self._append(entry)
        return not is_there

    def _append(self, entry: Entry, *, replaces: bool = False) -> None:
        with self._lock, (self.root / LEDGER).open("a") as ledger:
            ledger.write(_line(entry))
            earlier = [] if replaces else self._entries.get(entry["file"], [])
            self._entries[entry["file"]] = [*earlier, entry]

    def _digest(self, name: str) -> str:
        status = (self.root / name).stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if self._digests.get(name, (None,))[0] != stamp:
            self._digests[name] = (stamp, file_digest(self.root / name))
        return self._digests[name][1]


class _NotNeeded(Exception):
    """Abandons a streamed file."""


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Hold a folder against other runs."""
    (root / STATE).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(root / STATE / "lock").acquire(blocking=False)
    except Timeout as error:
        raise UsageError(f"Another coseg run is writing to {root}.") from error
    with lock:
        yield


def places_of(target: Path, output: Path) -> list[str]:
    """Ways to find an input from an output folder, whether the two move together or not."""
    target, output = target.resolve(), output.resolve()
    if target.anchor != output.anchor:
        return [str(target)]
    return [str(target), Path(os.path.relpath(target, output)).as_posix()]


def find_place(output: Path, places: Iterable[str]) -> Path | None:
    return next(((output / place).resolve() for place in places if (output / place).exists()), None)


def _line(entry: Entry) -> str:
    # The newline comes first, so that a line torn by a full disk cannot swallow the next.
    return "\n" + json.dumps(entry, sort_keys=True)
