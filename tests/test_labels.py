"""Label images keep every object, and soft masks are cut at one half."""

import cv2
import numpy as np
import pytest
from conftest import load, save
from PIL import Image

from coseg.core.errors import ReadError
from coseg.core.metrics import jaccard
from coseg.reading.images import opened
from coseg.reading.masks import labels_from, read_mask, read_truth, strokes_from
from coseg.reading.memory import snapshot

ROWS, COLUMNS = np.indices((240, 240))
RADIUS = np.hypot(ROWS - 110, COLUMNS - 125)
DISC = RADIUS < 70


def squares(ids, side=6, gap=2):
    count = int(np.ceil(len(ids) ** 0.5))
    grid = np.pad(ids, (0, count**2 - len(ids))).reshape(count, count)
    return np.pad(np.kron(grid, np.pad(np.ones((side, side), int), (0, gap))), 3)


def cells(count, in_order):
    seeds = np.random.default_rng(0).integers(0, 240, (count, 2))
    seeds = seeds[np.argsort(seeds[:, 0])] if in_order else seeds
    distances = np.hypot(ROWS[..., None] - seeds[:, 0], COLUMNS[..., None] - seeds[:, 1])
    return (distances.argmin(2) + 1) * (RADIUS < 125)


LABELS = {
    "27": squares(np.arange(1, 28)),
    "255": squares(np.arange(1, 256)),
    "700": squares(np.arange(1, 701)),
    "sparse": squares(np.array([1, 7, 300, 26001, 65535])),
    "huge": squares(np.array([1, 2, 70_000, 2**24])),
    "spread": squares(np.arange(5, 256, 5)),
    "dots": squares(np.arange(1, 200), side=1),
    "tiles": squares(np.arange(1, 256), gap=0),
    "small tiles": squares(np.arange(1, 101), side=2, gap=0),
    "stripes": np.tile(np.arange(60).repeat(4), (20, 1)),
    "cells": cells(255, False),
    "cells in reading order": cells(255, True),
    "nested": np.digitize(-RADIUS, [-90, -60, -30]) * 85,
    "one large": np.where(DISC, 255, np.pad(squares(np.arange(1, 26)), (0, 194))),
    "two greys": squares(np.array([128, 255])),
    "one": DISC * 7,
}


def through_file(path, pixels, **options):
    with opened(save(path, pixels, **options)) as image:
        return labels_from(image)


@pytest.mark.parametrize("name", LABELS)
def test_labels_keep_their_numbers(tmp_path, name):
    labels = LABELS[name]
    for dtype in (np.uint8, np.uint16, np.int32, np.uint32, np.int64, np.float32, np.float64):
        if np.array_equal(values := labels.astype(dtype), labels):
            assert np.array_equal(labels_from(snapshot(values, "a", is_mask=True)), labels)
            if dtype != np.int64:
                path = tmp_path / ("a.png" if values.itemsize < 4 else "a.tif")
                if dtype == np.float64:
                    cv2.imwrite(str(path), values)
                else:
                    save(path, values)
                with opened(path) as image:
                    assert np.array_equal(labels_from(image), labels)
                truth, counted = read_truth(path)
                assert np.array_equal(truth, labels > 0) and counted.all()


@pytest.mark.parametrize("name", ["27", "255", "dots", "cells", "tiles", "nested"])
def test_colour_coded_labels_stay_apart(tmp_path, name):
    labels = LABELS[name].astype(np.uint8)
    colours = np.random.default_rng(0).integers(1, 255, (256, 3), np.uint8)
    colours[0], colours[1] = 0, (0, 0, 9)
    indexed = Image.fromarray(labels)
    indexed.putpalette(colours.tobytes())
    assert np.array_equal(labels_from(indexed), labels)
    indexed.info["transparency"] = 0
    assert name == "dots" or np.array_equal(labels_from(indexed), labels)
    on_white = np.where(labels[..., None] > 0, colours[labels], np.uint8(255))
    in_red = labels[..., None] * np.uint8([1, 0, 0])
    layers = [colours[labels], in_red, np.dstack([colours[labels], (labels > 0) * np.uint8(255)])]
    for pixels in layers + [on_white] * (name != "dots"):
        found = through_file(tmp_path / "a.png", pixels)
        assert np.array_equal(found > 0, labels > 0)
        assert len(np.unique(found)) == len(np.unique(labels))


def blurred(sigma):
    return cv2.GaussianBlur(DISC.astype(np.float32), (0, 0), sigma)


NOISE = np.random.default_rng(0).normal(0, 0.03, DISC.shape)
SOFT = {
    "antialiased": np.clip(70 - RADIUS, 0, 1),
    "five levels": cv2.resize(DISC.astype(np.float32), (120, 120), interpolation=cv2.INTER_AREA),
    "feathered": blurred(3),
    "wide": blurred(35),
    "very wide": cv2.resize(blurred(20), (1500, 1500)),
    "enlarged": blurred(6)[::8, ::8].repeat(8, 0).repeat(8, 1),
    "noisy": np.clip(blurred(2) + NOISE, 0, 1),
    "never certain": 0.03 + 0.9 * blurred(2),
    "faint second": np.maximum(blurred(2), 0.3 * np.exp(-((ROWS - 210) ** 2 + COLUMNS**2) / 200)),
    "hairs": cv2.GaussianBlur((COLUMNS + ROWS // 3) % 20 // 17 * 1.0, (0, 0), 0.6),
    "gradient": np.tile(np.linspace(0, 1, 1024), (8, 1)),
    "horizon": cv2.GaussianBlur((ROWS > 100) * 1.0, (0, 0), 12),
}


@pytest.mark.parametrize("name", SOFT)
def test_soft_masks_are_cut_at_one_half(tmp_path, name):
    soft = SOFT[name]
    grey, deep = np.rint(soft * 255).astype(np.uint8), np.rint(soft * 65535).astype(np.uint16)
    assert np.array_equal(through_file(tmp_path / "a.png", grey), grey > 127)
    assert np.array_equal(through_file(tmp_path / "a.gif", grey), grey > 127)
    assert np.array_equal(through_file(tmp_path / "a.png", deep), deep > 32767)
    red = grey[..., None] * np.uint8([1, 0, 0])
    assert np.array_equal(through_file(tmp_path / "a.png", red), grey > 127)
    assert np.array_equal(labels_from(snapshot(soft, "a", is_mask=True)), np.float32(soft) > 0.5)


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif", ".heic"])
@pytest.mark.parametrize("quality", [40, 80, 95])
@pytest.mark.parametrize("colour", [(255, 255, 255), (128, 0, 0)])
def test_lossy_masks_are_one_object(tmp_path, suffix, quality, colour):
    path = save(tmp_path / f"a{suffix}", DISC[..., None] * np.uint8(colour), quality=quality)
    with opened(path) as image:
        for found in (labels_from(image), through_file(tmp_path / "again.png", load(path))):
            assert found.max() == 1 and jaccard(found > 0, DISC) > 0.97


@pytest.mark.parametrize(
    "values",
    [DISC, DISC * 255, DISC * 1.0, DISC * 255.0, DISC * 65535, DISC / 255, (70 - RADIUS) / 3],
)
def test_binary_arrays_and_logits_give_ones(values):
    assert np.array_equal(labels_from(snapshot(values, "a", is_mask=True)), DISC)


def test_numbers_beyond_32_bits_stay_apart():
    found = labels_from(snapshot(squares(np.array([2**40, 2**40 + 1, 5])), "a", is_mask=True))
    assert np.array_equal(found, squares(np.array([2, 3, 1])))


@pytest.mark.parametrize("dtype", [np.uint16, np.int64, np.float32])
def test_strokes_as_arrays(dtype):
    strokes = np.array([[0, 1, 2]], dtype)
    assert np.array_equal(strokes_from(snapshot(strokes, "a", is_mask=True), "a"), strokes)


def test_labels_in_a_jpeg_are_refused(tmp_path):
    with pytest.raises(ReadError, match=r"a\.jpg.*Save it as PNG"):
        read_mask(save(tmp_path / "a.jpg", LABELS["27"].astype(np.uint8)))


def test_real_labels_and_mattes(data):
    for path in [*data.glob("specimens/*/instances/*.png"), *data.glob("coco/*/instances/*.png")]:
        assert np.array_equal(read_mask(path), load(path) > 0), path
    for path in data.glob("mattes/alpha/*.png"):
        assert np.array_equal(read_mask(path), load(path) > 127), path


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_photo_is_no_mask(tmp_path, scenes, suffix):
    (photo, *_), (truth, *_) = scenes
    with pytest.raises(ReadError, match="is a photo"):
        read_mask(save(tmp_path / f"photo{suffix}", photo))
    on_black = read_mask(save(tmp_path / f"cut{suffix}", photo * truth[..., None]))
    assert on_black[truth].mean() > 0.5 > on_black[~truth].mean()
