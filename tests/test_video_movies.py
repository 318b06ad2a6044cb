"""What a track gives to editing programs and to other trackers' tools."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest
from conftest import load

import coseg
from coseg.core.errors import UsageError
from coseg.reading.video import Video, to_rgb

RATE, SHAPE, BEEP = 48_000, (49, 67), 0.2


def scene(number):
    """Two squares, numbered 3 and 7. The second is missing from frames 2 and 3."""
    ids = np.zeros(SHAPE, np.uint8)
    ids[8:24, 4 + number : 20 + number], ids[28:44, 40:60] = 3, 7 * (number not in (2, 3))
    palette = np.zeros((8, 3), np.uint8)
    palette[[0, 3, 7]] = (20, 90, 40), (230, 60, 50), (240, 220, 90)
    return palette[ids], ids


def record(path, times, *, clock, sound_from=0.0, rate=25):
    """An anamorphic clip whose sound is silent until BEEP seconds after the first frame."""
    with av.open(path, "w") as container:
        video = container.add_stream("ffv1" if path.suffix == ".mkv" else "png", rate)
        context = video.codec_context
        context.height, context.width = SHAPE
        context.pix_fmt = "bgr0" if path.suffix == ".mkv" else "rgb24"
        context.time_base, context.sample_aspect_ratio = clock, Fraction(4, 3)
        video.metadata["timecode"] = "01:00:10:05"
        audio = container.add_stream(
            "flac" if path.suffix == ".mkv" else "aac", RATE, layout="stereo"
        )
        for number, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(scene(number)[0], "rgb24")
            frame.pts, frame.time_base = round(time / clock), clock
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        seconds = sound_from + np.arange(RATE) / RATE
        wave = 9000 * np.sin(5000 * seconds) * (seconds > times[0] + BEEP)
        samples = av.AudioFrame.from_ndarray(wave.repeat(2)[None].astype(np.int16), "s16", "stereo")
        samples.sample_rate, samples.time_base = RATE, Fraction(1, RATE)
        samples.pts = round(sound_from * RATE)
        container.mux([*audio.encode(samples), *audio.encode(None)])
    return path


def tracked(clip, out, formats):
    examples = {number: scene(number)[1] for number in range(8)}
    return coseg.track(clip, examples=examples, output=out, export=formats, quality="fast")


NTSC = Fraction(24000, 1001)
CLIPS = {
    "ntsc.mkv": ([n / NTSC + 0.0 for n in range(8)], {"rate": NTSC, "sound_from": 0.1}),
    "late.mkv": ([0.4 + n / 25 for n in range(8)], {}),
    "varying.mov": ([0, 0.033, 0.066, 0.2, 0.233, 0.5, 0.533, 0.566], {}),
}


@pytest.mark.parametrize("name", CLIPS)
def test_prores_keeps_times_pixel_shape_and_sound(tmp_path, name):
    times, options = CLIPS[name]
    clip = record(tmp_path / name, times, clock=Fraction(1, 1000), **options)
    tracked(clip, tmp_path / "out", "prores")
    path = tmp_path / "out/exports/prores/cutout.mov"
    movie = Video(path)
    assert movie.times == pytest.approx(np.subtract(times, times[0]), abs=1e-5)
    assert (movie.pixel_aspect, movie.timecode) == (Fraction(4, 3), "01:00:10:05")
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.codec_tag == "ap4h"
        sound = np.hstack([f.to_ndarray()[0, ::2] for f in container.decode(audio=0)]) / 2**31
    assert np.argmax(np.abs(sound) > 0.1) / RATE == pytest.approx(BEEP, abs=0.003)
    assert len(sound) / RATE == pytest.approx(movie.times[-1] + 0.04, abs=0.01)
    with av.open(path) as container:
        for number, frame in enumerate(container.decode(video=0)):
            image, ids = scene(number)
            assert np.array_equal(frame.to_ndarray(format="rgba")[..., 3] > 127, ids > 0)
            errors = np.abs(to_rgb(frame, *SHAPE[::-1]) - image.astype(int))
            assert np.median(errors[ids > 0]) <= 1


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("track")
    clip = record(folder / "a.mkv", [n / 25 for n in range(8)], clock=Fraction(1, 25))
    tracked(clip, folder / "out", ["coco", "voc", "mot"])
    return folder / "out"


def test_mattes_can_be_added_and_are_not_written_twice(out):
    assert coseg.export(out, "matte") == {}
    for name, wanted in (("matte", (3, 7)), ("matte-3", 3), ("matte-7", 7)):
        movie = Video(out / f"exports/matte/{name}.mov")
        for number in (0, 2):
            frame = movie.frame(number)[..., 1]
            assert np.array_equal(frame > 127, np.isin(scene(number)[1], wanted))
        assert frame.min() == 0 and movie.frame(0).max() == 255
    written = (out / "exports/matte/matte.mov").stat().st_mtime_ns
    coseg.export(out, "csv")
    assert (out / "exports/matte/matte.mov").stat().st_mtime_ns == written


def test_exports_carry_the_track_numbers(out):
    coco = json.loads((out / "exports/coco/annotations.json").read_text())
    assert [each["track_id"] for each in coco["annotations"][2:8]] == [3, 7, 3, 3, 3, 7]
    assert [each["frame_id"] for each in coco["images"]] == [*range(8)]
    assert np.array_equal(load(out / "exports/voc/SegmentationObject/00004.png"), scene(4)[1])
    rows = (out / "exports/mot/gt/gt.txt").read_text().splitlines()
    assert rows[1:3] == ["1,7,41,29,20,16,1,1,1", "2,3,6,9,16,16,1,1,1"]


@pytest.mark.parametrize("name", ["prores", "matte", "mot"])
def test_formats_for_tracks_refuse_stills(photos, tmp_path, name):
    with pytest.raises(UsageError, match="coseg track"):
        coseg.cosegment(photos, output=tmp_path / "out", export=name)
    assert not (tmp_path / "out").exists()
