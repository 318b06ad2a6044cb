"""An output folder holds one collection and one kind of run, and loses nothing."""

import json
import os
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from conftest import command, contents, load, save
from PIL import PngImagePlugin
from test_video import film, write_video

import coseg
from coseg.core import files
from coseg.core.metrics import jaccard
from coseg.editor.session import Session
from coseg.objects.method import ObjectMethod
from coseg.tasks import run as run_module
from coseg.workspace.journal import Journal

pytestmark = pytest.mark.filterwarnings("ignore::coseg.CosegWarning")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def segment(out):
    return lambda images, **options: coseg.cosegment(images, output=out, quality="fast", **options)


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "a.mp4", film([(120 + 12 * n, 150) for n in range(4)])[0])


def report(out):
    return json.loads((out / "report.json").read_text())


def listed(out):
    return [image["image"] for image in report(out)["images"]]


def coco(out):
    return json.loads((out / "exports/coco/annotations.json").read_text())


def retouch(path):
    mask = load(path).copy()
    mask[:40, :40] = 255
    return save(path, np.dstack([mask] * 3)).read_bytes()


@pytest.mark.parametrize("new", ["d.png", "sub/d.png"])
def test_a_run_on_one_more_picture_leaves_the_others(photos, out, segment, scenes, new):
    segment(photos, export=["cutout", "coco"])
    before = contents(out)
    assert segment(save(photos / new, scenes[0][3])).names == [new]
    after = contents(out)
    changed = {name for name in before if before[name] != after[name] and name[0] != "."}
    assert changed == {"report.json", "index.html", "exports/coco/annotations.json"}
    names = sorted(["a.png", "b.png", "sub/c.png", new])
    assert listed(out) == names == [image["file_name"] for image in coco(out)["images"]]
    assert jaccard(load(out / "exports/cutout" / new)[..., 3] > 127, scenes[1][3]) > 0.9


def test_a_format_asked_for_with_some_pictures_covers_all(photos, out, segment):
    segment(photos)
    segment(photos / "a.png", export="voc")
    assert (out / "exports/voc/ImageSets/Segmentation/default.txt").read_text() == "a\nb\nsub/c\n"


def test_another_collection_is_refused_until_overwrite(photos, out, segment, scenes, tmp_path):
    segment(photos, export="cutout", export_options=coseg.ExportOptions(label="cup"))
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    for name, image in zip(("a.png", "z.png"), scenes[0][3:]):
        save(tmp_path / "other" / name, image)
    for other in (tmp_path / "other", scenes[0][3:5]):
        with pytest.raises(coseg.UsageError, match=r"other pictures.*`overwrite=True`"):
            segment(other)
    done = command("align", photos, "-o", out)
    assert done.returncode == 2 and "coseg segment" in done.stderr and "--overwrite" in done.stderr
    assert contents(out) == before

    segment(tmp_path / "other", overwrite=True)
    coseg.cosegment(tmp_path / "other", output=tmp_path / "fresh", quality="fast")
    assert contents(out) == contents(tmp_path / "fresh") | {"notes.txt": b"mine"}


def test_a_moved_copied_or_enclosing_folder_is_the_same_collection(photos, out, segment, tmp_path):
    segment(photos)
    segment(shutil.copytree(photos, tmp_path / "all/copy"))
    segment((tmp_path / "all/copy").rename(tmp_path / "all/moved") / "a.png")
    assert listed(out) == ["a.png", "b.png", "sub/c.png"]
    segment(tmp_path / "all")
    assert (
        sorted(contents(out / "masks"))
        == listed(out)
        == [f"moved/{n}.png" for n in ("a", "b", "sub/c")]
    )


def test_the_demo_gives_way_and_takes_no_folder_over(photos, out, segment):
    assert command("demo", "-o", out).returncode == 0
    segment(photos)
    assert sorted(contents(out / "masks")) == listed(out) and not (out / "exports").exists()
    assert command("demo", "-o", out).returncode == 2


def test_a_track_is_not_replaced_by_a_summary(clip, out):
    coseg.track(clip, output=out, quality="fast")
    before = contents(out)
    with pytest.raises(coseg.UsageError, match="coseg track"):
        coseg.summarize(clip, output=out, count=2)
    assert contents(out) == before
    for count in (3, 2):
        coseg.summarize(clip, output=out, count=count, overwrite=count == 3, quality="fast")
        assert len(contents(out / "masks")) == count and not (out / "cutout.webm").exists()


def test_a_picture_that_left_takes_along_only_what_coseg_made(photos, out, segment, scenes):
    save(photos / "d.png", scenes[0][3])
    segment(photos, export="yolo")
    mine = retouch(out / "masks/a.png")
    segment(photos)
    for name in ("a.png", "b.png"):
        (photos / name).unlink()
    assert not segment(photos / "d.png").failures and len(listed(out)) == 4
    with pytest.warns(coseg.CosegWarning, match=r"Removed .* a\.png, b\.png"):
        segment(photos)
    left = [name for name in contents(out) if Path(name).stem in ("a", "b")]
    assert left == ["masks/a.png"] and (out / "masks/a.png").read_bytes() == mine
    assert listed(out) == ["d.png", "sub/c.png"]


def test_a_pick_follows_its_object(two_things, out, segment, tmp_path):
    folder = two_things[0]
    (folder / "4.png").rename(tmp_path / "4.png")
    first, second = segment(folder).masks[1], segment(folder, pick=2).masks[1]
    assert jaccard(first, second) < 0.7
    (tmp_path / "4.png").rename(folder / "4.png")
    strokes = np.zeros(first.shape, np.uint8)
    strokes[2:6, 2:30] = 2
    for options in ({}, {"strokes": {0: strokes}}, {"strokes": {0: strokes}, "pick": 2}, {}):
        result = segment(folder, **options)
        assert result.object.chosen == 2 and jaccard(result.masks[1], second) > 0.8
    assert jaccard(segment(folder, pick=1).masks[1], first) > 0.8


def test_guidance_shifts_no_numbers(two_things):
    folder, *truths = two_things
    plain = coseg.learn(folder, quality="fast")
    masks = {n: plain.pick(n).predict(folder / "1.png").mask for n in plain.objects}
    for truth in truths:
        guided = coseg.learn(folder, examples={0: truth[0]}, quality="fast")
        assert jaccard(masks[guided.chosen], truth[1]) > 0.8
        for number, mask in masks.items():
            assert jaccard(guided.pick(number).predict(folder / "1.png").mask, mask) > 0.8


def test_a_pick_holds_in_a_track(two_things, out):
    frames = [np.roll(load(two_things[0] / "0.png"), 3 * n, axis=1) for n in range(3)]
    model = coseg.learn(two_things[0], quality="fast")
    picked = coseg.track(frames, output=out, object=model, pick=2, quality="fast").masks[0]
    assert jaccard(coseg.track(frames, output=out, quality="fast").masks[0], picked) > 0.8


def test_export_options_and_the_class_name_hold(photos, out, segment):
    options = coseg.ExportOptions(label="cup", square=True, format="webp")
    segment(photos, export="cutout", export_options=options)
    assert command("export", out, "cutout", "coco", "--background", "blue").returncode == 0
    result = segment(photos, export="cutout")
    assert load(out / "exports/cutout/a.webp").shape == (480, 480, 3)
    assert coco(out)["categories"][0]["name"] == result.segmentations[0].instances[0].label == "cup"
    assert command("export", out, "cutout", "--no-square", "--label", "mug").returncode == 0
    assert load(out / "exports/cutout/a.webp").shape == (360, 480, 3)
    assert coco(out)["categories"][0]["name"] == coseg.load(out / "object.npz").label == "mug"
    assert report(out)["images"][0]["instances"][0]["class"] == "mug"


@pytest.mark.parametrize("seen_before_the_rename", [False, True])
def test_a_retouched_mask_follows_its_picture(photos, out, segment, seen_before_the_rename):
    segment(photos, export="voc")
    mine, preview = retouch(out / "masks/a.png"), (out / "previews/images/a.jpg").read_bytes()
    if seen_before_the_rename:
        assert coseg.export(out, "voc") == {}
        assert report(out)["images"][0]["instances"][1]["box"] == [0, 0, 40, 40]
        assert (out / "previews/images/a.jpg").read_bytes() != preview
    (photos / "b.png").rename(photos / "x.png")
    (photos / "a.png").rename(photos / "b.png")
    result = segment(photos)
    assert not result.failures and result.masks[0][9, 9] and not result.masks[2][9, 9]
    assert (out / "masks/b.png").read_bytes() == mine and not (out / "masks/a.png").exists()
    assert load(out / "exports/voc/SegmentationClass/b.png")[9, 9]
    (out / "masks/b.png").unlink()
    assert not segment(photos).masks[0][9, 9]


@pytest.mark.parametrize("change", ["picture", "size", "text"])
def test_a_changed_mask_that_fits_no_picture_blocks_itself_alone(
    photos, out, segment, scenes, change
):
    segment(photos)
    retouch(out / "masks/a.png")
    if change == "picture":
        segment(photos)
        save(photos / "a.png", scenes[0][4])
    elif change == "size":
        save(out / "masks/a.png", scenes[1][0][::2])
    else:
        (out / "masks/a.png").write_text("mine")
    mine = (out / "masks/a.png").read_bytes()
    for _ in range(2):
        assert list(segment(photos).failures) == ["a.png"] and listed(out) == ["b.png", "sub/c.png"]
    assert (out / "masks/a.png").read_bytes() == mine


def test_a_mask_that_is_only_saved_again_is_no_guidance(photos, out, segment):
    first = segment(photos)
    save(out / "masks/a.png", load(out / "masks/a.png"), optimize=True)
    assert segment(photos).scores == first.scores and not (out / "marks").exists()


@pytest.mark.parametrize("again", ["track", "export"])
def test_a_retouched_frame_reaches_the_movie(clip, out, again):
    coseg.track(clip, output=out, quality="fast")
    retouch(out / "masks/00000.png")
    if again == "track":
        coseg.track(clip, output=out, quality="fast")
    else:
        coseg.export(out, "coco")
    with av.open(out / "cutout.webm") as container:
        decoder = av.CodecContext.create("libvpx-vp9", "r")
        assert decoder.decode(next(container.demux()))[0].to_ndarray(format="rgba")[9, 9, 3] > 200
    assert [image["time"] for image in report(out)["images"]] == [0, 0.04, 0.08, 0.12]


def test_changed_files_stop_neither_the_editor_nor_other_exports(photos, out, segment):
    segment(photos, export="yolo")
    mine = retouch(out / "masks/a.png")
    (yaml := out / "exports/yolo/data.yaml").write_text("mine")
    with Session(photos, out, quality="fast").running() as session:
        session.wait()
        assert session.state()["pictures"][0]["state"] == "accepted"
        retouch(out / "masks/b.png")
        assert session.export(["yolo", "voc"], coseg.ExportOptions()) == {}
        assert (out / "masks/a.png").read_bytes() == mine
        stroke = {"kind": "stroke", "label": 1, "radius": 4, "points": [[440, 30]], "id": 0}
        session.wait()
        session.act(stroke)
        assert session.found(0)[0].mask[[9, 30], [9, 440]].all()
    assert load(out / "exports/voc/SegmentationClass/b.png")[9, 9]
    failures = coseg.export(out, "yolo", coseg.ExportOptions(label="cup"))
    assert list(failures) == ["exports/yolo/data.yaml"] and yaml.read_text() == "mine"
    assert "cup" in (out / "exports/voc/labelmap.txt").read_text()


def test_an_editor_stopped_in_its_first_pass_leaves_no_report(photos, out, monkeypatch):
    monkeypatch.setattr("coseg.editor.follower.Follower._follow", lambda *_: None)
    with Session(photos, out, quality="fast").running():
        pass
    assert not (out / "report.json").exists() and not (out / "index.html").exists()
    with pytest.raises(coseg.UsageError, match="no finished run"):
        coseg.export(out, "coco")


def test_a_result_outlives_its_folder_and_a_resumed_one_is_the_same(photos, out, segment):
    fresh, resumed = segment(photos), segment(photos)
    masks = list(fresh.masks)
    segment(photos, box={0: (0, 0, 170, 360)})
    shutil.rmtree(out)
    assert all(map(np.array_equal, resumed.masks, masks))
    for a, b in zip(fresh.segmentations, resumed.segmentations):
        assert a.instances == b.instances and np.array_equal(a.probability, b.probability)


@pytest.mark.parametrize("changed", ["code", "device"])
def test_nothing_is_reused_after_the_code_or_the_device_changed(
    photos, segment, monkeypatch, changed
):
    segment(photos)
    settings, predict, cut = ObjectMethod.settings.fget, ObjectMethod.predict, []
    assert "CPU" in str(settings(coseg.learn(photos, quality="fast")._method)["network"]).upper()
    if changed == "code":
        monkeypatch.setattr(run_module, "code_digest", lambda: "other")
    else:
        monkeypatch.setattr(
            ObjectMethod, "settings", property(lambda m: settings(m) | {"network": "cuda"})
        )
    monkeypatch.setattr(ObjectMethod, "predict", lambda *a: cut.append(a) or predict(*a))
    segment(photos)
    assert len(cut) == 3


def test_masks_may_lie_on_another_disk(photos, out, segment, tmp_path, monkeypatch):
    (tmp_path / "disk").mkdir(), out.mkdir()
    (out / "masks").symlink_to(tmp_path / "disk")
    replace = Path.replace

    def within_one_disk(source, target):
        assert ("disk" in source.resolve().parts) == ("disk" in target.resolve().parts)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", within_one_disk)
    segment(photos)
    assert sorted(contents(tmp_path / "disk")) == listed(out)


def test_a_file_that_a_reader_holds_is_replaced_once_it_lets_go(tmp_path, monkeypatch):
    refusals, replace = iter(range(3)), Path.replace

    def as_on_windows(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    files.write_atomically(tmp_path / "a", b"new")
    assert contents(tmp_path) == {"a": b"new"}


def test_output_in_a_legacy_encoding_takes_any_name(photos, tmp_path):
    line = ("segment", photos, "-o", tmp_path / "猫", "--quality", "fast")
    done = command(*line, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert done.returncode == 0 and "\\u732b" in done.stdout


@pytest.mark.parametrize("option", ["--label", "--model", "-o"])
def test_an_option_given_twice_is_refused(photos, out, option):
    done = command("segment", photos, "-o", out, option, "a", option, "b")
    assert done.returncode == 2 and "takes one value" in done.stderr


def test_damage_in_the_middle_of_the_journal_is_never_passed_over(photos, out, segment):
    journal = Journal(out)
    for _ in range(3):
        journal.record(kind="absent", image="gone.png", sha256="0", pixels="0")
    sound = journal.path.read_bytes()
    lines = sound.split(b"\n")
    for line in (lines[2][:30], lines[2].replace(b":", b";"), b"\0" * 50):
        journal.path.write_bytes(b"\n".join([*lines[:2], line, lines[3]]))
        with pytest.raises(coseg.UsageError, match="line 3, is damaged"):
            Journal(out)

    journal.path.write_bytes(sound[:-9])
    Journal(out).record(kind="undo")
    assert Journal(out).revision == 3 and not Journal(out).skipped

    old = b"\n".join([*lines[:2], lines[2][:30], lines[3]])
    journal.path.write_bytes(old.replace(b'"version": 3', b'"version": 1'))
    with pytest.warns(coseg.CosegWarning, match="Line 3"):
        segment(photos)


def test_crops_of_a_deep_stack_keep_its_values(scenes, tmp_path, out):
    (tmp_path / "in").mkdir()
    for number in range(3):
        grey = np.roll(scenes[0][0][..., 1], 5 * number, axis=1)
        cv2.imwrite(str(tmp_path / f"in/{number}.tif"), grey.astype(np.uint16) * 16)
    result = coseg.congeal(tmp_path / "in", output=out, quality="fast")
    crop = cv2.imread(str(out / "aligned/1.png"), cv2.IMREAD_ANYDEPTH)
    assert crop.dtype == np.uint16 and np.abs(crop / 16 - result.crop(1)[..., 0]).mean() < 1.5


def test_pictures_are_decoded_once(photos, segment, monkeypatch):
    decoded, finish = [], PngImagePlugin.PngImageFile.load_end
    monkeypatch.setattr(
        PngImagePlugin.PngImageFile, "load_end", lambda i: decoded.append(i.filename) or finish(i)
    )
    segment(photos)
    assert len(decoded) == 3


@pytest.mark.parametrize("start", [0, 3])
def test_a_video_is_decoded_twice(clip, out, start):
    box = {start: (55 + 12 * start, 95, 185 + 12 * start, 205)}
    result = coseg.track(clip, output=out, box=box, export=["frames", "cutout"], quality="fast")
    assert 4 <= result._sources[0].video.decoded_count <= 2 * 4 + 1
