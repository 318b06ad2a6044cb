import base64
import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import supervision
from conftest import load, save
from PIL import Image, ImageCms
from pycocotools.coco import COCO

import coseg
from coseg.core.errors import UsageError
from coseg.core.metrics import boundary_f, jaccard
from coseg.core.resize import resize_mask
from coseg.exports.outlines import run_lengths
from coseg.outlines.lift import lift_mask
from coseg.outlines.matte.edge import closed_form, soft_edge

Y, X = np.indices((240, 320))
RING = (np.hypot(X - 90, Y - 120) < 70) & (np.hypot(X - 100, Y - 110) > 25)
BOX = (X > 220) & (Y > 170)
MASK = RING | BOX
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def run(tmp_path):
    """A finished run with known masks: a sideways photo with a location, and an empty picture."""
    upright = np.where(MASK[..., None], [200, 30, 30], [20, 220, 20]).astype(np.uint8)
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x8825: {1: "N"}, 0x8769: {0x8827: 400}})
    photos = tmp_path / "scan/images"
    save(
        photos / "sub/IMG_1.JPG",
        np.rot90(upright),
        exif=exif,
        icc_profile=PROFILE,
        quality=100,
        subsampling=0,
    )
    save(photos / "none.png", upright * 0)
    coseg.cosegment(photos, output=tmp_path / "out", examples={"IMG_1": MASK, "none": MASK & False})

    def export(name, **options):
        assert not coseg.export(tmp_path / "out", name, coseg.ExportOptions(**options))
        return tmp_path / "out/exports" / name

    return export


def test_run_lengths_match_the_published_vectors():
    mask = np.zeros((3, 4), bool)
    mask[[0, 1, 1], [1, 1, 2]] = True
    for pixels, text in ((mask, "322O2"), (mask | True, "0<")):
        assert run_lengths(coseg.Instance.of(1, pixels)) == text


@pytest.mark.parametrize(("polygons", "least"), [(False, 1), (True, 0.995)])
def test_coco_through_pycocotools(run, polygons, least):
    coco = COCO(run("coco", polygons=polygons) / "annotations.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["none.png", "sub/IMG_1.JPG"]
    ring, box = coco.imgToAnns[2]
    assert (
        jaccard(coco.annToMask(ring) > 0, RING) >= least
        and jaccard(coco.annToMask(box) > 0, BOX) >= least
    )
    assert box["bbox"] == [221, 171, 99, 69] and box["area"] == BOX.sum() and not coco.imgToAnns[1]


def test_yolo_through_supervision(run):
    folder = run("yolo", label="a 'cup' #1")
    dataset = supervision.DetectionDataset.from_yolo(
        str(folder / "images/sub"),
        str(folder / "labels/sub"),
        str(folder / "data.yaml"),
        force_masks=True,
    )
    ring, box = dataset[0][2].mask
    assert jaccard(ring, RING) >= 0.98 and jaccard(box, BOX) >= 0.98
    assert dataset.classes == ["a 'cup' #1"] and (folder / "labels/none.txt").read_text() == ""


def test_voc_and_labelme(run):
    with Image.open(run("voc") / "SegmentationObject/sub/IMG_1.png") as image:
        assert np.array_equal(image, RING + 2 * BOX)
        assert image.getpalette()[3:12] == [128, 0, 0, 0, 128, 0, 128, 128, 0]
    folder = run("labelme") / "sub"
    content = json.loads((folder / "IMG_1.json").read_text())
    (left, top), (right, bottom) = content["shapes"][0]["points"]
    piece = load(io.BytesIO(base64.b64decode(content["shapes"][0]["mask"])))
    assert np.array_equal(piece > 0, RING[top : bottom + 1, left : right + 1])
    assert load(folder / content["imagePath"]).shape[:2] == (
        content["imageHeight"],
        content["imageWidth"],
    )


@pytest.mark.parametrize(
    ("name", "options", "file", "expected"),
    [
        ("colmap", {}, "masks/sub/IMG_1.JPG.png", np.rot90(MASK)),
        ("meshroom", {}, "masks/IMG_1.png", np.rot90(MASK)),
        ("nerfstudio", {}, "masks/IMG_1.png", np.rot90(MASK)),
        ("kohya", {}, "masks/IMG_1.png", np.rot90(MASK)),
        ("kohya", {}, "upright/masks/IMG_1.png", MASK),
        (
            "mask",
            {"template": "{folder}/dynamic_mask_{stem}.png", "invert": True},
            "sub/dynamic_mask_IMG_1.png",
            ~MASK,
        ),
        ("mask", {"grow": -40}, "sub/IMG_1.png", (X > 260) & (Y > 210)),
    ],
)
def test_mask_files_have_their_consumers_names_and_grids(run, name, options, file, expected):
    assert np.array_equal(load(run(name, **options) / file), expected * 255)


def test_nerfstudio_gets_a_copy_of_its_transforms(run, tmp_path):
    original = json.dumps({"w": 240, "frames": [{"file_path": "./images/none.png"}]})
    (tmp_path / "scan/transforms.json").write_text(original)
    save(tmp_path / "scan/images_2/none.png", np.zeros((121, 161), np.uint8))
    folder = run("nerfstudio")
    assert (
        json.loads((folder / "transforms.json").read_text())["frames"][0]["mask_path"]
        == "masks/none.png"
    )
    assert load(folder / "masks_2/none.png").shape == (121, 161)
    assert (tmp_path / "scan/transforms.json").read_text() == original


@pytest.mark.parametrize(
    ("template", "message"),
    [("../{stem}.png", "relative"), ("one.png", "both"), ("{x}.png", "may use")],
)
def test_bad_templates_are_refused(run, template, message):
    with pytest.raises(UsageError, match=message):
        run("mask", template=template)


@pytest.mark.parametrize(("form", "suffix"), [("png", "png"), ("jpeg", "jpg"), ("webp", "webp")])
@pytest.mark.parametrize("keep", [False, True])
def test_cutouts_keep_profile_and_camera_but_not_location(run, form, suffix, keep):
    with Image.open(
        run("cutout", format=form, keep_location=keep) / f"sub/IMG_1.{suffix}"
    ) as image:
        exif = image.getexif()
        assert image.size == (320, 240) and image.info["icc_profile"] == PROFILE
        assert (
            exif[0x010F] == "Maker" and exif.get_ifd(0x8769)[0x8827] == 400 and 0x0112 not in exif
        )
        assert bool(exif.get_ifd(0x8825)) == keep


def test_cutouts_are_framed_and_hide_nothing(run):
    pixels = load(run("cutout") / "sub/IMG_1.png")
    assert not pixels[pixels[..., 3] == 0].any() and jaccard(pixels[..., 3] > 127, MASK) > 0.999
    framed = load(run("cutout", margin=10, square=True, background="#0000ff") / "sub/IMG_1.png")
    assert framed.shape == (319, 319, 3) and framed[0, 0].tolist() == [0, 0, 255]


def test_a_16_bit_cutout_keeps_its_pixels(tmp_path):
    deep = np.random.default_rng(0).integers(0, 65536, (240, 320, 3), np.uint16)
    cv2.imwrite(str(tmp_path / "a.tif"), deep)
    coseg.cosegment(tmp_path / "a.tif", output=tmp_path / "out", examples=[MASK], export="cutout")
    cutout = cv2.imread(str(tmp_path / "out/exports/cutout/a.png"), cv2.IMREAD_UNCHANGED)
    assert (
        np.array_equal(cutout[200:, 250:, :3], deep[200:, 250:])
        and cutout[200:, 250:, 3].min() == 65535
    )


@pytest.mark.parametrize("matte", [soft_edge, closed_form])
def test_edges_are_soft_and_free_of_the_old_background(matte):
    if matte is closed_form:
        pytest.importorskip("pymatting")
    truth = cv2.GaussianBlur(RING.astype(np.float32), (0, 0), 0.8)[..., None]
    image = np.rint(truth * [200, 30, 30] + (1 - truth) * [20, 220, 20]).astype(np.uint8)
    colours, alpha = matte(image, RING)
    edge = (truth[..., 0] > 0.2) & (truth[..., 0] < 0.8)
    assert np.abs(alpha / 255 - truth[..., 0])[edge].mean() < 0.06
    assert alpha[truth[..., 0] > 0.99999].min() >= 253 and colours[edge][:, 1].mean() < 45


def test_lifting_finds_the_true_edge_and_keeps_holes_and_thin_parts():
    truth = np.zeros((1200, 1600), np.uint8)
    cv2.circle(truth, (700, 600), 400, 1, -1)
    cv2.circle(truth, (650, 500), 17, 0, -1)
    cv2.line(truth, (900, 600), (1550, 300), 1, 7)
    truth = truth > 0
    noise = np.random.default_rng(0).normal(0, 6, (*truth.shape, 3))
    image = (np.where(truth[..., None], [150, 90, 60], [90, 110, 120]) + noise).astype(np.uint8)
    small = np.roll(resize_mask(truth, (240, 320)), 1, axis=1)
    assert boundary_f(resize_mask(small, truth.shape), truth, tolerance=1) < 0.6
    assert boundary_f(lift_mask(small, image), truth, tolerance=1) > 0.97


@pytest.mark.parametrize(
    ("options", "shape", "columns"),
    [
        ({"size": 200, "margin": "5%"}, (200, 200), (10, 190)),
        ({"size": "900x1000", "margin": 50}, (1000, 900), (50, 850)),
        ({"margin": "10 %", "square": True}, (373, 373), (37, 336)),
    ],
)
def test_a_catalogue_is_uniform_and_has_no_dark_fringe(run, options, shape, columns):
    folder = run("cutout", **options)
    pixels = load(folder / "sub/IMG_1.png")
    filled = np.flatnonzero(pixels[..., 3].any(0))
    assert pixels.shape[:2] == shape and (filled[0], filled[-1] + 1) == columns
    assert pixels[pixels[..., 3] > 30, 0].min() > 150
    assert "size" not in options or load(folder / "none.png").shape[:2] == shape


@pytest.mark.parametrize(
    "options", [{"margin": "60%"}, {"margin": -1}, {"size": "big"}, {"size": 50, "margin": 25}]
)
def test_impossible_frames_are_refused(options):
    with pytest.raises(UsageError, match=f"`{next(iter(options))}=` must"):
        coseg.ExportOptions(**options)


def test_yolo_labels_are_where_trainers_look_and_coco_names_the_copies(tmp_path):
    save(tmp_path / "set/images/images/a.webp", np.dstack([MASK * np.uint8(200)] * 3))
    out = tmp_path / "out"
    coseg.cosegment(tmp_path / "set", output=out, examples=[MASK], export=["yolo", "coco"])
    (image,) = (out / "exports/yolo").rglob("*.png")
    assert (
        Path("/labels/".join(image.as_posix().rsplit("/images/", 1))).with_suffix(".txt").exists()
    )
    for folder in (tmp_path / "set", out / "exports/frames"):
        (entry,) = json.loads((out / "exports/coco/annotations.json").read_text())["images"]
        assert (folder / entry["file_name"]).exists()
        coseg.export(out, "frames")


def test_a_portrait_heic_gets_a_mask_on_its_stored_grid(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = np.dstack([np.rot90(MASK) * np.uint8(200)] * 3)
    save(tmp_path / "in/p.heic", stored, exif=exif.tobytes())
    coseg.cosegment(tmp_path / "in", output=tmp_path / "out", examples=[MASK], export="colmap")
    assert np.array_equal(
        load(tmp_path / "out/exports/colmap/masks/p.heic.png") > 0, np.rot90(MASK)
    )


@pytest.mark.parametrize(("form", "name"), [("jpeg", "a.jpg"), ("png", "a.png")])
def test_12_bit_data_on_white_is_as_bright_as_it_is_shown(tmp_path, form, name):
    save(tmp_path / "a.tif", np.where(MASK, 3200, 400).astype(np.uint16))
    options = coseg.ExportOptions(format=form, background="white")
    out = tmp_path / "out"
    coseg.cosegment(
        tmp_path / "a.tif", output=out, examples=[MASK], export="cutout", export_options=options
    )
    shown = cv2.imread(str(out / "exports/cutout" / name), cv2.IMREAD_GRAYSCALE)
    assert shown[0, 0] == 255 and abs(int(shown[220, 300]) - 199) <= 1
