"""Orientation, depth, profiles and location in the files that are made from a picture."""

import io
import pickle
import struct
import zlib

import cv2
import numpy as np
import pytest
from conftest import save
from PIL import ExifTags, Image, ImageCms, ImageSequence, PngImagePlugin

from coseg.core.errors import ReadError, UsageError
from coseg.core.segmentation import Instance, Segmentation
from coseg.exports.cutout import Cutout
from coseg.exports.options import ExportOptions
from coseg.reading import images
from coseg.reading.memory import snapshot
from coseg.reading.originals import read_original, upright_copy
from coseg.reading.sources import Source

PICTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (128, 96))
PICTURE[:8, :8], PICTURE[-8:, -8:] = 0, 255
GREY = PICTURE[..., 1]
SECRET = b"Secretville"
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><City>' + SECRET + b"</City></x:xmpmeta>"


def source(path):
    return Source(path.name, path)


def shown(pixels):
    return Source.of(pixels, "a.png").read().rgb


def error(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def written(path, pixels):
    assert cv2.imwrite(str(path), images.swap_red_and_blue(pixels))
    return path


def turned(tag):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    return exif


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_the_stored_grid_is_known(tmp_path, suffix, tag):
    path = save(tmp_path / f"a{suffix}", PICTURE, exif=turned(tag).tobytes())
    with Image.open(path) as file:
        in_memory = Source.of(file, "a.png")
    for each in (source(path), in_memory):
        with each.open() as image:
            assert images.stored_orientation(image).tag == tag
            upright = images.as_displayed(image)[0]
            assert error(images.stored_orientation(image).stored(upright), PICTURE) < 8


def test_a_heic_is_turned_by_its_boxes_and_not_by_exif(tmp_path):
    path = save(tmp_path / "a.heic", PICTURE, exif=turned(6).tobytes())
    tag = struct.pack(">HHIH", 274, 3, 1, 6)
    assert tag in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(tag, tag[:-1] + b"\1"))
    with images.opened(path) as image:
        assert images.stored_orientation(image).tag == 6


def located():
    exif = Image.Exif()
    exif.update({271: "Camera", 270: SECRET.decode()})
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 51.0, 30.0), 18: SECRET.decode()}
    exif[ExifTags.IFD.Exif] = {37386: 35.0, 37510: SECRET, 37500: SECRET, 65000: SECRET}
    return exif


def chunk(kind, content):
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def encoded(kind, pixels=PICTURE, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def leaky_files():
    block, png, jpeg = located().tobytes(), encoded("PNG"), encoded("JPEG", progressive=True)
    raw = f"\nexif\n{len(block)}\n{block.hex()}\n".encode()
    for name, extra in {
        "exif": chunk(b"eXIf", block[6:]),
        "raw": chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(raw)),
        "xmp": chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
        "private": chunk(b"prVt", SECRET),
    }.items():
        yield f"png-{name}-before", png[:33] + extra + png[33:]
        yield f"png-{name}-after", png[:-12] + extra + png[-12:]
    yield "png-trailer", png + SECRET
    second_scan = jpeg.index(b"\xff\xda", jpeg.index(b"\xff\xda") + 2)
    for marker in (0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xFE):
        extra = struct.pack(">BBH", 255, marker, len(SECRET) + 2) + SECRET
        yield (
            f"jpeg-{marker:x}",
            jpeg[:20] + extra + jpeg[20:second_scan] + extra + jpeg[second_scan:],
        )
    yield "jpeg-exif", encoded("JPEG", exif=block, xmp=XMP, restart_marker_blocks=2)
    yield "jpeg-trailer", jpeg + encoded("JPEG", exif=block)
    second = [Image.fromarray(PICTURE[::-1])]
    yield "mpo", encoded("MPO", exif=block, save_all=True, append_images=second)
    for kind in ("WEBP", "TIFF", "AVIF", "HEIF"):
        yield kind, encoded(kind, exif=block, xmp=XMP)


LEAKY = dict(leaky_files())


def assert_no_location(file):
    assert SECRET not in file and b"Raw profile" not in file
    with Image.open(io.BytesIO(file)) as image:
        assert not image.getexif().get_ifd(ExifTags.IFD.GPSInfo)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("name", LEAKY)
def test_copies_and_cutouts_hold_no_location_and_lose_nothing(tmp_path, name, suffix):
    (path := tmp_path / f"a{suffix}").write_bytes(LEAKY[name])
    copy = upright_copy(source(path))
    assert_no_location(copy)
    assert np.array_equal(Image.open(io.BytesIO(copy)), source(path).read().rgb)
    original = read_original(source(path), keep_location=False)
    for kind in (".png", ".jpg", ".webp"):
        assert_no_location(original.encode(original.colours, kind))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
@pytest.mark.parametrize("name", ["jpeg-exif", "TIFF"])
def test_location_is_kept_on_request(tmp_path, name, suffix):
    (path := tmp_path / "a.jpg").write_bytes(LEAKY[name])
    with Image.open(path) as image:
        in_memory = Source.of(image, "a.png")
    for each in (source(path), in_memory):
        original = read_original(each, keep_location=True)
        exif = Image.open(io.BytesIO(original.encode(original.colours, suffix))).getexif()
        assert exif[271] == "Camera" and exif.get_ifd(ExifTags.IFD.Exif) == {37386: 35}
        assert exif.get_ifd(ExifTags.IFD.GPSInfo)[2] == (48, 51, 30)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
@pytest.mark.parametrize("size", [70_000, 1_500_000])
def test_a_large_profile_and_oversize_exif_are_written(tmp_path, suffix, size):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes().ljust(size, b"\0")
    exif = Image.Exif()
    exif.update({271: "Camera", 315: "x" * 70_000})
    path = save(tmp_path / "a.png", PICTURE, icc_profile=profile, exif=exif)
    original = read_original(source(path), keep_location=True)
    image = Image.open(io.BytesIO(original.encode(original.colours, suffix)))
    assert image.info["icc_profile"] == profile and dict(image.getexif()) == {271: "Camera"}
    assert Image.open(io.BytesIO(upright_copy(source(path)))).info["icc_profile"] == profile


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_malformed_exif_is_ignored(tmp_path, kind):
    random, whole = np.random.default_rng(0), located().tobytes()
    for _ in range(60):
        block = np.frombuffer(whole, np.uint8).copy()
        block[random.integers(6, len(block), 5)] = random.integers(0, 13, 5)
        (path := tmp_path / "a.jpg").write_bytes(
            encoded(kind, PICTURE[:16, :16], exif=block.tobytes())
        )
        original = read_original(source(path), keep_location=True)
        assert original.encode(original.colours, ".jpg") and upright_copy(source(path))


def test_an_encoder_failure_is_a_read_error(tmp_path):
    original = read_original(source(save(tmp_path / "a.png", PICTURE)), keep_location=False)
    for suffix in (".png", ".jpg", ".webp"):
        with pytest.raises(ReadError, match="cannot be written"):
            original.encode(PICTURE[:0], suffix)


def at_depth(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


OPAQUE = np.full(GREY.shape, 65535, np.uint16)
DEEP_FILES = {
    "grey12.tif": at_depth(GREY, 12),
    "grey10.png": at_depth(GREY, 10),
    "grey12.pgm": at_depth(GREY, 12),
    "rgb10.png": at_depth(PICTURE, 10),
    "rgb12.ppm": at_depth(PICTURE, 12),
    "rgb14.tif": at_depth(PICTURE, 14),
    "rgb16.png": at_depth(PICTURE, 16),
    "rgba12.png": np.dstack([at_depth(PICTURE, 12), OPAQUE]),
    "rgba12.tif": np.dstack([at_depth(PICTURE, 12), OPAQUE]),
    "int32.tif": at_depth(GREY, 12).astype(np.int32),
    "int16.tif": at_depth(GREY, 12).astype(np.int16),
    "float.tif": (GREY / 255).astype(np.float32),
    "signed.tif": (GREY / 127.5 - 1).astype(np.float32),
    "standardised.tif": ((GREY - GREY.mean()) / GREY.std()).astype(np.float32),
    "double.tif": GREY / 255,
    "double-rgb.tif": PICTURE / 255,
}


@pytest.mark.parametrize("name", DEEP_FILES)
def test_deep_files_are_shown_and_cut_out_by_their_own_range(tmp_path, name):
    pixels = DEEP_FILES[name]
    picture = source(written(tmp_path / name, pixels))
    expected = PICTURE if pixels.ndim == 3 else np.dstack([GREY] * 3)
    assert error(picture.read().rgb, expected) < 1
    original = read_original(picture, keep_location=False)
    assert original.colours.dtype == np.uint16
    assert error(original.stretched().colours / 257, expected) < 1
    if pixels.dtype.kind in "iu":
        (tmp_path / "copy.png").write_bytes(original.encode(original.colours, ".png"))
        copy = read_original(source(tmp_path / "copy.png"), keep_location=False)
        assert (copy.colours == np.atleast_3d(pixels)[..., :3]).all()
    mask = np.pad(np.ones((56, 88), bool), 20)
    for options in (ExportOptions(format="jpeg"), ExportOptions(format="webp")):
        found = Segmentation(mask.shape, (Instance.of(1, mask),), 1)
        (file,) = Cutout(options, [picture]).files(picture, found, lambda _: original)
        cutout = np.asarray(Image.open(io.BytesIO(file)).convert("RGBA"))
        assert error(cutout[30:60, 30:90, :3], expected[30:60, 30:90]) < 4
        assert cutout[45, 60, 3] == 255
        assert cutout[:8, :, :3].min() > 250 if options.format == "jpeg" else not cutout[0, 0, 3]


def test_unsigned_32_bit_values(tmp_path):
    values = GREY.astype(np.uint32) << 24
    path = save(tmp_path / "a.tif", values.view(np.int32))
    signed = struct.pack("<HHIH", 339, 3, 1, 2)
    path.write_bytes(path.read_bytes().replace(signed, signed[:-2] + b"\1\0"))
    assert error(source(path).read().rgb[..., 0], GREY) < 1
    assert error(shown(values)[..., 0], GREY) < 1


def test_deep_grey_with_alpha(tmp_path):
    alpha = OPAQUE * (np.arange(128) > 20)
    rows = np.dstack([at_depth(GREY, 12), alpha]).astype(">u2").reshape(96, -1).view(np.uint8)
    (path := tmp_path / "a.png").write_bytes(
        PngImagePlugin._MAGIC
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 128, 96, 16, 4, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(np.pad(rows, [(0, 0), (1, 0)]).tobytes()))
        + chunk(b"IEND", b"")
    )
    picture, original = source(path).read(), read_original(source(path), keep_location=False)
    assert error(picture.rgb[:, 21:, 0], GREY[:, 21:]) < 1
    assert np.array_equal(picture.guidance.opaque, alpha > 0)
    assert np.array_equal(original.alpha, alpha) and original.white == 4095


@pytest.mark.parametrize("pixels", [GREY, PICTURE])
def test_deep_arrays_keep_their_depth(pixels):
    deep = at_depth(pixels, 12)
    picture = pickle.loads(pickle.dumps(Source.of(deep, "a.png")))
    assert error(picture.read().rgb, np.atleast_3d(pixels)) < 1
    assert (read_original(picture, keep_location=False).colours == np.atleast_3d(deep)).all()


def with_corner(pixels, value):
    pixels[0, 0] = value
    return pixels


@pytest.mark.parametrize(
    "pixels",
    [
        PICTURE / 255,
        (PICTURE / 255).astype(np.float16),
        with_corner(PICTURE / 255, 1.001),
        with_corner(PICTURE / 255, 1.4),
        with_corner(PICTURE / 255, 40),
        with_corner(PICTURE / 255, -0.08),
        with_corner(PICTURE / 255, np.nan),
        with_corner(PICTURE / 255, np.inf),
        PICTURE / 127.5 - 1,
        with_corner(PICTURE / 127.5 - 1, -1.02),
        PICTURE.astype(np.float32),
        with_corner(PICTURE + 0.2, 262),
        with_corner(PICTURE + 0.2, -9),
        with_corner(PICTURE.astype(np.int16), -3),
        PICTURE.astype(np.int64),
        PICTURE.astype(">u2") * 16,
        np.dstack([PICTURE / 127.5 - 1, np.ones(GREY.shape)]),
        np.dstack([PICTURE, np.ones(GREY.shape)]),
    ],
)
def test_arrays_in_any_usual_range(pixels):
    assert error(shown(pixels), PICTURE) < 1


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        ((PICTURE - PICTURE.mean()) / PICTURE.std(), "standardisation"),
        ((GREY - GREY.mean()) / GREY.std(), "standardisation"),
        (PICTURE - 117.3, "standardisation"),
        (PICTURE.astype(np.int8), "-128 to 127"),
        (PICTURE / 60, "0 to 4.25"),
        (np.full((4, 4), np.nan), "NaN"),
        ([[1, 2], [3]], "cannot be made an array"),
    ],
)
def test_unclear_arrays_are_refused(pixels, message):
    with pytest.raises(UsageError, match=f"Image 3 .*{message}"):
        snapshot(pixels, "Image 3")


@pytest.mark.parametrize("shape", [(4, 4), (4, 4, 3), (4, 4, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_snapshot_does_not_follow_its_buffer(shape, dtype):
    buffer = np.full(shape, np.iinfo(dtype).max, dtype)
    taken = [Source.of(buffer, "a")]
    if dtype == np.uint8:
        taken.append(Source.of(Image.fromarray(buffer), "a"))
    buffer[:] = 0
    assert all(each.read().rgb.min() == 255 for each in taken)
    assert all(read_original(each, keep_location=False).colours.all() for each in taken)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "HEIF", "MPO"])
def test_the_frames_of_one_file_stay_apart(kind):
    pages = [np.full((64, 64, 3), level, np.uint8) for level in (20, 120, 220)]
    file = encoded(kind, pages[0], save_all=True, append_images=[*map(Image.fromarray, pages[1:])])
    with Image.open(io.BytesIO(file)) as image:
        taken = [Source.of(page, "a") for page in ImageSequence.Iterator(image)]
    assert error([each.read().rgb for each in taken], pages) < 3


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_closed_and_truncated_images_are_named(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", PICTURE)
    with Image.open(path) as never_loaded:
        pass
    with Image.open(path) as loaded:
        loaded.load()
    assert error(shown(loaded), PICTURE) < 8
    loaded.close()
    for image in (never_loaded, loaded):
        with pytest.raises(UsageError, match=r"Image 1 .*closed"):
            snapshot(image, "Image 1")
    path.write_bytes(path.read_bytes()[:1500])
    with Image.open(path) as image, pytest.raises(UsageError, match=r"Image 1 .*damaged"):
        snapshot(image, "Image 1")


def test_a_large_jpeg_is_decoded_small_but_never_a_shared_one(tmp_path):
    path = save(tmp_path / "a.jpg", cv2.resize(PICTURE, (1280, 960)), exif=turned(6))
    with images.opened(path) as image:
        assert images.as_displayed(image, 50_000)[0].shape == (320, 240, 3)
    with Image.open(path) as image:
        shared = snapshot(image, "a")
    assert images.as_displayed(shared, 50_000)[0].shape == (1280, 960, 3)
    assert images.is_jpeg(pickle.loads(pickle.dumps(shared)))
