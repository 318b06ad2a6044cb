"""Several classes in one run: from hints, from data sets, by subfolder, and in an output folder."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import command, contents, load, save

import coseg
from coseg.core.metrics import jaccard
from coseg.core.resize import bounding_window, box_of


@pytest.fixture(autouse=True)
def _shared_features(monkeypatch, tmp_path_factory):
    """These tests see the same few pictures again and again."""
    from coseg.networks import cache, loading

    store = cache.ArrayCache(tmp_path_factory.getbasetemp() / "class-features", 10**9)
    monkeypatch.setattr(loading, "feature_cache", lambda: store)


@pytest.fixture
def pets(two_things, tmp_path):
    """The pictures, their true masks by class, and folders of examples for each class."""
    folder, cups, cats = two_things
    for name, masks in (("cup", cups), ("cat", cats)):
        save(tmp_path / name / "0.png", masks[0])
    return folder, {"cup": cups, "cat": cats}, [f"{n}={tmp_path / n}" for n in ("cup", "cat")]


def report(out):
    return json.loads((out / "report.json").read_text())


def classes_in(out):
    return {i["image"]: sorted(e["class"] for e in i["instances"]) for i in report(out)["images"]}


def assert_found(result, truth, least=0.85):
    for number, found in enumerate(result.segmentations):
        assert sorted(each.label for each in found.instances) == sorted(truth)
        for name, masks in truth.items():
            assert jaccard(found.mask_of(name), masks[number]) > least, (number, name)


def test_examples_give_classes_that_are_saved_and_exported(pets, tmp_path):
    (folder, truth, examples), out = pets, tmp_path / "out"
    with ThreadPoolExecutor(1) as pool:
        result = coseg.cosegment(
            folder, output=out, examples=examples, export=["coco", "yolo"], scheduler=pool
        )
    assert_found(result, truth)
    first, second = result.segmentations[:2]
    assert all(each.given for each in first.instances)
    assert np.array_equal(first.mask_of("cup"), truth["cup"][0])
    assert result.classes == ("cup", "cat") and result.counts["cat"] == len(result.names)

    model = pickle.loads(pickle.dumps(coseg.load(out / "object.npz")))
    again = model.predict(folder / "1.png")
    assert again.instances == second.instances and not again.instances[0].given
    detections = again.to_supervision()
    assert [model.classes[n] for n in detections.class_id] == [i.label for i in again.instances]
    assert np.array_equal(detections.mask.any(0), load(out / "masks/1.png") > 0)
    with pytest.raises(coseg.UsageError, match="label="):
        model.predict(folder / "1.png", point=(5, 5))

    coco = json.loads((out / "exports/coco/annotations.json").read_text())
    assert [each["name"] for each in coco["categories"]] == ["cup", "cat"]
    assert [a["source"] for a in coco["annotations"]][:3] == ["given", "given", "coseg"]
    assert coseg.evaluate(out, out / "exports/coco/annotations.json").ap == 100


@pytest.mark.parametrize(("quality", "least"), [("fast", 0.5), ("balanced", 0.85)])
def test_a_box_and_a_click_name_two_classes(pets, quality, least):
    folder, truth, _ = pets
    box = box_of(bounding_window(truth["cup"][0]))
    y, x = np.argwhere(truth["cat"][1]).mean(0)
    result = coseg.cosegment(
        folder, box={"cup=0.png": box}, point=f"cat=1.png:{x},{y}", quality=quality
    )
    assert_found(result, truth, least)


def test_a_folder_keeps_its_classes(pets, tmp_path):
    (folder, truth, examples), out = pets, tmp_path / "out"
    coseg.cosegment(folder, output=out, examples=examples, export="yolo")
    before, named = contents(out / "exports"), classes_in(out)
    coseg.cosegment(folder / "1.png", output=out)
    coseg.cosegment(folder, output=out)
    assert contents(out / "exports") == before and report(out)["images"][0]["given"] == [1, 2]

    save(out / "masks/2.png", load(out / "masks/2.png") * ~truth["cat"][2] * truth["cup"][2])
    (out / "instances/3.png").unlink()
    coseg.export(out, "csv")
    assert classes_in(out) == named | {"2.png": ["cup"]}
    y, x = np.argwhere(truth["cat"][1]).mean(0).astype(int)
    result = coseg.cosegment(folder, output=out, point=f"cat=1.png:{x},{y},off")
    assert not result.segmentations[1].mask_of("cat")[y, x] and classes_in(out)["2.png"] == ["cup"]

    before = contents(out)
    for call, message in (
        (lambda: coseg.cosegment(folder, output=out, each=True), "overwrite"),
        (lambda: coseg.cosegment(folder, output=out, pick=2), "classes"),
        (lambda: coseg.cosegment(folder, output=out, box="1.png:1,1,90,90"), "which class"),
        (lambda: coseg.cosegment(folder, output=out, box="dog=1.png:1,1,90,90"), "every one"),
        (lambda: coseg.export(out, "coco", coseg.ExportOptions(label="pet")), "label="),
        (lambda: coseg.track(folder, examples=examples), "several classes"),
    ):
        with pytest.raises(coseg.UsageError, match=message):
            call()
        assert contents(out) == before


def test_by_folder(scenes, two_things, tmp_path):
    shop, out = tmp_path / "shop", tmp_path / "out"
    for number in range(3):
        save(shop / f"=cup & co/{number}.png", scenes[0][number])
        cat = load(two_things[0] / f"{number}.png")[bounding_window(two_things[2][number], 25)]
        save(shop / f"cat/{number}.png", cat)
    done = command("segment", shop, "-o", out, "--by-folder", "--export", "csv")
    assert done.returncode == 0 and "Found in 6 of 6" in done.stdout
    assert all(set(names) == {image.split("/")[0]} for image, names in classes_in(out).items())
    assert jaccard(load(out / "masks/=cup & co/1.png") > 0, scenes[1][1]) > 0.85
    # Each picture has one class, so all are outlined alike, and the key shows no colours.
    assert "<li>=cup &amp; co: 3 in 3" in (out / "index.html").read_text()
    assert "\n'=cup & co/0.png,1,'=cup & co," in (out / "exports/csv/instances.csv").read_text(
        "utf-8"
    )
    found = coseg.load(out / "object.npz").predict(scenes[0][3])
    assert {each.label for each in found.instances} == {"=cup & co"}

    before = contents(out / "masks")
    coseg.cosegment(shop / "cat/1.png", output=out)
    assert contents(out / "masks") == before
    shutil.move(shop / "cat", shop / "kitten")
    assert coseg.cosegment(shop, output=out).classes == ("=cup & co", "kitten")
    with pytest.raises(coseg.UsageError, match="subfolder"):
        coseg.cosegment(shop / "kitten", by_folder=True)


def test_one_name_labels_the_default_method(scenes):
    box = box_of(bounding_window(scenes[1][0]))
    model = coseg.learn(scenes[0][:2], box={"mug=0": box}, quality="fast")
    assert model.classes == ("mug",) and model.file.learned.method == "auto"
