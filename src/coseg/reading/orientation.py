"""The eight ways in which a stored grid of pixels is turned and mirrored for display."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from coseg.core.arrays import Array
from coseg.reading.exif import read_exif

_META_BYTES = 1 << 22


@dataclass(frozen=True)
class Orientation:
    """An EXIF orientation: how the stored grid of pixels is turned for display."""

    tag: int = 1

    @classmethod
    def of(cls, image: Image.Image) -> Orientation:
        """The turn that the image's EXIF asks for."""
        return cls.from_tag(read_exif(image).get(ExifTags.Base.Orientation))

    @classmethod
    def from_tag(cls, tag: object) -> Orientation:
        return next((cls(valid) for valid in range(2, 9) if tag == valid), cls())

    @classmethod
    def from_matrix(cls, a: float, b: float, c: float, d: float) -> Orientation:
        """The nearest to a video's display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
        if abs(a) + abs(d) >= abs(b) + abs(c):
            return cls(((1, 2), (4, 3))[d < 0][a < 0])
        return cls(((5, 6), (8, 7))[b < 0][c < 0])

    @classmethod
    def of_heif(cls, file: BinaryIO) -> Orientation:
        """The rotation and mirroring of the primary image. HEIF decoders apply these, not EXIF."""
        shown = probe = np.arange(6).reshape(2, 3)
        for kind, content in _primary_properties(file):
            if kind == b"irot" and content:
                shown = np.rot90(shown, content[0] & 3)
            elif kind == b"imir" and content:
                shown = np.flip(shown, content[0] & 1)
        return next(o for o in map(cls, range(1, 9)) if np.array_equal(o.upright(probe), shown))

    def upright(self, stored: Array) -> Array:
        turned = stored.swapaxes(0, 1) if self.tag >= 5 else stored
        return np.ascontiguousarray(turned[self._flips()])

    def stored(self, upright: Array) -> Array:
        turned = upright[self._flips()]
        return np.ascontiguousarray(turned.swapaxes(0, 1) if self.tag >= 5 else turned)

    def _flips(self) -> tuple[slice, slice]:
        down, across = (-1 if self.tag in tags else 1 for tags in ((3, 4, 7, 8), (2, 3, 6, 7)))
        return slice(None, None, down), slice(None, None, across)


def _primary_properties(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """The property boxes of a HEIF file's primary item, in order (ISO/IEC 23008-12, 9.3)."""
    meta = dict(_boxes(io.BytesIO(dict(_boxes(file)).get(b"meta", b"")[4:])))
    groups = dict(_boxes(io.BytesIO(meta.get(b"iprp", b""))))
    properties = list(_boxes(io.BytesIO(groups.get(b"ipco", b""))))
    primary, links = (
        int.from_bytes(meta.get(b"pitm", b"")[4:]),
        io.BytesIO(groups.get(b"ipma", b"")),
    )
    version, flags, _ = (int.from_bytes(links.read(size)) for size in (1, 3, 4))
    width = 2 if flags & 1 else 1
    while item := links.read(4 if version else 2):
        for _ in range(int.from_bytes(links.read(1))):
            number = int.from_bytes(links.read(width)) % (1 << (8 * width - 1))
            if int.from_bytes(item) == primary and 0 < number <= len(properties):
                yield properties[number - 1]


def _boxes(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Each box's type and content, leaving out the pixels."""
    while len(header := file.read(8)) == 8:
        size, kind = int.from_bytes(header[:4]), header[4:]
        length = int.from_bytes(file.read(8)) - 16 if size == 1 else size - 8
        if not 0 <= length < 1 << 40:
            return
        end = file.tell() + length
        yield kind, b"" if kind == b"mdat" else file.read(min(length, _META_BYTES))
        file.seek(end)
