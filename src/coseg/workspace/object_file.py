"""`object.npz`: named arrays and one JSON header, without pickle."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import UsageError

VERSION = 1
SIZE_LIMIT = 256 * 2**20


@dataclass(frozen=True)
class StoredObject:
    header: dict[str, Any]
    """Holds at least `method`."""
    arrays: dict[str, Array]

    def encode(self) -> bytes:
        header = json.dumps({**self.header, "version": VERSION}, sort_keys=True)
        buffer = io.BytesIO()
        # Not np.savez: equal objects must give equal bytes, whatever the time of day.
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in sorted({**self.arrays, "header": np.array(header)}.items()):
                member = io.BytesIO()
                np.save(member, array, allow_pickle=False)
                archive.writestr(
                    zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), zipfile.ZIP_DEFLATED
                )
        return buffer.getvalue()

    def save(self, path: str | Path) -> None:
        """Write to a file that does not exist yet."""
        with Path(path).open("xb") as file:
            file.write(self.encode())


def read_object(path: Path) -> StoredObject:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > SIZE_LIMIT:
                raise ValueError(f"it unpacks to more than {SIZE_LIMIT >> 20} MB")
            arrays = {Path(name).stem: _array(archive.read(name)) for name in archive.namelist()}
        header = json.loads(str(arrays.pop("header")))
        if header["version"] > VERSION:
            raise UsageError(f"{path} was saved by a newer coseg. Upgrade to use it.")
        return StoredObject({**header, "method": str(header["method"])}, arrays)
    except UsageError:
        raise
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise UsageError(f"{path} is not an object.npz that coseg can read ({error}).") from error


def _array(npy: bytes) -> Array:
    file = io.BytesIO(npy)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if math.prod(shape) * dtype.itemsize > len(npy):
        raise ValueError("an array is shorter than it claims")
    return np.load(io.BytesIO(npy), allow_pickle=False)
