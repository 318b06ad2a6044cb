"""`object.npz`: named arrays and one JSON header, without pickle."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.core.files import digest
from coseg.core.method import Learned
from coseg.core.segmentation import DEFAULT_LABEL
from coseg.workspace.object_arrays import from_arrays, to_arrays

VERSION = 2
SIZE_LIMIT = 256 * 2**20


@dataclass(frozen=True)
class ObjectFile:
    learned: Learned
    label: str = DEFAULT_LABEL
    options: Mapping[str, str | float] = field(default_factory=dict)
    """Those that it was learned with, such as the quality. `coseg.load` applies it with them."""

    @property
    def digest(self) -> str:
        """Identifies all in it that decides a mask."""
        return digest(replace(self, label="", options={}).encode())

    def encode(self) -> bytes:
        fields, arrays = to_arrays(self.learned)
        own = {"version": VERSION, "label": self.label, "options": dict(self.options)}
        header = json.dumps(fields | own, sort_keys=True)
        buffer = io.BytesIO()
        # Not np.savez: equal objects must give equal bytes, whatever the time of day.
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in sorted({**arrays, "header": np.array(header)}.items()):
                member = io.BytesIO()
                np.save(member, array, allow_pickle=False)
                archive.writestr(
                    zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), zipfile.ZIP_DEFLATED
                )
        return buffer.getvalue()


def read_object(path: Path) -> ObjectFile:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > SIZE_LIMIT:
                raise ValueError(f"it unpacks to more than {SIZE_LIMIT >> 20} MB")
            arrays = {Path(name).stem: _array(archive.read(name)) for name in archive.namelist()}
        header = json.loads(str(arrays.pop("header")))
        if header["version"] > VERSION:
            raise UsageError(f"{path} was saved by a newer coseg. Upgrade to use it.")
        label, options = str(header.get("label", DEFAULT_LABEL)), dict(header.get("options", {}))
        return ObjectFile(from_arrays(header, arrays), label, options)
    except UsageError:
        raise
    except (
        OSError,
        ValueError,
        LookupError,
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
