"""Tests that reveal damage to an index's regions.

Rows have a checksum. Those of release 0.1 have none until the next update, and are judged by what
sound regions always satisfy.
"""

import zlib

import numpy as np

from coseg.core.arrays import Array
from coseg.search.shortlist import LEVELS

_CHUNK = 2048
_LENGTH_SLACK = 0.01  # Rounding to 8 bits changes a length by about 0.001.
_SPAN_SLACK = 0.15  # Rounding leaves about 0.03, and a similar picture's regions over 0.2.


def checksum(regions: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(regions).data)


def not_unit_vectors(regions: Array, rows: list[int]) -> list[int]:
    """The rows with a region whose length is not 1."""
    found: list[int] = []
    for start in range(0, len(rows), _CHUNK):
        chunk = np.array(rows[start : start + _CHUNK])
        values = regions[chunk]
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", *[values.astype(np.float32)] * 2)) / LEVELS
        is_clipped = (values.max(2) == 127) | (values.min(2) == -127)
        least = np.where(is_clipped, 0.7, 1 - _LENGTH_SLACK)
        found += chunk[((lengths < least) | (lengths > 1 + _LENGTH_SLACK)).any(1)].tolist()
    return found


def fits_words(regions: Array, deep: object) -> bool:
    """Whether these are the same picture's regions: all but the first are sums of its words."""
    width = regions.shape[1]
    if not isinstance(deep, bytes) or not deep or len(deep) % width:
        return False
    words = np.frombuffer(deep, np.int8).reshape(-1, width)
    basis = np.linalg.qr(words.T.astype(np.float32))[0]
    parts = regions[1:].astype(np.float32) / LEVELS
    return bool(np.linalg.norm(parts - parts @ basis @ basis.T, axis=1).max() <= _SPAN_SLACK)
