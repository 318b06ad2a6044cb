"""JPEG and PNG files rewritten with chosen metadata, without touching their compressed pixels."""

import re
import struct
import zlib

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd7\xff])")  # Not stuffing, restarts or padding.
_START_OF_SCAN, _END_OF_IMAGE, _JFIF, _EXIF, _ICC, _ADOBE = 0xDA, 0xD9, 0xE0, 0xE1, 0xE2, 0xEE
_CODING_MARKERS = {*range(0xC0, 0xD0), 0xDA, 0xDB, 0xDC, 0xDD}
_PIXEL_CHUNKS = b"IHDR PLTE tRNS IDAT gAMA cHRM sRGB cICP sBIT bKGD pHYs".split()


def rewritten_jpeg(file: bytes, exif: bytes) -> bytes | None:
    """The first image with its profile and this EXIF only, or None if it has no proper end."""
    header, position = b"", 2
    body: list[bytes] = []
    while found := _MARKER.search(file, position):
        marker, start = found[1][0], found.end()
        if marker == _END_OF_IMAGE:  # Trailers, videos and second images follow it.
            tags = _segment(_EXIF, b"Exif\0\0" + exif) if exif else b""
            return b"".join([b"\xff\xd8", header, tags, *body, b"\xff\xd9"])
        position = start + int.from_bytes(file[start : start + 2])
        content = file[start + 2 : position]
        if marker == _JFIF and content.startswith(b"JFIF\0"):
            header = _segment(marker, content[:12] + b"\0\0")  # Without its thumbnail.
        elif marker == _ADOBE and content.startswith(b"Adobe"):
            body.append(_segment(marker, content[:12]))  # It names the colour transform.
        elif marker in _CODING_MARKERS or (marker == _ICC and content.startswith(b"ICC_PROFILE\0")):
            body.append(_segment(marker, content))
        if marker == _START_OF_SCAN and (following := _MARKER.search(file, position)):
            body.append(file[position : following.start()])
            position = following.start()
    return None


def rewritten_png(file: bytes, exif: bytes, profile: bytes) -> bytes:
    """The chunks that decide how the still image looks, with this EXIF and profile."""
    chunks, position = [], 8
    while position + 12 <= len(file):
        length, kind = struct.unpack_from(">I4s", file, position)
        if kind == b"IEND":
            break
        if kind in _PIXEL_CHUNKS:
            chunks.append(file[position : position + length + 12])
        position += length + 12
    added = [_chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile))] if profile else []
    added += [_chunk(b"eXIf", exif)] if exif else []
    return b"".join([file[:8], *chunks[:1], *added, *chunks[1:], _chunk(b"IEND", b"")])


def _segment(marker: int, content: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
