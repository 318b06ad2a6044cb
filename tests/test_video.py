import json
import shutil
import struct
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import make_sample
import numpy as np
import pytest
from conftest import command, contents, load, save

import coseg
from coseg.core.errors import ReadError, UnreadableWarning, UsageError
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.networks.hub import DINOV2, download
from coseg.reading.video import Video, to_rgb
from coseg.tracking.shots import CutWatch

CUP = make_sample.cup()
TINTS = {"grass": (0.55, 0.9, 0.4), "brick": (0.8, 0.8, 1.0), "gravel": (0.9, 0.9, 1.0)}
FACE = (
    make_sample.data.chelsea(),
    cv2.ellipse(np.zeros((300, 451), np.uint8), ((240, 150), (300, 280), 0), 255, -1),
)


def film(places, *, twin=None, wall=None, backdrop="grass", thing=CUP):
    """The cup at each place, perhaps beside its twin or behind a wall, with the true masks."""
    scene = make_sample.backdrop(backdrop, TINTS.get(backdrop))
    if twin:
        scene = make_sample.paste(scene, CUP, twin, 0.3, 0)[0]
    bricks = make_sample.backdrop("brick", TINTS["brick"])
    frames, masks = [], []
    for place in places:
        frame, mask = make_sample.paste(scene, thing, place, 0.3, 0)
        if wall:
            frame[wall], mask[wall] = bricks[wall], False
        frames.append(frame)
        masks.append(mask)
    return frames, masks


def write_video(path, frames, *, times=None, codec="libx264", options=None, gop=6):
    with av.open(path, "w", options=options or {}) as container:
        stream = container.add_stream(codec, 25, {"crf": "12", "g": str(gop)})
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = times[number] if times else 40 * number, context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def overlaps(result, masks):
    return np.array(list(map(jaccard, result.masks, masks)))


@pytest.fixture(scope="module")
def passing():
    return film([(120 + 12 * step, 150 + 4 * step) for step in range(10)])


@pytest.mark.parametrize(
    "options",
    [
        lambda masks: {"examples": {6: masks[6]}},
        lambda masks: {"examples": {3: masks[3]}, "method": "histogram"},
    ],
    ids=["mask", "histogram"],
)
def test_a_track_runs_both_ways(passing, options):
    frames, masks = passing
    assert overlaps(coseg.track(frames, **options(masks)), masks).min() > 0.9


def test_the_object_hides_and_returns_and_its_twin_is_left_alone():
    places = [(70 + 15 * step, 100) for step in range(24)]
    frames, masks = film(places, twin=(240, 285), wall=np.s_[:190, 150:330])
    result = coseg.track(frames, examples={0: masks[0]})
    hidden = [number for number, mask in enumerate(masks) if not mask.any()]
    assert len(hidden) >= 3 and not any(result.present[number] for number in hidden)
    assert not any(mask[200:].any() for mask in result.masks)
    assert overlaps(result, masks)[-4:].min() > 0.85


def test_at_a_cut_the_object_is_sought_anew():
    shots = [
        film([(150, 200)] * 3),
        film([(150, 200)] * 3, thing=FACE, backdrop="rocket"),
        film([(340, 140)] * 3, backdrop="chelsea"),
    ]
    frames, masks = ([each for shot in shots for each in shot[part]] for part in (0, 1))
    result = coseg.track(frames, examples={0: masks[0]}, quality="fast")
    assert result.present == [True] * 3 + [False] * 3 + [True] * 3
    assert overlaps(result, masks)[6:].min() > 0.85


def test_cuts_are_seen_both_ways_and_a_fade_has_none():
    def cuts(greys, frames):
        pictures = [Picture(np.full((24, 32, 3), grey, np.uint8)) for grey in greys]
        return CutWatch(pictures.__getitem__, len(greys)).first_after_cuts(frames)

    assert cuts([9] * 5 + [60] * 5, range(3, 7)) == [5]
    assert cuts([9] * 5 + [60] * 5, range(7, 3, -1)) == [4]
    assert cuts([9] * 5 + [60] * 5, range(6, 8)) == cuts(range(0, 200, 20), range(3, 7)) == []


def test_a_still_object_does_not_flicker(passing):
    random = np.random.default_rng(0)
    noisy = [np.clip(passing[0][0] + random.normal(0, 6, (360, 480, 3)), 0, 255) for _ in range(9)]
    masks = coseg.track(noisy, examples={0: passing[1][0]}).masks
    assert min(jaccard(*pair) for pair in pairwise(masks[1:])) > 0.99


def test_a_folder_of_frames(tmp_path, passing):
    for number, frame in enumerate(passing[0], 2):
        save(tmp_path / f"in/f{number}.png", frame)
    save(tmp_path / "masks/f2.png", passing[1][0])
    (tmp_path / "in/f5.png").write_bytes((tmp_path / "in/f5.png").read_bytes()[:999])
    with pytest.warns(UnreadableWarning, match="f5.png"):
        result = coseg.track(
            tmp_path / "in", examples=tmp_path / "masks", output=tmp_path / "out", quality="fast"
        )
    assert result.names == [f"f{number}.png" for number in range(2, 12)]
    assert jaccard(load(tmp_path / "out/masks/f11.png") > 0, passing[1][-1]) > 0.9
    save(tmp_path / "in/f5.png", passing[0][0][:99])
    with pytest.raises(UsageError, match=r"one size.*f5\.png is 480x99"):
        coseg.track(tmp_path / "in")


def test_the_command_keeps_times_and_writes_videos_and_exports(tmp_path, passing):
    times = [0, 33, 66, 200, 233, 500, 533, 566, 900, 933]
    clip, out = write_video(tmp_path / "a b.mp4", passing[0], times=times), tmp_path / "out"
    line = ("track", clip, "--box", "4:100,100,240,230", "--export", "frames", "-o", out)
    assert command(*line).returncode == 0
    images = json.loads((out / "report.json").read_text())["images"]
    assert [(i["mask"], i["time"]) for i in images] == [
        (f"masks/{number:05}.png", time / 1000) for number, time in enumerate(times)
    ]
    for name in ("overlay.mp4", "cutout.webm"):
        assert Video(out / name).times == pytest.approx(np.divide(times, 1000))
    with av.open(out / "cutout.webm") as container:
        decoder = av.CodecContext.create("libvpx-vp9", "r")  # FFmpeg's own drops the alpha.
        frame = decoder.decode(next(container.demux()))[0]
        cutout = np.dstack([to_rgb(frame, 480, 360), frame.to_ndarray(format="rgba")[..., 3]])
    inside = passing[1][0]
    assert jaccard(cutout[..., 3] > 127, inside) > 0.9
    assert np.abs(cutout[inside, :3].mean(0) - passing[0][0][inside].mean(0)).max() < 4
    assert np.abs(load(out / "exports/frames/00009.png") - passing[0][9].astype(int)).mean() < 5

    first = contents(out)
    assert command(*line).returncode == 0 and contents(out) == first
    assert coseg.export(out, ["coco", "cutout"]) == {}
    assert len(json.loads((out / "exports/coco/annotations.json").read_text())["images"]) == 10


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
def test_frames_come_in_any_order(tmp_path, name):
    frames = [np.full((32, 48, 3), 2 * number, np.uint8) for number in range(120)]
    video = Video(write_video(tmp_path / name, frames, gop=25))
    assert not video.is_damaged and len(video.times) == 120
    for number in [*range(119, -1, -1), 77, 3, 118, 50, 51]:
        assert video.frame(number).mean() == pytest.approx(2 * number, abs=1.6)


def test_phone_rotation_is_applied(tmp_path, passing):
    path = write_video(tmp_path / "a.mp4", passing[0][:2])
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 65536, 0, -65536, 0)  # 90° clockwise
    path.write_bytes(content)
    video = Video(path)
    assert video.shape == (480, 360)
    assert np.abs(video.frame(0) - np.rot90(passing[0][0], -1).astype(int)).mean() < 5


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_truncated_file_gives_its_frames_and_says_so(tmp_path, passing, name, options):
    path = write_video(
        tmp_path / name, passing[0], options=options, gop=1, times=range(0, 2000, 200)
    )
    with av.open(path) as container:
        end = [packet.pos for packet in container.demux()][6]
    path.write_bytes(path.read_bytes()[:end])
    done = command(
        "track", path, "--quality", "fast", "--box", "0:50,90,190,210", "-o", tmp_path / "out"
    )
    assert done.returncode == 1 and "truncated" in done.stderr
    assert len(list((tmp_path / "out/masks").iterdir())) == 6


@pytest.mark.parametrize("content", [b"", b"words", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_what_is_no_video_is_refused(tmp_path, passing, content):
    write_video(tmp_path / "real.mp4", passing[0][:2])
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(ReadError, match=r"a\.mp4"):
        coseg.track(tmp_path / "a.mp4")


def test_a_summary_has_every_shot(tmp_path):
    shots = [
        film([(150 + 6 * step, 200) for step in range(length)], backdrop=name)
        for name, length in (("grass", 14), ("rocket", 4), ("chelsea", 6))
    ]
    frames, masks = ([each for shot in shots for each in shot[part]] for part in (0, 1))
    summary = coseg.summarize(
        write_video(tmp_path / "a.mp4", frames), count=4, output=tmp_path / "o"
    )
    assert summary.shots == [0, 0, 1, 2]
    assert overlaps(summary, [masks[number] for number in summary.frames]).min() > 0.85
    assert np.array_equal(load(tmp_path / "o/summary.png"), summary.picture)
    assert "Cut out a subject in 4" in (tmp_path / "o/index.html").read_text()


def test_a_summary_takes_guidance_and_without_it_shows_each_shots_subject():
    shots = [
        film([(150, 200)] * 3),
        film([(300, 180)] * 3, thing=FACE, backdrop="brick"),
        film([(330, 120)] * 3),
        film([(200, 250)] * 3, backdrop="gravel"),
    ]
    frames, masks = [f for shot, _ in shots for f in shot], [shot[0] for _, shot in shots]
    summary = coseg.summarize(frames, count=4, quality="fast")
    assert overlaps(summary, masks).min() > 0.8
    summary = coseg.summarize(frames, count=4, examples={8: masks[2]}, quality="fast")
    assert summary.frames[2] == 8 and summary.present == [True, False, True, True]


def test_a_model_folder_without_sam_still_tracks(tmp_path, passing):
    shutil.copytree(download(DINOV2), tmp_path / "model")
    frames, masks = passing
    result = coseg.track(frames, examples={0: masks[0]}, model=tmp_path / "model", quality="fast")
    assert overlaps(result, masks).min() > 0.85
