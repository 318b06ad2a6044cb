"""Decoded frames in a temporary file, for walking backwards through a long group of pictures."""

import math
import shutil
import tempfile
from contextlib import suppress
from typing import IO

import numpy as np

from coseg.core.arrays import Rgb, Shape

_MOST_BYTES = 4 * 2**30


class FrameSpool:
    """Only a cache: frames that do not fit, or meet a full disk, are decoded again."""

    def __init__(self, shape: Shape) -> None:
        self._shape = (*shape, 3)
        self._bytes = math.prod(self._shape)
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self._file: IO[bytes] | None = None

    def make_room(self, wanted: range, kept: range) -> range:
        """Drop the frames outside `kept`, and return the end of `wanted` that fits."""
        if self._file is None:
            with suppress(OSError):
                room = min(_MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
                self._free = list(reversed(range(min(room // self._bytes, 100_000))))
        self._free += [
            self._slots.pop(number) for number in list(self._slots) if number not in kept
        ]
        return wanted[max(0, len(wanted) - len(self._free)) :]

    def put(self, number: int, pixels: Rgb) -> None:
        if self._file and self._free and number not in self._slots:
            with suppress(OSError):
                self._file.seek(self._free[-1] * self._bytes)
                self._file.write(pixels.data)
                self._file.flush()
                self._slots[number] = self._free.pop()

    def get(self, number: int) -> Rgb | None:
        if self._file and number in self._slots:
            with suppress(OSError):
                pixels = np.empty(self._shape, np.uint8)
                self._file.seek(self._slots[number] * self._bytes)
                if self._file.readinto(pixels.data) == self._bytes:  # type: ignore[attr-defined]
                    return pixels
        return None

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        self._file, self._slots, self._free = None, {}, []
