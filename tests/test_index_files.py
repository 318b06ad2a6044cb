"""An index's files: damage, repair, older indexes and stale pictures. No network is run."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from coseg.core.arrays import unit
from coseg.core.colour import BINS
from coseg.core.errors import UsageError
from coseg.core.progress import Progress
from coseg.search.describe import Description, Words
from coseg.search.settings import REGIONS
from coseg.tasks import indexing
from coseg.workspace.index import IndexFolder

WIDTH = 384
ROW = REGIONS * WIDTH


def describe(backbone, source):
    random = np.random.default_rng(int(source.digest, 16))
    deep, weights = unit(random.normal(size=(32, WIDTH))), np.full(32, 1 / 32)
    words = Words(np.arange(32, dtype=np.uint8).reshape(4, 8), deep, np.ones((32, BINS)), weights)
    return Description(unit(deep.reshape(REGIONS, -1, WIDTH).sum(1)), words)


def update(root):
    backbone = SimpleNamespace(identity="stand-in", width=WIDTH)
    return indexing.update_index(root / "photos", root / "index", backbone, Progress(False), map)


def regions_by_name(root):
    index = IndexFolder(root / "index")
    (regions, live), entries = index.regions(), index.entries()
    return {entries[row].name: regions[row].tobytes() for row in live}


def execute(root, statement):
    with closing(sqlite3.connect(root / "index/index.sqlite")) as database, database:
        database.execute(statement)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "_describe", describe)
    root = tmp_path / "a #1 ?100% é"
    (root / "photos").mkdir(parents=True)
    for number in range(4):
        (root / f"photos/{number}.png").write_text(str(number))
    update(root)
    return root


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.parametrize(
    ("damage", "rows"),
    [
        (lambda data: None, 4),
        (lambda data: b"", 4),
        (lambda data: data[:-1], 1),
        (lambda data: bytes(len(data)), 4),
        (lambda data: data[:4096] + bytes(512) + data[4608:], 1),
        (lambda data: data[:ROW] + np.random.default_rng(0).bytes(ROW) + data[2 * ROW :], 1),
        (lambda data: data[ROW : 2 * ROW] + data[:ROW] + data[2 * ROW :], 2),
    ],
)
def test_damaged_regions_are_refused_and_then_repaired(root, damage, rows, has_checksums):
    if not has_checksums:
        execute(root, "DROP TABLE checksums")
    sound, path = regions_by_name(root), root / "index/regions.bin"
    content = damage(path.read_bytes())
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UsageError, match=f"damaged for {rows} of 4"):
        regions_by_name(root)
    (root / "photos/new.png").write_text("new")
    changes = update(root)
    assert (changes.added, changes.repaired, changes.removed) == (rows + 1, rows, 0)
    assert sound.items() < regions_by_name(root).items()


def test_an_older_index_gains_checksums_that_catch_one_bit(root):
    execute(root, "DROP TABLE checksums")
    assert update(root).added == 0
    content = bytearray((root / "index/regions.bin").read_bytes())
    content[5000] ^= 1
    (root / "index/regions.bin").write_bytes(content)
    with pytest.raises(UsageError, match="damaged for 1 of 4"):
        regions_by_name(root)


def test_a_row_that_an_older_release_reused_is_sound(root):
    execute(root, "UPDATE checksums SET sha256 = 'the picture before', crc = 0 WHERE row = 1")
    assert len(regions_by_name(root)) == 4


def test_an_index_on_a_windows_share(root, monkeypatch):
    # There, a path's URI has a host, which SQLite refuses.
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server{path.as_posix()}")
    assert update(root).added == 0 and len(regions_by_name(root)) == 4


def test_deleted_and_replaced_pictures_are_not_current(root):
    index, photos = IndexFolder(root / "index"), root / "photos"
    entries = sorted(index.entries().values(), key=lambda entry: entry.name)
    (photos / "0.png").unlink()
    (photos / "1.png").write_text("other")
    os.utime(photos / "2.png", (0, 0))
    assert [index.is_current(entry) for entry in entries] == [False, False, True, True]
    photos.rename(root / "unplugged")
    for folder in (index, IndexFolder(root / "index")):
        assert all(map(folder.is_current, entries))
