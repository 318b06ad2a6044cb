import io
import struct
import zlib

import numpy as np
import pytest
from conftest import save
from PIL import Image, ImageOps

from coseg.core import metrics
from coseg.core.errors import ReadError, UsageError
from coseg.objects.each import NothingShared
from coseg.reading.images import Orientation
from coseg.reading.masks import mask_from, read_mask, read_truth, strokes_from
from coseg.reading.originals import read_original
from coseg.reading.sources import Source, collect
from coseg.workspace.object_file import ObjectFile, read_object

MASK = np.hypot(*(np.indices((48, 64)) - 20)) < 14


def read(path):
    return Source(path.name, path).read()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("tag", range(9))
def test_orientation_is_applied_once(tmp_path, tag, suffix):
    stored = np.random.default_rng(0).integers(0, 255, (4, 6, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = tag
    reference = Image.fromarray(stored)
    reference.info["exif"] = exif.tobytes()
    upright = np.asarray(ImageOps.exif_transpose(reference))
    source = Source("a", save(tmp_path / f"a{suffix}", stored, exif=exif, lossless=True))
    assert np.array_equal(source.read().rgb, upright) and source.shape == upright.shape[:2]
    assert np.array_equal(read_original(source, keep_location=False).colours, upright)
    with source.open() as image:
        assert np.array_equal(Orientation.of(image).stored(upright), stored)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_spans_the_range(tmp_path, bits):
    ramp = np.linspace(0, 2**bits - 1, 256).astype(np.uint16)[None]
    assert np.abs(read(save(tmp_path / "a.png", ramp)).rgb[0, :, 0] - np.arange(256)).max() <= 1


def test_every_ordinary_file_is_read(data):
    sources = [s for s in collect(data / "ordinary").sources if "large" not in s.name]
    assert len(sources) == 81
    for source in sources:
        picture, original = source.read(), read_original(source, keep_location=False)
        assert picture.rgb.shape == original.colours.shape == (*source.shape, 3), source.name
        if source.name.startswith("tiff/1"):
            assert 20 < picture.rgb.mean() < 235, source.name
        if "16" in source.name.rsplit("/")[-1]:
            assert original.colours.dtype == np.uint16, source.name


def test_the_colour_profile_is_applied(data):
    path = data / "ordinary/jpeg/rgb-to-gbr-test.jpg"
    raw = np.asarray(Image.open(path)).astype(int)
    assert min(np.abs(read(path).rgb - np.roll(raw, turn, 2)).mean() for turn in (1, 2)) < 5


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path):
    png = bytearray(save(tmp_path / "a.png", MASK).read_bytes())
    png[16:24] = struct.pack(">II", 17_000, 17_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    with (
        pytest.warns(Image.DecompressionBombWarning),
        pytest.raises(ReadError, match="256 megapixels"),
    ):
        read(tmp_path / "a.png")


def test_folders_are_searched_and_strays_passed_over(tmp_path):
    for name in ("f10.png", "F2.PNG", "été 猫/x.png", "._x.png", ".git/y.png", "__MACOSX/z.png"):
        save(tmp_path / name, MASK, format="PNG")
    for name in (".DS_Store", "notes.txt"):
        (tmp_path / name).write_text("not a picture")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [s.name for s in collect(tmp_path).sources] == ["F2.PNG", "f10.png", "été 猫/x.png"]


def palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


BYTES = MASK.astype(np.uint8)
SAVED_MASKS = {
    "zero-one.png": Image.fromarray(BYTES),
    "white.png": Image.fromarray(BYTES * 255),
    "one-bit.png": Image.fromarray(MASK),
    "deep.png": Image.fromarray(BYTES.astype(np.uint16) * 65535),
    "voc.png": palette(BYTES * 15, [0, 0, 0] + [128, 0, 0] * 254 + [224, 224, 192]),
    "white-first.gif": palette(1 - BYTES, [255, 255, 255, 0, 0, 0]),
    "viridis.png": palette(BYTES, [68, 1, 84, 253, 231, 37]),
    "blue.png": Image.fromarray(BYTES[..., None] * np.uint8([0, 0, 128])),
    "opaque.png": Image.fromarray(BYTES * 255).convert("RGBA"),
    "cutout.png": Image.fromarray(np.dstack([np.full((48, 64, 3), 7, np.uint8), BYTES * 255])),
    "noisy.jpg": Image.fromarray(BYTES * 255).convert("RGB"),
}


@pytest.mark.parametrize("name", SAVED_MASKS)
def test_masks_as_people_save_them(tmp_path, name):
    SAVED_MASKS[name].save(tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name), MASK)


def test_soft_masks_are_cut_at_one_half():
    ramp = np.arange(256, dtype=np.uint8)[None]
    assert np.array_equal(mask_from(Image.fromarray(ramp)), ramp > 127)


def test_mixed_pixels_of_the_truth_do_not_count(tmp_path):
    truth, counted = read_truth(save(tmp_path / "a.png", np.uint8([[0, 128, 255]])))
    assert truth[counted].tolist() == [False, True]


STROKES = np.uint8([[0, 1, 2, 0]])


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(STROKES),
        Image.fromarray(STROKES).convert("RGB"),
        palette(STROKES, [9, 9, 9, 255, 0, 0, 0, 255, 0]),
        Image.fromarray(
            np.uint8([[[0, 255, 0, 0], [30, 180, 70, 255], [237, 28, 36, 90], [0, 0, 0, 0]]])
        ),
        Image.fromarray(np.uint8([[[255, 255, 255], [0, 128, 0], [255, 0, 0], [255, 255, 255]]])),
    ],
)
def test_strokes_as_people_save_them(image):
    assert np.array_equal(strokes_from(image, "a"), STROKES)


def test_paint_saved_with_a_palette_is_read_by_its_colours():
    image = palette(np.uint8([[2, 1, 0, 2]]), [255, 0, 0, 0, 255, 0, 0, 0, 0])
    image.info["transparency"] = 2
    assert np.array_equal(strokes_from(image, "a"), STROKES)


def test_a_mask_or_a_photo_is_not_strokes(scenes):
    for pixels in (BYTES * 255, scenes[0][0], scenes[0][1]):
        with pytest.raises(ReadError, match="not a strokes image"):
            strokes_from(Image.fromarray(pixels), "a")


def test_damaged_or_newer_objects_are_refused(tmp_path):
    whole = ObjectFile(NothingShared(ids=(1,))).encode()
    pickled, newer = io.BytesIO(), io.BytesIO()
    np.savez(pickled, header=np.array([{}], object))
    np.savez(newer, header='{"version": 99}')
    for content in (
        b"",
        whole[:90],
        whole[:50] + b"x" * 9 + whole[59:],
        pickled.getvalue(),
        newer.getvalue(),
    ):
        (tmp_path / "a.npz").write_bytes(content)
        with pytest.raises(UsageError, match=r"a\.npz"):
            read_object(tmp_path / "a.npz")


def test_measures_on_a_shifted_square():
    square = np.pad(np.ones((10, 10), bool), 10)
    moved = np.roll(square, 2, axis=1)
    assert metrics.jaccard(square, moved) == 80 / 120
    assert metrics.pixel_accuracy(square, moved) == 860 / 900
    assert metrics.boundary_f(square, moved, tolerance=2) == 1
    assert metrics.boundary_f(square, moved, tolerance=0) == pytest.approx(16 / 36)
    assert metrics.boundary_f(square, ~np.ones_like(square)) == 0


@pytest.mark.parametrize("tolerance", [0, 1, 1.5, 2, 5, 7.3, 100])
def test_boundary_f_agrees_with_all_pairwise_distances(tolerance):
    # Lone pixels are all outline. Some lie at the sides, where rows must not wrap round.
    masks = np.zeros((2, 30, 21), bool)
    masks[:, ::2] = np.random.default_rng(0).random((2, 15, 21)) < 0.05
    found, wanted = map(np.argwhere, masks)
    is_near = np.linalg.norm(found[:, None] - wanted, axis=2) <= tolerance
    precision, recall = is_near.any(1).mean(), is_near.any(0).mean()
    expected = 2 * precision * recall / (precision + recall + 1e-12)
    assert metrics.boundary_f(*masks, tolerance=tolerance) == pytest.approx(expected)
