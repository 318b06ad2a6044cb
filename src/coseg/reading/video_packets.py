"""What a video's packets say about its frames, without decoding them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_INTRA_CODECS = ("mjpeg", "prores", "dnxhd", "ffv1", "huffyuv", "utvideo", "rawvideo", "png")
_MOST_REORDERED = 32
_START_CODE = re.compile(rb"\x00\x00\x01(.{3})", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Packet:
    pts: int | None
    dts: int | None
    size: int
    is_key: bool
    is_hidden: bool
    """Cut away by an edit list. It is decoded, but not shown."""
    is_one_frame: bool

    @classmethod
    def of(cls, packet: Any, codec: str, extradata: bytes) -> Packet:
        is_one = codec in _INTRA_CODECS or _is_one_frame(bytes(packet), codec, extradata)
        return cls(
            packet.pts, packet.dts, packet.size, packet.is_keyframe, packet.is_discard, is_one
        )


def display_order(packets: list[Packet], *, reorders: bool) -> list[int] | None:
    """The places of the packets that are shown, in order, or None if only decoding can tell.

    `reorders` is whether the decoder expects B-frames.
    """
    stamps = [packet.pts for packet in packets if packet.pts is not None]
    if not packets or len(set(stamps)) < len(packets) or not packets[0].is_key:
        return None
    if not all(packet.is_one_frame for packet in packets):
        return None
    order = sorted(range(len(packets)), key=stamps.__getitem__)
    moves = [abs(place - rank) for rank, place in enumerate(order)]
    # AVI and remuxed raw streams stamp B-frames in stored order. Joined streams jump back.
    if reorders != any(moves) or max(moves) > _MOST_REORDERED:
        return None
    decoding_times = [packet.dts for packet in packets if packet.dts is not None]
    if decoding_times != sorted(decoding_times):
        return None
    shown = [place for place in order if not packets[place].is_hidden]
    # Frames ahead of the first key frame refer to one that was cut off.
    return shown if shown and stamps[shown[0]] >= stamps[0] else None


def _is_one_frame(data: bytes, codec: str, extradata: bytes) -> bool:
    """Whether the packet starts exactly one visible picture."""
    if codec == "h264":  # A slice whose first macroblock is 0.
        units = _nal_headers(data, extradata, 4)
        return sum(unit[0] & 31 in (1, 5) and unit[1] >= 128 for unit in units) == 1
    if codec == "hevc":  # A first slice in the base layer.
        units = _nal_headers(data, extradata, 21)
        return sum(u[0] < 64 and not u[0] & 1 and u[1] < 8 and u[2] >= 128 for u in units) == 1
    if codec == "vp9":  # A superframe, or else show_existing_frame or show_frame.
        shift = data[0] >> 4 & 3 == 3
        return data[-1] >> 5 == 6 or bool(data[0] & 0b1010 >> shift)
    if codec == "vp8":
        return bool(data[0] & 0b10000)
    if codec == "mpeg4":  # Neither packed B-frames nor the tiny packets that stand in for them.
        return data.count(b"\0\0\1\xb6") == 1 and len(data) - data.index(b"\0\0\1\xb6") > 8
    if codec in ("mpeg1video", "mpeg2video"):
        return data.count(b"\0\0\1\0") == 1
    return codec == "av1"  # A temporal unit has one shown frame by definition.


def _nal_headers(data: bytes, extradata: bytes, size_field: int) -> Iterator[bytes]:
    """The first three bytes of each unit. MP4 and MKV give lengths, and others start codes."""
    if extradata[:1] != b"\1" or len(extradata) <= size_field:
        yield from _START_CODE.findall(data)
        return
    width, position = (extradata[size_field] & 3) + 1, 0
    while position + width + 3 <= len(data):
        yield data[position + width : position + width + 3]
        position += width + int.from_bytes(data[position : position + width])
