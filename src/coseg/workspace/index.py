"""An index on disk: `index.sqlite` names the pictures, and `regions.bin` is scanned in place.

A picture's regions are written before the row that claims them is committed, and a row is only
reused once its deletion is. So whenever a run stops, the index is whole. Checksums in the database
reveal later damage to `regions.bin`.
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
from coseg.core.files import file_digest, write_atomically
from coseg.search.describe import Description, Words
from coseg.search.settings import REGIONS
from coseg.search.shortlist import quantised
from coseg.workspace import index_checks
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
# Older releases ignore this table, so it needs no new version. The picture's hash shows whether one
# of them has since reused the row.
_CHECKSUMS = (
    "CREATE TABLE IF NOT EXISTS checksums (row INTEGER PRIMARY KEY, sha256 TEXT, crc INTEGER)"
)
_SAMPLED_ROWS = 256


@dataclass(frozen=True)
class Entry:
    name: str
    stamp: str
    """The file's size and times. If they are unchanged, the file need not be hashed."""
    sha256: str


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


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
    def create(cls, root: Path, images: Path, model: str, width: int) -> IndexFolder:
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

    def is_current(self, entry: Entry) -> bool:
        """False if the picture was deleted or replaced. True if its folder is out of reach."""
        try:
            if self.images is None or not self.images.is_dir():
                return True
            path = self.images / entry.name
            return stamp_of(path) == entry.stamp or file_digest(path) == entry.sha256
        except FileNotFoundError, NotADirectoryError, IsADirectoryError:
            return False
        except OSError:
            return True

    def regions(self) -> tuple[Array, Array]:
        """(rows, REGIONS, width) int8 values mapped from disk, and the rows that are in use."""
        with self._database() as database:
            database.execute("BEGIN")  # Keeps an update from reusing rows while they are checked.
            checksums, regions = _checksums(database), self._mapped()
            if damaged := self._damaged(database, regions, checksums, _SAMPLED_ROWS):
                raise UsageError(
                    f"{self.root / _REGIONS} is missing or damaged for {len(damaged)} of "
                    f"{len(checksums)} pictures. Index their folder again to repair it."
                )
        live = np.array(sorted(checksums), np.int64)
        return regions[: live.max(initial=-1) + 1], live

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
    def updating(self, images: Path) -> Iterator[Update]:
        with exclusive(self.root), self._database(writing=True) as database:
            about = _about(self.root, images, self.model, self.width)
            database.execute("UPDATE about SET json = ?1 WHERE json != ?1", [about])
            database.commit()
            self.images = images
            damaged = self._drop_damaged(database)
            (self.root / _REGIONS).open("ab").close()
            with (self.root / _REGIONS).open("r+b") as file:
                yield Update(database, file, self.entries(), damaged)

    def _drop_damaged(self, database: sqlite3.Connection) -> list[Entry]:
        """Delete the rows whose regions are damaged, and give all others a checksum."""
        entries, checksums, regions = self.entries(), _checksums(database), self._mapped()
        damaged = self._damaged(database, regions, checksums, len(checksums))
        with database:
            database.execute(_CHECKSUMS)
            for table in ("images", "words", "checksums"):
                database.executemany(f"DELETE FROM {table} WHERE row = ?", zip(damaged))
            for row, checksum in checksums.items():
                if checksum is None and row not in damaged:
                    _record(database, row, entries[row], regions[row])
        return [entries[row] for row in damaged]

    def _mapped(self) -> Array:
        """The whole rows that the file has."""
        path = self.root / _REGIONS
        rows = path.stat().st_size // (REGIONS * self.width) if path.exists() else 0
        shape = (rows, REGIONS, self.width)
        return (
            np.asarray(np.memmap(path, np.int8, "r", shape=shape))
            if rows
            else np.zeros(shape, "i1")
        )

    def _damaged(
        self,
        database: sqlite3.Connection,
        regions: Array,
        checksums: dict[int, int | None],
        sample: int,
    ) -> set[int]:
        """Of the rows without a checksum, about `sample` are also compared with their words."""
        damaged = {row for row in checksums if not 0 <= row < len(regions)}
        unchecked = []
        for row, checksum in checksums.items():
            if row in damaged:
                continue
            if checksum is None:
                unchecked.append(row)
            elif checksum != index_checks.checksum(regions[row]):
                damaged.add(row)
        damaged.update(index_checks.not_unit_vectors(regions, unchecked))
        for row in unchecked[:: max(1, len(unchecked) // max(sample, 1))]:
            found = database.execute("SELECT deep FROM words WHERE row = ?", [row]).fetchone()
            if not (found and index_checks.fits_words(regions[row], found[0])):
                damaged.add(row)
        return damaged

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
            # Not a URI, in which SQLite refuses a Windows share's host. Not read-only either:
            # a reader may have to roll back a killed run's last transaction.
            with closing(sqlite3.connect(path, timeout=30)) as database:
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

    def __init__(
        self,
        database: sqlite3.Connection,
        file: Any,
        entries: dict[int, Entry],
        damaged: Sequence[Entry] = (),
    ) -> None:
        self.entries = entries
        self.damaged = damaged
        """Pictures that were taken out of the index because their regions were damaged."""
        self._database, self._file = database, file

    def rename(self, entries: dict[int, Entry]) -> None:
        """Keep these rows, under new names or stamps, and delete all others."""
        changed = [(row,) for row, entry in self.entries.items() if entries.get(row) != entry]
        with self._database as database:
            database.executemany("DELETE FROM images WHERE row = ?", changed)
            gone = [(row,) for (row,) in changed if row not in entries]
            database.executemany("DELETE FROM words WHERE row = ?", gone)
            database.executemany("DELETE FROM checksums WHERE row = ?", gone)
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
                _record(database, row, entry, regions)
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


def _checksums(database: sqlite3.Connection) -> dict[int, int | None]:
    """Each row in use, with its checksum, or None if a release without them wrote it."""
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'checksums'").fetchone():
        query = "SELECT row, crc FROM images LEFT JOIN checksums USING (row, sha256)"
    else:
        query = "SELECT row, NULL FROM images"
    return dict(database.execute(query))


def _record(database: sqlite3.Connection, row: int, entry: Entry, regions: Array) -> None:
    values = [row, entry.sha256, index_checks.checksum(regions)]
    database.execute("INSERT OR REPLACE INTO checksums VALUES (?, ?, ?)", values)


def _about(root: Path, images: Path, model: str, width: int) -> str:
    places = places_of(images, root)
    return json.dumps({"version": VERSION, "model": model, "width": width, "images": places})
