"""Files that are either whole or not there, and the digests that recognise them."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, content: bytes, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A name in `scratch`, a folder on the same disk, whose file is then renamed to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f"{uuid.uuid4().hex}.partial"
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """The SHA-256 of one bytes object, or a key for several values with stable reprs."""
    if len(parts) == 1 and isinstance(parts[0], bytes | memoryview):
        return hashlib.sha256(parts[0]).hexdigest()
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
