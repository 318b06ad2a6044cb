"""The command and its output folder: what is written, kept, refused and resumed."""

import errno
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import command, contents, load, save

import coseg
from coseg.core.errors import UnreadableWarning, UsageError
from coseg.objects.method import ObjectMethod


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "coseg", "segment", "--help"],
        capture_output=True,
        text=True,
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Example" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "numba", "onnxruntime", "cv2", "PIL"}


def test_demo_then_evaluate(tmp_path, scenes):
    assert command("demo", "-o", tmp_path / "out").returncode == 0
    for number, mask in enumerate(scenes[1], 1):
        save(tmp_path / "truth" / f"{number}.png", mask)
    scores = json.loads(command("evaluate", tmp_path / "out", tmp_path / "truth", "--json").stdout)
    assert scores["j"] > 95 and scores["boundary_f"] > 90 and scores["absent_recall"] == 100


def test_the_output_and_a_broken_file(photos, tmp_path):
    (photos / "b.png").rename(photos / "<b>&#é.png")
    (photos / "torn.png").write_bytes((photos / "a.png").read_bytes()[:5000])
    done = command("segment", photos, "-o", tmp_path / "out")
    assert done.returncode == 1 and "torn.png" in done.stderr
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["version"] == 1 and [failure["image"] for failure in report["failed"]] == [
        "torn.png"
    ]
    assert [image["mask"] for image in report["images"]] == [
        "masks/<b>&#é.png",
        "masks/a.png",
        "masks/sub/c.png",
    ]
    mask = load(tmp_path / "out/masks/sub/c.png")
    assert mask.shape == (360, 480) and np.unique(mask).tolist() == [0, 255]
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "&lt;b&gt;&amp;#é.png" in page and "%3Cb%3E%26%23%C3%A9.jpg" in page


def test_shared_names_are_refused_before_anything_is_written(photos, tmp_path, scenes):
    save(photos / "A.jpg", scenes[0][0])
    done = command("segment", photos, "-o", tmp_path / "out")
    assert (
        done.returncode == 2
        and "A.jpg and a.png" in done.stderr
        and not (tmp_path / "out").exists()
    )


def test_a_guidance_file_must_match_an_image(photos, tmp_path, scenes):
    save(tmp_path / "examples/typo.png", scenes[1][0])
    with pytest.raises(UsageError, match=r"typo\.png matches no image"):
        coseg.cosegment(photos, examples=tmp_path / "examples")


@pytest.mark.parametrize("inside", ["out", "."])
def test_output_inside_the_input_is_not_read_back(photos, inside):
    first = coseg.cosegment(photos, output=photos / inside, export="cutout")
    assert coseg.cosegment(photos, output=photos / inside).names == first.names


def test_files_of_others_are_never_overwritten(photos, tmp_path, scenes):
    out = tmp_path / "out"
    coseg.cosegment(photos, output=out)
    with pytest.raises(UsageError, match="is an input of this run"):
        coseg.cosegment(photos, output=out, examples=out / "masks")
    save(photos / "new.png", scenes[0][3])
    save(out / "masks/new.png", scenes[1][3])
    before = contents(out)
    with pytest.raises(UsageError, match="coseg did not write it"):
        coseg.cosegment(photos, output=out)
    assert contents(out) == before


def test_a_second_run_reuses_only_what_is_still_true(photos, tmp_path, scenes, monkeypatch):
    out = tmp_path / "out"
    coseg.cosegment(photos, output=out, export="colmap")
    before = contents(out)
    with monkeypatch.context() as patch:
        patch.setattr(ObjectMethod, "learn", None)
        patch.setattr(ObjectMethod, "predict", None)
        coseg.cosegment(photos, output=out)
    assert contents(out) == before

    save(photos / "a.png", scenes[0][4])
    (photos / "b.png").unlink()
    for options in ({}, {"quality": "fast"}):
        fresh = tmp_path / f"fresh{len(options)}"
        coseg.cosegment(photos, output=out, **options)
        coseg.cosegment(photos, output=fresh, export="colmap", **options)
        # A runner-up keeps its number, and never passes it on. So numbers may differ.
        kept, new = (json.loads((each / "report.json").read_bytes()) for each in (out, fresh))
        figures = (
            {f"previews/figures/{n}.jpg" for n in each.pop("object_ids")} for each in (kept, new)
        )
        assert contents(out).keys() - next(figures) == contents(fresh).keys() - next(figures)
        assert kept == new
        for folder in ("masks", "instances", "exports"):
            assert contents(out / folder) == contents(fresh / folder)


def test_a_file_that_breaks_loses_its_old_mask(photos, tmp_path):
    coseg.cosegment(photos, output=tmp_path / "out")
    (photos / "a.png").write_bytes(b"")
    with pytest.warns(UnreadableWarning):
        result = coseg.cosegment(photos, output=tmp_path / "out")
    assert list(result.failures) == ["a.png"] and not (tmp_path / "out/masks/a.png").exists()


def test_after_a_kill_or_a_full_disk_the_bytes_are_the_same(photos, tmp_path, monkeypatch):
    coseg.cosegment(photos, output=tmp_path / "clean")
    run = subprocess.Popen(
        [sys.executable, "-m", "coseg", "segment", photos, "-o", tmp_path / "killed"]
    )
    while run.poll() is None and not (tmp_path / "killed/masks/a.png").exists():
        time.sleep(0.002)
    run.kill()
    run.wait()

    writes, write_bytes = iter(range(4)), Path.write_bytes

    def until_full(path, content):
        if next(writes, None) is None:
            write_bytes(path, content[:9])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", until_full)
        coseg.cosegment(photos, output=tmp_path / "full")
    for name in ("killed", "full"):
        coseg.cosegment(photos, output=tmp_path / name)
        assert contents(tmp_path / name) == contents(tmp_path / "clean")


def test_export_follows_a_moved_run_and_notices_a_changed_picture(photos, tmp_path, scenes):
    coseg.cosegment(photos, output=tmp_path / "out")
    (tmp_path / "moved").mkdir()
    for name in ("photos", "out"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    save(tmp_path / "moved/photos/b.png", scenes[0][4])
    done = command("export", tmp_path / "moved/out", "cutout", "--format", "jpeg", "--square")
    assert done.returncode == 1 and "b.png was not exported" in done.stderr
    assert load(tmp_path / "moved/out/exports/cutout/sub/c.jpg").shape == (480, 480, 3)


def test_distance_prints_one_number(photos):
    assert float(command("distance", photos / "a.png", photos / "a.png").stdout) == 0
