"""Files that are either whole or not there, and the digests that recognise them."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

PARTIAL = ".*.coseg-partial"
"""The pattern of files that are still being written."""
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 2.0)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, and so on its disk, whose file is then renamed to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL.replace("*", uuid.uuid4().hex))
    try:
        yield partial
        patiently(lambda: partial.replace(path))
    finally:
        partial.unlink(missing_ok=True)


def patiently(change: Callable[[], object]) -> None:
    """Retry for a few seconds: Windows cannot replace or delete a file while a reader has it."""
    for seconds in _RETRY_SECONDS:
        try:
            change()
            return
        except PermissionError:
            time.sleep(seconds)
    change()


@cache
def code_digest() -> str:
    """Identifies coseg's source, so that no result is reused after an algorithm has changed."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(b"".join(path.read_bytes() for path in files))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """The SHA-256 of one bytes object, or a key for several values with stable reprs."""
    if len(parts) == 1 and isinstance(parts[0], bytes | memoryview):
        return hashlib.sha256(parts[0]).hexdigest()
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def encode_json(value: object) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()
