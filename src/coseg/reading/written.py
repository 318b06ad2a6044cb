"""Reading an output folder's ledger, which lists the files that coseg wrote there."""

import json
import os
from pathlib import Path, PurePosixPath
from typing import Any

STATE = ".coseg"
LEDGER = f"{STATE}/ledger.jsonl"

Entry = dict[str, Any]
"""One line: `file`, `sha256` and `key`, and whatever the writer noted with them."""


def read_ledger(root: Path) -> dict[str, list[Entry]]:
    """Each file's entries, the oldest first."""
    path = root / LEDGER
    entries: dict[str, list[Entry]] = {}
    for line in path.read_bytes().splitlines() if os.path.isfile(path) else []:  # noqa: PTH113
        try:
            entry = json.loads(line)
            name = PurePosixPath(entry["file"])
            is_inside = not name.is_absolute() and ".." not in name.parts
            if is_inside and {"sha256", "key"} <= entry.keys():
                entries.setdefault(entry["file"], []).append(entry)
        except ValueError, KeyError, TypeError:
            continue  # Its file then counts as the user's, and is never overwritten.
    return entries


def written_files(folder: Path) -> frozenset[Path]:
    """What coseg wrote below this folder, if it is an output folder."""
    return frozenset(folder / name for name in read_ledger(folder))
