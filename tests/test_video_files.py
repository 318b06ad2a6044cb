"""Frame numbers, orientation, damage and the cost of decoding, for many kinds of video file."""

import struct
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from coseg.core.errors import ReadError
from coseg.reading import frame_spool
from coseg.reading.video import Video, to_rgb

COUNT = 130
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 80, 3), np.uint8), (640, 96))
FRAMES = [np.ascontiguousarray(TEXTURE[:, 3 * n : 3 * n + 128]) for n in range(COUNT)]
OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0", "g": "24"}
HEVC = {"x265-params": "log-level=none:pools=none:keyint=24"}


def write(path, codec="libx264", options=None, count=COUNT, first=0):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, {"g": "30", **(options or {})})
        context = stream.codec_context
        context.height, context.width = FRAMES[0].shape[:2]
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        context.time_base = Fraction(1, 25)
        for number, pixels in enumerate(FRAMES[:count], first):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = number, context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def remux(path, target, keep=slice(None), stamp=None):
    with av.open(path) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for place, packet in enumerate([p for p in old.demux() if p.size][keep]):
            if stamp:
                packet.pts = packet.dts = stamp(place) * packet.duration
            packet.stream = stream
            new.mux(packet)
    return target


def played(path):
    with av.open(path) as container:
        frames = []
        for packet in container.demux():
            with suppress(av.InvalidDataError):
                frames += packet.decode()
        return [to_rgb(frame, frame.width, frame.height) for frame in frames]


def assert_plays_the_same(video, expected, numbers):
    for number in numbers:
        assert np.array_equal(video.frame(number), expected[number]), number


@pytest.mark.parametrize(
    ("name", "arguments", "needs_scan"),
    [
        ("a.mp4", {}, False),
        ("one-gop.mp4", {"options": {"g": "999", "sc_threshold": "0"}}, False),
        ("no-b-frames.mp4", {"options": {"bf": "0"}}, False),
        ("edit-list.mp4", {"first": -7}, False),
        ("open.mp4", {"options": OPEN_GOP}, False),
        ("open.mkv", {"options": OPEN_GOP}, False),
        ("open.ts", {"options": OPEN_GOP}, False),
        ("a.mkv", {}, False),
        ("a.ts", {}, False),
        ("hevc.mp4", {"codec": "libx265", "options": HEVC}, False),
        ("hevc.ts", {"codec": "libx265", "options": HEVC}, False),
        ("vp9.webm", {"codec": "libvpx-vp9", "options": {"cpu-used": "8"}}, False),
        ("vp8.webm", {"codec": "libvpx"}, False),
        ("mpeg4.mp4", {"codec": "mpeg4"}, False),
        ("mpeg2.ts", {"codec": "mpeg2video", "options": {"bf": "2"}}, False),
        ("mjpeg.avi", {"codec": "mjpeg"}, False),
        ("mpeg4.avi", {"codec": "mpeg4", "options": {"bf": "2"}}, None),
        ("h264.avi", {}, None),
        ("a.h264", {}, True),
        ("interlaced.ts", {"options": {"flags": "+ildct"}}, True),
    ],
)
def test_frames_are_those_of_a_player_and_are_decoded_once(tmp_path, name, arguments, needs_scan):
    path = write(tmp_path / name, **arguments)
    expected, video = played(path), Video(path)
    count = len(expected)
    assert count == COUNT + arguments.get("first", 0) == len(video.times)
    assert needs_scan in (None, video.decoded_count > 1)
    if needs_scan is not None:
        assert video.times == pytest.approx(np.arange(count) / 25)
    swapped_pairs = [min(number ^ 1, count - 1) for number in range(count)]
    for order in (range(count), range(count)[::-1], swapped_pairs[::-1]):
        video.close()
        before = video.decoded_count
        assert_plays_the_same(video, expected, order)
        assert video.decoded_count - before <= 1.25 * count
    assert_plays_the_same(video, expected, np.random.default_rng(0).integers(0, count, 12).tolist())
    assert not video.is_damaged


@pytest.mark.parametrize("name", ["cut.mkv", "cut.ts", "stamped-in-stored-order.mp4"])
def test_packets_that_mislead_are_decoded(tmp_path, name):
    whole = write(tmp_path / f"a.{name.split('.')[1]}", options=OPEN_GOP)
    if name.startswith("cut"):
        with av.open(whole) as container:
            key = [n for n, packet in enumerate(container.demux()) if packet.is_keyframe][1]
        path = remux(whole, tmp_path / name, slice(key, None))
    else:
        path = remux(whole, tmp_path / name, stamp=lambda place: place)
    expected, video = played(path), Video(path)
    assert len(video.times) == len(expected)
    assert_plays_the_same(video, expected, range(len(expected))[::-1])


def test_going_backwards_works_with_little_room(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_spool, "_MOST_BYTES", 20 * FRAMES[0].size)
    path = write(tmp_path / "a.mp4", options={"g": "999", "sc_threshold": "0"})
    assert_plays_the_same(Video(path), played(path), range(COUNT)[::-1])


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((1, 0, 0, 1), lambda a: a),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda a: np.rot90(a, 2)),
        ((0, 1, -1, 0), lambda a: np.rot90(a, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, 1, 0), lambda a: a.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda a: np.rot90(a, 2).swapaxes(0, 1)),
    ],
)
def test_every_display_matrix(tmp_path, matrix, turn):
    path = write(tmp_path / "a.mp4", count=2)
    stored, content = Video(path).frame(1), bytearray(path.read_bytes())
    a, b, c, d = (65536 * value for value in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    video = Video(path)
    assert video.shape == turn(stored).shape[:2] and np.array_equal(video.frame(1), turn(stored))


@pytest.mark.parametrize(
    ("matrix", "levels", "yuv"),
    [(1, 1, (91, 100, 191)), (1, 2, (88, 97, 199)), (6, 1, (101, 94, 192)), (9, 1, (98, 97, 191))],
)
def test_the_matrix_and_range_tags_are_applied(matrix, levels, yuv):
    planes = np.repeat(np.uint8(yuv), [256, 64, 64]).reshape(24, 16)
    frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
    frame.colorspace, frame.color_range = matrix, levels
    assert np.abs(to_rgb(frame, 16, 16).astype(int) - (200, 60, 30)).max() <= 2


def overwrite(path, place, span):
    with av.open(path) as container:
        data = bytes([packet for packet in container.demux() if packet.size][place])
    spoilt = np.frombuffer(data, np.uint8).copy()
    spoilt[span(len(data))] = 255
    path.write_bytes(path.read_bytes().replace(data, spoilt.tobytes()))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.h264"])
def test_concealed_errors_are_damage(tmp_path, name):
    path = write(tmp_path / name, options={"sc_threshold": "0"})
    overwrite(path, 60, lambda size: slice(size // 2, size // 2 + 200))
    video = Video(path)
    for number in range(len(video.times)):
        video.frame(number)
    assert video.is_damaged and len(video.times) == COUNT


def test_a_frame_that_does_not_decode_fails_alone_and_cheaply(tmp_path):
    path = write(tmp_path / "a.avi", "mjpeg")
    expected = played(path)
    overwrite(path, 60, lambda size: slice(2, size))
    video = Video(path)
    for _ in range(2):
        assert_plays_the_same(video, expected, [59, 61])
        with pytest.raises(ReadError, match="Frame 60 "):
            video.frame(60)
    assert video.is_damaged and video.decoded_count < 10


def test_a_damaged_motion_jpeg_frame_is_shown_and_noted(tmp_path):
    path = write(tmp_path / "a.avi", "mjpeg", count=9)
    with av.open(path) as container:
        data = bytes(list(container.demux())[4])
    spoilt = data[:-300] + b"\xff\x00" * 50 + data[-200:]
    path.write_bytes(path.read_bytes().replace(data, spoilt))
    video = Video(path)
    assert_plays_the_same(video, played(path), range(9))
    assert video.is_damaged


def test_frames_that_the_container_loses_are_damage(tmp_path):
    path = write(tmp_path / "a.webm", "libvpx")
    with av.open(path) as container:
        block = list(container.demux())[40].pos
    content = bytearray(path.read_bytes())
    content[block - 4 : block] = bytes(4)
    path.write_bytes(content)
    for video in (Video(path), Video(path)):
        assert len(video.times) < COUNT and video.is_damaged
