"""An output folder that knows which files in it are its own, and what they were made from.

The ledger `.coseg/ledger.jsonl` gets a line before each file appears. So whenever a run stops,
every file that it wrote is whole and can be recognised by its digest.
"""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock, Timeout

from coseg.core.errors import UsageError
from coseg.core.files import digest, file_digest, replacing, write_atomically

STATE = ".coseg"
_LEDGER = "ledger.jsonl"
_VERSION = 1

Entry = dict[str, Any]


class OutputFolder:
    """Names are POSIX paths below `root`. Threads may share one instance."""

    def __init__(self, root: Path, inputs: Iterable[Path] = ()) -> None:
        if root.exists() and not root.is_dir():
            raise UsageError(f"{root} is a file. The output must be a folder.")
        self.root = root
        self._inputs = {path.resolve() for path in inputs}
        self._entries = _read_ledger(root)
        self._lock = threading.Lock()

    def is_input(self, name: str) -> bool:
        return (self.root / name).resolve() in self._inputs

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these would destroy an input, or a file that coseg did not write."""
        for name in names:
            path = self.root / name
            if self.is_input(name):
                raise UsageError(
                    f"{path} is an input of this run and would be overwritten. "
                    "Choose another output folder."
                )
            if os.path.lexists(path) and self._entry(name) is None:
                raise UsageError(
                    f"{path} would be overwritten, and coseg did not write it, or it was edited "
                    "since. Move it away, or choose another output folder."
                )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder against other runs, and tidy the ledger afterwards."""
        state = self.root / STATE
        with exclusive(self.root):
            self._entries = _read_ledger(self.root)
            for partial in state.glob("*.partial"):
                partial.unlink()
            yield
            current = [
                self._entry(name) or entries[-1]
                for name, entries in sorted(self._entries.items())
                if (self.root / name).exists()
            ]
            write_atomically(state / _LEDGER, "".join(map(_line, current)).encode())

    def write(self, name: str, content: bytes, key: str | None = None, **facts: Any) -> None:
        """Write a file. `key` names all that it was made from, and `facts` stay with it."""
        self._enter(name, digest(content), key, facts)
        write_atomically(self.root / name, content, self.root / STATE)

    @contextmanager
    def streaming(self, name: str) -> Iterator[Path]:
        """A path to write to. The file gets its name once it is whole."""
        with replacing(self.root / name, self.root / STATE) as partial:
            yield partial
            self._enter(name, file_digest(partial), None, {})

    def _enter(self, name: str, sha256: str, key: str | None, facts: Entry) -> None:
        self.check([name])
        entry = {"version": _VERSION, "file": name, "sha256": sha256, "key": key, **facts}
        with self._lock, (self.root / STATE / _LEDGER).open("a") as ledger:
            ledger.write(_line(entry))
            self._entries.setdefault(name, []).append(entry)

    def recall(self, name: str, key: str) -> Entry | None:
        """The facts of a file, if it is there and was made from the same things."""
        entry = self._entry(name)
        return entry if entry and entry["key"] == key else None

    def names(self, prefix: str) -> list[str]:
        return [name for name in self._entries if name.startswith(prefix)]

    def facts(self, name: str) -> Entry:
        return self._entry(name) or {}

    def made_from(self, name: str) -> str | None:
        """The digest of the image that a mask was last written for, even if it was edited since."""
        return self._entries.get(name, [{}])[-1].get("image_sha256")

    def discard(self, name: str) -> None:
        """Delete a file if it is as coseg wrote it."""
        if self._entry(name) and not self.is_input(name):
            (self.root / name).unlink()

    def _entry(self, name: str) -> Entry | None:
        path = self.root / name
        if name not in self._entries or not path.is_file():
            return None
        found = file_digest(path)
        return next((e for e in reversed(self._entries[name]) if e["sha256"] == found), None)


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
    beside = [Path(os.path.relpath(target, output)).as_posix()] * (target.anchor == output.anchor)
    return [str(target), *beside]


def find_place(output: Path, places: Iterable[str]) -> Path | None:
    return next(((output / place).resolve() for place in places if (output / place).exists()), None)


def written_files(folder: Path) -> frozenset[Path]:
    """What coseg wrote below this folder, if it is an output folder."""
    return frozenset(folder / name for name in _read_ledger(folder))


def _line(entry: Entry) -> str:
    # The newline comes first, so that a line torn by a full disk cannot swallow the next.
    return "\n" + json.dumps(entry, sort_keys=True)


def _read_ledger(root: Path) -> dict[str, list[Entry]]:
    path = root / STATE / _LEDGER
    entries: dict[str, list[Entry]] = {}
    for line in path.read_bytes().splitlines() if os.path.isfile(path) else []:  # noqa: PTH113
        try:
            entry = json.loads(line)
            name = PurePosixPath(entry["file"])
            if (
                {"sha256", "key"} <= entry.keys()
                and not name.is_absolute()
                and ".." not in name.parts
            ):
                entries.setdefault(entry["file"], []).append(entry)
        except (ValueError, KeyError, TypeError):
            continue  # A torn line: its file was never written.
    return entries
