"""Files that are either whole or not there, and the digests that recognise them."""

import hashlib
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes, scratch: Path | None = None) -> None:
    """Write by renaming a file from `scratch`, a folder on the same disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f"{uuid.uuid4().hex}.partial"
    try:
        partial.write_bytes(content)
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
