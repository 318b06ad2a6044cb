"""Aligning objects whose pixels differ, and carrying points between them."""

import csv
import json
from dataclasses import replace

import cv2
import make_sample
import numpy as np
import pytest
from conftest import command, load, save
from skimage import data as photographs

import coseg
from coseg.alignment.glimpse import Glimpse
from coseg.alignment.matching import Matches
from coseg.core.arrays import unit
from coseg.core.errors import UsageError
from coseg.core.metrics import jaccard
from coseg.core.poses import MIRROR, angle_of, similarity
from coseg.workspace.object_arrays import from_arrays, to_arrays

FAST = {"quality": "fast"}
HANDLE = (205, 275)
"""In the photograph of the cup."""
SIZE = (400, 260)


def scene(number, *places):
    """Cups of one colour and one warp at (x, y, scale, angle, is_mirrored): the picture, and each
    one's mask and handle."""
    random = np.random.default_rng(number)
    photo, alpha = make_sample.cup()
    photo = np.roll(photo, number, axis=2)[..., :: (-1) ** (number // 3)]
    field = cv2.resize(random.normal(0, 9, (4, 6, 2)), alpha.shape[::-1], interpolation=2)
    sources = np.float32(np.dstack(np.indices(alpha.shape)[::-1]) + field)
    photo, alpha = (cv2.remap(each.copy(), sources, None, 1) for each in (photo, alpha))
    handle = np.unravel_index(np.linalg.norm(sources - HANDLE, axis=2).argmin(), alpha.shape)
    name = ("grass", "brick", "gravel")[number % 3]
    image = cv2.resize(make_sample.backdrop(name, random.uniform(0.5, 1, 3).tolist()), SIZE)
    masks, handles = [], []
    for x, y, scale, angle, is_mirrored in places:
        move = similarity(x, y, scale, angle) @ (MIRROR if is_mirrored else np.eye(3))
        move = move @ similarity(-278, -205, 1)
        moved, share = (cv2.warpAffine(each, move[:2], SIZE) for each in (photo, alpha))
        image = image + share[..., None] / 255 * (moved - image)
        masks.append(share > 127)
        handles.append(move[:2] @ [*handle[::-1], 1])
    return np.rint(image).astype(np.uint8), masks, handles


def upright(number):
    return scene(number, (130 + 25 * number, 130, 0.36 + 0.02 * number, 0, number in (1, 4)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The command's output on six cups, of which two are mirrored, and a cat."""
    root = tmp_path_factory.mktemp("cups")
    for number in range(6):
        save(root / f"photos/{number}.png", upright(number)[0])
    save(root / "photos/cat.png", photographs.chelsea())
    x, y = upright(0)[2][0]
    (root / "points.csv").write_text(f"Image;Point;X;Y\n0.png;=handle;{x:.0f};{y:.0f}\n")
    options = ("--carry", root / "points.csv", "--quality", "fast")
    return root, command("align", root / "photos", "-o", root / "out", *options)


def carried(root):
    return list(csv.DictReader((root / "out/carried.csv").read_text("utf-8-sig").splitlines()))


def test_a_class_faces_one_way_and_stays_upright(run):
    root, done = run
    assert done.returncode == 0 and "Not aligned: cat.png" in done.stdout
    assert coseg.load(root / "out/object.npz").file.learned.kind == "class"
    transforms = json.loads((root / "out/transforms.json").read_text())["transforms"]
    assert [np.linalg.det(each) < 0 for each in transforms.values()] == [0, 1, 0, 0, 1, 0]
    assert all(abs(angle_of(np.array(each))) < 8 for each in transforms.values())
    for number in range(6):
        assert jaccard(load(root / f"out/masks/{number}.png") > 0, upright(number)[1][0]) > 0.9


def test_points_are_carried_and_hold_for_the_next_run(run):
    root, rows = run[0], carried(run[0])
    assert [(row["point"], row["source"]) for row in rows[:2]] == [
        ("'=handle", "given"),
        ("'=handle", "coseg"),
    ]
    assert [row["mirrored"] for row in rows] == list("010010")
    for number, row in enumerate(rows):  # Unmirrored, a handle would be 55 pixels off.
        assert np.hypot(*np.float32([row["x"], row["y"]]) - upright(number)[2][0]) < 12
    coseg.congeal(root / "photos/2.png", output=root / "out", **FAST)
    assert carried(root) == rows


def test_the_best_instance_is_aligned_or_each_on_request(run, tmp_path):
    image, masks, handles = scene(7, (115, 130, 0.42, 0, False), (275, 135, 0.4, 0, True))
    options = {"object": run[0] / "out/object.npz", "output": tmp_path / "out", **FAST}
    paths = [save(tmp_path / "new/pair.png", image), save(tmp_path / "new/z.png", upright(0)[0])]
    result = coseg.congeal(paths, instances="each", **options)
    found = sorted(result.segmentations[0].instances, key=lambda each: each.box)
    assert [jaccard(each.mask, mask) > 0.85 for each, mask in zip(found, masks)] == [True, True]
    assert [np.linalg.det(each.transform) < 0 for each in found] == [False, True]
    for each, handle in zip(found, handles):
        crop = load(tmp_path / f"out/aligned-instances/pair/{each.id}.png")
        assert np.array_equal(crop, result.crop(0, each.id))
        points = result.carry({"z.png": upright(0)[2]})
        point = next(p for p in points if p[:2] == ("pair.png", each.id))
        assert np.hypot(*(point[3:5] - handle)) < 12

    result = coseg.congeal(paths[0], keypoints=[(275, 135, 90)], **options)
    assert result.mirrored == [True] and not (tmp_path / "out/aligned-instances/pair").exists()
    assert sum(each.transform is not None for each in result.segmentations[0].instances) == 1


def test_one_picture_on_its_side_is_turned(run):
    found = coseg.load(run[0] / "out/object.npz").predict(scene(8, (200, 130, 0.45, 90, False))[0])
    assert abs(angle_of(found.transform) - 90) < 12


def test_guidance_is_obeyed_and_a_point_in_a_misfit_is_named(run, tmp_path):
    paths = [run[0] / "photos/0.png", run[0] / "photos/cat.png"]
    options = {"object": run[0] / "out/object.npz", "output": tmp_path, **FAST}
    with pytest.warns(coseg.CosegWarning, match="cat.png did not align"):
        result = coseg.congeal(paths, point="0.png:130,130,off", carry={1: [(9, 9)]}, **options)
    assert result.aligned == [True, False] and not result.masks[0][130, 130]
    assert (tmp_path / "transforms.json").exists() and not (tmp_path / "carried.csv").exists()


def test_a_class_at_any_angle_is_turned_upright(tmp_path):
    angles = [10, 75, 140, -160, -95, -40]
    views = [scene(n, (200, 130, 0.45, angle, n == 2)) for n, angle in enumerate(angles)]
    result = coseg.congeal([view[0] for view in views], **FAST)
    assert result.object.file.learned.kind == "turned"
    assert result.mirrored == [n == 2 for n in range(6)]
    for transform, angle, mask, view in zip(result.transforms, angles, result.masks, views):
        assert abs((angle_of(transform) - angle + 180) % 360 - 180) < 15
        assert jaccard(mask, view[1][0]) > 0.88
    result.object.save(tmp_path / "cups.npz")
    again = coseg.load(tmp_path / "cups.npz").predict(views[3][0])
    assert again.transform == pytest.approx(result.transforms[3], abs=0.05)


def test_a_class_that_version_1_stored_keeps_its_window(run):
    model = coseg.load(run[0] / "out/object.npz")
    header, arrays = to_arrays(model.file.learned)
    kept = ("weights", "biases", "signatures", "kinships", "features", "frame")
    old = {name: arrays[name] for name in kept} | {
        "template": np.dstack([1.5 * arrays["shape"]] * 4)
    }
    del header["ids"]
    image, wanted = upright(2)[0], model.predict(upright(2)[0]).transform
    model.file = replace(model.file, learned=from_arrays(header | {"things": 1}, old))
    corners = np.array([[64, 192], [64, 192], [1, 1]])
    assert model.predict(image).transform @ corners == pytest.approx(wanted @ corners, abs=5)


def test_matches_recover_a_similarity_beside_half_a_copy():
    noise = np.random.default_rng(0).normal(size=(16, 16, 64)).astype(np.float32)
    disc = np.hypot(*(np.indices((16, 16)) - 7.5)) < 6
    template = Glimpse(np.eye(3), unit(cv2.GaussianBlur(noise, (0, 0), 1)) * disc[..., None])
    wanted, other = similarity(-0.3, 0.1, 0.8, 20), similarity(1, 0, 0.8)
    seen = sum(template.moved(np.linalg.inv(each), 16).features for each in (wanted, other))
    matches = Matches(template.features, seen)
    assert matches.change(matches.angle) == pytest.approx(wanted, abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"carry": {"z.png": [(5, 5)]}}, "z.png matches no image"),
        ({"carry": {"a.png": {"tip": (5, 999)}}}, r"\(5, 999\) is off a.png"),
        ({"carry": {"a.png": {"tip": (5, 5)}, "a": {"tip": (6, 6)}}}, "a second 'tip'"),
        ({"carry": [(5, 5)]}, "a mapping such as"),
        ({"carry": {}}, "holds no points"),
        ({"instances": "all"}, "best, each"),
        ({"box": ["cup=a.png:1,1,9,9", "cat=b.png:1,1,9,9"]}, "several classes"),
        ({"method": "entropy", "keypoints": [(9, 9)] * 3, "point": "a.png:9,9"}, "no other"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(photos, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        coseg.congeal(photos, output=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
