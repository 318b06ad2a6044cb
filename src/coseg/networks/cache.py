"""The cache folder, and the deep features that are kept in it by content."""

import contextlib
import io
import os
import threading
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.core.files import write_atomically

_DEFAULT_MEGABYTES = 2000
_KEPT_SHARE = 0.8  # Evicting more than is needed spares listing the folder after every image.


def cache_folder() -> Path:
    return Path(os.environ.get("COSEG_CACHE_DIR") or platformdirs.user_cache_path("coseg"))


def feature_cache() -> ArrayCache | None:
    """The cache that the environment asks for."""
    megabytes = os.environ.get("COSEG_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise UsageError(f"COSEG_CACHE_MB must be a whole number, or 0; got {megabytes!r}.")
    limit = int(megabytes) * 10**6
    return _shared(cache_folder() / "features", limit) if limit else None


@cache
def _shared(folder: Path, limit: int) -> ArrayCache:
    return ArrayCache(folder, limit)


class ArrayCache:
    """Drops the least recently used. A damaged, full or read-only cache only costs time."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._room = 0
        self._lock = threading.Lock()

    def get(self, key: str) -> Array | None:
        path = self._folder / f"{key}.npy"
        try:
            array = np.load(path, allow_pickle=False)
        except OSError, ValueError, EOFError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return array

    def put(self, key: str, array: Array) -> None:
        content = io.BytesIO()
        np.save(content, array)
        with contextlib.suppress(OSError):
            with self._lock:
                self._room -= content.tell()
                if self._room < 0:
                    self._room = self._evict() - content.tell()
            write_atomically(self._folder / f"{key}.npy", content.getvalue())

    def _evict(self) -> int:
        """Returns the bytes that may be written before the next look."""
        # Features say much about private photos.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = sorted(
            (e.stat().st_mtime, e.stat().st_size, e.path) for e in os.scandir(self._folder)
        )
        kept = 0
        for _, size, path in reversed(files):
            if kept + size > _KEPT_SHARE * self._limit:
                Path(path).unlink(missing_ok=True)
            else:
                kept += size
        return int((1 - _KEPT_SHARE) * self._limit)
