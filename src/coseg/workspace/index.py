"""An index on disk: `index.sqlite` names the pictures, and `regions.bin` is scanned in place.

A picture's regions are written before the row that claims them is committed, and a row is only
reused once its deletion is. So whenever a run stops, the index is whole.
"""

import itertools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array, unit
from coseg.core.colour import BINS
from coseg.core.errors import UsageError
from coseg.core.files import write_atomically
from coseg.search.describe import Description, Words
from coseg.search.settings import REGIONS
from coseg.search.shortlist import quantised
from coseg.workspace.ledger import exclusive, find_place, places_of

VERSION = 1
_DATABASE, _REGIONS = "index.sqlite", "regions.bin"
_SCHEMA = """
CREATE TABLE about (json TEXT NOT NULL);
CREATE TABLE images (row INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT, sha256 TEXT);
CREATE TABLE words (
    row INTEGER PRIMARY KEY, height INTEGER, labels BLOB, deep BLOB, colours BLOB, weights BLOB
);
"""


@dataclass(frozen=True)
class Entry:
    name: str
    stamp: str
    """The file's size and times. While they stay, so does its content."""
    sha256: str


class IndexFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        with self._database() as database:
            about = json.loads(database.execute("SELECT json FROM about").fetchone()[0])
            if about["version"] > VERSION:
                raise UsageError(f"{root} was made by a newer coseg. Upgrade to use it.")
            self.model: str = about["model"]
            self.width = int(about["width"])
            self.images = find_place(root, about["images"])
            """The folder of pictures, if it is still to be found."""

    @classmethod
    def create(cls, root: Path, images: Path, model: str, width: int) -> "IndexFolder":
        """The index in this folder, new if there is none."""
        if root.is_file() or ((root / _REGIONS).exists() and not (root / _DATABASE).exists()):
            raise UsageError(f"{root} is in the way of the index. Choose another folder.")
        if not (root / _DATABASE).exists():
            with closing(sqlite3.connect(":memory:")) as database:
                database.executescript(_SCHEMA)
                about = _about(root, images, model, width)
                database.execute("INSERT INTO about VALUES (?)", [about]).connection.commit()
                write_atomically(root / _DATABASE, database.serialize())
        return cls(root)

    def entries(self) -> dict[int, Entry]:
        with self._database() as database:
            rows = database.execute("SELECT * FROM images")
            return {row: Entry(os.fsdecode(name), *rest) for row, name, *rest in rows}

    def regions(self) -> tuple[Array, Array]:
        """(rows, REGIONS, width) int8 values mapped from disk, and the rows that are in use."""
        with self._database() as database:
            listed = database.execute("SELECT group_concat(row) FROM images").fetchone()[0]
            live = np.sort(np.fromstring(listed or "", np.int64, sep=","))
            if not len(live):
                return np.zeros((0, REGIONS, self.width), np.int8), live
            if live[0] < 0:
                raise ValueError("a row is negative")
            shape = (live[-1] + 1, REGIONS, self.width)
            return np.asarray(np.memmap(self.root / _REGIONS, np.int8, "r", shape=shape)), live

    def read(self, rows: Iterable[int]) -> dict[int, tuple[Entry, Words]]:
        """Rows that another run has deleted meanwhile are left out."""
        query = "SELECT * FROM images JOIN words USING (row) WHERE row = ?"
        with self._database() as database:
            found = (database.execute(query, [int(row)]).fetchone() for row in rows)
            return {
                row: (Entry(os.fsdecode(name), stamp, sha256), self._words(*words))
                for row, name, stamp, sha256, *words in filter(None, found)
            }

    @contextmanager
    def updating(self, images: Path) -> Iterator["Update"]:
        with exclusive(self.root), self._database(writing=True) as database:
            about = _about(self.root, images, self.model, self.width)
            database.execute("UPDATE about SET json = ?1 WHERE json != ?1", [about])
            database.commit()
            self.images = images
            (self.root / _REGIONS).open("ab").close()
            with (self.root / _REGIONS).open("r+b") as file:
                yield Update(database, file, self.entries())

    def _words(self, height: int, labels: bytes, deep: bytes, colours: bytes, mass: bytes) -> Words:
        weights = np.frombuffer(mass, "<f4")
        words = Words(
            np.frombuffer(labels, np.uint8).reshape(height, -1),
            unit(np.frombuffer(deep, np.int8).reshape(len(weights), self.width).astype("f4")),
            unit(np.frombuffer(colours, np.uint8).reshape(len(weights), BINS).astype("f4")),
            weights,
        )
        if len(words.sizes) != len(weights) or not (words.sizes.all() and (weights > 0).all()):
            raise ValueError("a picture's words do not fit together")
        return words

    @contextmanager
    def _database(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        path = (self.root / _DATABASE).absolute()
        if not path.is_file():
            raise UsageError(f"{self.root} holds no index. Make one with coseg index.")
        try:
            # Even a reader may have to undo a killed run's last step.
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", 30, uri=True)) as database:
                database.execute("PRAGMA trusted_schema = OFF")
                yield database
        except UsageError:
            raise
        except (sqlite3.Error, ValueError, KeyError, TypeError, OSError, OverflowError) as error:
            if writing and not isinstance(error, sqlite3.Error):
                raise
            raise UsageError(
                f"The index in {self.root} cannot be used ({error}). If it is damaged, delete it "
                "and run coseg index again."
            ) from error


class Update:
    """Changes to an index. Each call is committed by itself."""

    def __init__(self, database: sqlite3.Connection, file: Any, entries: dict[int, Entry]) -> None:
        self.entries = entries
        self._database, self._file = database, file

    def rename(self, entries: dict[int, Entry]) -> None:
        """Keep these rows, under new names or stamps, and delete all others."""
        changed = [(row,) for row, entry in self.entries.items() if entries.get(row) != entry]
        with self._database as database:
            database.executemany("DELETE FROM images WHERE row = ?", changed)
            gone = [(row,) for (row,) in changed if row not in entries]
            database.executemany("DELETE FROM words WHERE row = ?", gone)
            for (row,) in changed:
                if row in entries:
                    self._insert(row, entries[row])
        self.entries = entries
        self._free = (row for row in itertools.count() if row not in entries)

    def add(self, pictures: Sequence[tuple[Entry, Description]]) -> None:
        with self._database as database:
            for (entry, description), row in zip(pictures, self._free):
                regions, words = quantised(description.regions), description.words
                self._file.seek(row * regions.size)
                self._file.write(regions.tobytes())
                self._insert(row, entry)
                blobs = (
                    words.labels,
                    quantised(words.deep),
                    np.rint(255 * words.colours).astype(np.uint8),
                    words.weights.astype("<f4"),
                )
                values = [row, len(words.labels), *(blob.tobytes() for blob in blobs)]
                database.execute("INSERT INTO words VALUES (?, ?, ?, ?, ?, ?)", values)
            self._file.flush()
            os.fsync(self._file.fileno())

    def _insert(self, row: int, entry: Entry) -> None:
        values = [row, os.fsencode(entry.name), entry.stamp, entry.sha256]
        self._database.execute("INSERT INTO images VALUES (?, ?, ?, ?)", values)


def _about(root: Path, images: Path, model: str, width: int) -> str:
    places = places_of(images, root)
    return json.dumps({"version": VERSION, "model": model, "width": width, "images": places})
