"""Other tools' data sets as guidance, and the data sets that are exported."""

import csv
import json
import os
import shutil

import numpy as np
import pytest
from conftest import save
from PIL import Image
from pycocotools import mask as rle
from test_instances import discs

import coseg
from coseg.core.metrics import jaccard
from coseg.core.segmentation import Segmentation
from coseg.exports.split import Member, validation_set
from coseg.exports.table import as_text
from coseg.reading.annotations.base import Sheet
from coseg.reading.annotations.coco import _draw
from coseg.reading.classes import NamedGuidance
from coseg.reading.sources import Source, collect

SQUARE = [10, 10, 50, 10, 50, 40, 10, 40]
CATEGORIES = [{"id": 7, "name": "cat"}, {"id": 12, "name": "no"}]


def noise(seed, shape=(60, 80)):
    coarse = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1]))


@pytest.fixture
def pictures(tmp_path):
    for number, name in enumerate(("my cat.png", "b.png", "c.png")):
        save(tmp_path / "pictures" / name, noise(number))
    return tmp_path / "pictures"


def coco(name="my cat.png", annotation=None, **changes):
    annotation = {"image_id": 0, "category_id": 7, "segmentation": [SQUARE]} | (annotation or {})
    images = [{"id": 0, "file_name": name, "width": 80, "height": 60}]
    return json.dumps(
        {"images": images, "categories": CATEGORIES, "annotations": [annotation]} | changes
    )


def labelme(**shape):
    points = np.reshape(SQUARE, (-1, 2)).tolist()
    shapes = [{"label": "cat", "points": points, "shape_type": "polygon"} | shape]
    return json.dumps({"shapes": shapes, "imagePath": "..\\pictures\\my cat.png", "imageWidth": 80})


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def read(pictures, examples):
    guidance = NamedGuidance(examples)
    guidance.sort(sources := collect(pictures).sources)
    guidance.attach_classes(sources, guidance.classes, print)
    return guidance.classes, {s.name: s.guidance.labelling for s in sources if s.guidance}


ROW = "0 " + " ".join(map(str, (np.reshape(SQUARE, (-1, 2)) / (80, 60)).ravel()))
SAVED = {
    "CVAT's COCO": {"annotations/instances_default.json": coco()},
    "Label Studio's COCO": {"result.json": coco("../../media/upload/1/0a1b2c3d-my_cat.png")},
    "Roboflow's COCO": {
        "train/_annotations.coco.json": coco(
            "my-cat_png.rf.0123456789abcdef.jpg",
            categories=[
                {"id": 0, "name": "pets"},
                {"id": 7, "name": "cat", "supercategory": "pets"},
            ],
        )
    },
    "a byte order mark": {"a.json": "\ufeff" + coco("C:\\data\\my cat.png")},
    "Ultralytics": {"data.yaml": "names:\n  0: cat\n  1: no\n", "labels/train/my cat.txt": ROW},
    "Roboflow's YOLO": {
        "data.yaml": "names: ['cat']",
        "README.dataset.txt": "About",
        "valid/labels/my-cat_png.rf.0123456789abcdef.txt": f"{ROW}\r\n\r\n",
    },
    "Label Studio's YOLO": {
        "classes.txt": "cat\n",
        "notes.json": '{"categories": []}',
        "labels/0a1b2c3d-my_cat.txt": ROW,
    },
    "CVAT's YOLO": {"obj.names": "cat", "train.txt": "x", "obj_train_data/my cat.txt": ROW},
    "labelme": {"renamed.json": labelme()},
}


@pytest.mark.parametrize("tool", SAVED)
def test_data_sets_as_tools_save_them(tool, pictures, tmp_path):
    classes, found = read(pictures, written(tmp_path / "set", SAVED[tool]))
    (instance,) = found.pop("my cat.png").instances
    assert classes in (("cat",), ("cat", "no")) and not found
    assert instance.label == "cat" and np.allclose(instance.box, (10, 10, 50, 40), atol=1)


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco(annotation={"segmentation": [], "bbox": [10, 10, 40, 30]})},
        {"a.json": labelme(shape_type="rectangle", points=[[50, 40], [10, 10]])},
        {"classes.txt": "cat", "my cat.txt": f"0 0.375 {25 / 60} 0.5 0.5"},
    ],
)
def test_boxes_without_outlines(files, pictures, tmp_path):
    found = read(pictures, written(tmp_path / "set", files))[1]
    assert found["my cat.png"].boxes == (("cat", (10, 10, 50, 40)),)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": coco()[:-9]}, "cannot be read as JSON"),
        ({"a.json": "[" * 100_000}, "cannot be read as JSON"),
        ({"a.json": coco("other.png")}, "None of the pictures"),
        ({"a.json": coco(annotation={"category_id": 3})}, "category 3"),
        ({"a.json": coco(annotation={"segmentation": [[0, 0, 1e9, 5, 7, 7]]})}, "far off"),
        (
            {"a.json": coco(annotation={"segmentation": {"size": [60, 80], "counts": "7"}})},
            "run len",
        ),
        ({"a.json": coco().replace('80, "height": 60', '60, "height": 80')}, "EXIF"),
        ({"a.json": coco(), "b.json": coco()}, "both belong"),
        ({"b.txt": "0 10 10 40 30"}, "line 1"),
        ({"classes.txt": "cat", "b.txt": "3 .5 .5 .2 .2"}, "class 3"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause(files, message, pictures, tmp_path):
    with pytest.raises(coseg.UsageError, match=message):
        read(pictures, written(tmp_path / "set", files))


def test_a_task_that_lists_every_picture_is_not_all_finished(pictures, tmp_path):
    images = [{"id": n, "file_name": f"{name}.png"} for n, name in enumerate(("my cat", "b", "c"))]
    found = read(pictures, written(tmp_path / "set", {"a.json": coco(images=images)}))[1]
    assert list(found) == ["my cat.png"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(20))
def test_polygons_and_run_lengths_match_pycocotools(seed):
    polygons = np.random.default_rng(seed).uniform(-5, 85, (2, 10)).round(seed % 3).tolist()
    runs = rle.merge(rle.frPyObjects(polygons, 60, 80))
    forms = polygons, runs | {"counts": runs["counts"].decode()}
    _draw([("cat", {"segmentation": form}) for form in forms], sheet := Sheet((60, 80)))
    assert [np.array_equal(each.mask, rle.decode(runs)) for each in sheet.instances] == [True] * 2


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A run in which every picture is given, and one photo is stored on its side."""
    root, exif = tmp_path_factory.mktemp("set"), Image.Exif()
    exif[0x0112] = 6
    save(root / "in/0.jpg", np.rot90(noise(0, (96, 128))).copy(), exif=exif)
    for number in range(1, 10):
        save(root / f"in/{number}.png", noise(number, (96, 128)))
    ids = discs((30, 40, 20), (60, 50, 20), (100, 60, 15), shape=(96, 128))
    examples = {
        f"{name}={n}": m for n in range(10) for name, m in (("a", ids % 3), ("b: c", ids == 3))
    }
    formats = ["coco", "yolo", "voc", "labelme", "csv", "colmap"]
    coseg.cosegment(
        root / "in", output=root / "out", examples=examples, export=formats, quality="fast"
    )
    return root, ids


@pytest.mark.parametrize("name", ["coco", "yolo", "voc", "labelme"])
def test_exports_are_read_back(name, exported, tmp_path):
    root, ids = exported
    classes, found = read(
        root / "in", shutil.copytree(root / "out/exports" / name, tmp_path / name)
    )
    assert len(found) == 10 and len(classes) == 2
    for labelling in found.values():
        assert [each.label[0] for each in labelling.instances] == ["a", "a", "b"]
        assert all(jaccard(i.mask, ids == i.id) > 0.98 for i in labelling.instances)


def test_exports_hold_upright_pictures_a_split_and_a_table(exported):
    exports = exported[0] / "out/exports"
    assert Image.open(exports / "coco/images/0.jpg").size == (128, 96)
    sides = [(exports / f"yolo/{side}.txt").read_text().split() for side in ("train", "val")]
    assert [len(side) for side in sides] == [8, 2] and len({*sides[0], *sides[1]}) == 10
    rows = list(csv.DictReader((exports / "csv/instances.csv").open(encoding="utf-8-sig")))
    assert len(rows) == 30 and rows[2]["class"] == "b: c" and rows[2]["centre_x"] == "100.50"


def test_overlapping_annotations_come_back_unchanged(pictures, tmp_path):
    shapes = [
        {"image_id": 0, "category_id": kind, "segmentation": [[v + shift for v in SQUARE]]}
        for kind, shift in ((7, 0), (12, 15))
    ]
    file, out = written(tmp_path, {"a.json": coco(annotations=shapes)}) / "a.json", tmp_path / "out"
    coseg.cosegment(pictures / "my cat.png", examples=file, output=out, quality="fast")
    coseg.export(out, ["coco", "yolo"], coseg.ExportOptions(boxes=True, min_confidence=0.9))
    annotations = json.loads((out / "exports/coco/annotations.json").read_text())["annotations"]
    assert [(each["area"], each["source"]) for each in annotations] == [(1200, "given")] * 2
    row = (out / "exports/yolo/labels/my cat.txt").read_text().splitlines()[0]
    assert row == "0 0.375000 0.416667 0.500000 0.500000"


def test_near_copies_stay_on_one_side():
    images = [noise(n % 10)[:, :: (-1) ** (n // 10)] // (1 + n // 20) for n in range(30)]
    splits = set()
    for seed in range(5):
        members = [
            Member.of(Source.of(image, f"{n}.png"), Segmentation((60, 80), (), 1), seed)
            for n, image in enumerate(images)
        ]
        held = validation_set(members, 0.2)
        assert held == validation_set(members[::-1], 0.2)
        assert len(held) == 6 and len({int(name[:-4]) % 10 for name in held}) == 2
        splits.add(frozenset(held))
    assert len(splits) > 1


def test_text_stays_text_in_a_spreadsheet():
    for text in ("=1+1", "@x", "-a", "007", "1-2", "1e5", "MARCH1", "true", "\tx"):
        assert as_text(text) == f"'{text}"
    for text in ("cat", "1.jpg", "2024/01/3.png", "e", "market"):
        assert as_text(text) == text


def test_ultralytics_trains_on_the_export(exported, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_CONFIG_DIR", os.fspath(tmp_path))
    ultralytics = pytest.importorskip("ultralytics")
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda *_: None)  # A download.
    data = shutil.copytree(exported[0] / "out/exports/yolo", tmp_path / "yolo") / "data.yaml"
    model = ultralytics.YOLO("yolo11n-seg.yaml")
    options = {"imgsz": 64, "batch": 4, "workers": 0, "plots": False, "amp": False}
    model.train(data=data, epochs=1, device="cpu", project=tmp_path, **options)
    loaders = model.trainer.train_loader, model.trainer.test_loader
    assert [sum(len(p["segments"]) for p in each.dataset.labels) for each in loaders] == [24, 6]
    assert model.names == {0: "a", 1: "b: c"}


def test_colmap_keeps_only_the_features_on_the_object(exported, tmp_path):
    pycolmap, root = pytest.importorskip("pycolmap"), exported[0]
    masks, rng = root / "out/exports/colmap/masks", np.random.default_rng(0)
    for path in (root / "in").iterdir():  # The same files, with enough texture for features.
        with Image.open(path) as image:
            grain = Image.fromarray(rng.integers(256, size=(32, 32), dtype=np.uint8))
            save(
                tmp_path / "in" / path.name,
                np.asarray(grain.resize(image.size)),
                exif=image.getexif(),
            )
    options = pycolmap.ImageReaderOptions(mask_path=masks)
    pycolmap.extract_features(tmp_path / "db", tmp_path / "in", reader_options=options)
    with pycolmap.Database.open(tmp_path / "db") as database:
        assert database.num_images() == 10
        for image in database.read_all_images():
            x, y = database.read_keypoints(image.image_id)[:, :2].astype(int).T
            assert len(x) and np.asarray(Image.open(masks / f"{image.name}.png"))[y, x].all()
