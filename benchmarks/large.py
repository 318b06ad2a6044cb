"""Large photos: time and memory for a batch, and the sharpness of full-size edges."""

import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from PIL import Image

import coseg
from benchmarks.common import groups, header, images, rgb, row, run_command, timed, truth, warm_up
from coseg.core.metrics import boundary_f, jaccard
from coseg.core.resize import bounding_window, resize_mask, scaled_shape
from coseg.objects.settings import QUALITIES
from coseg.outlines import finish


def enlarged(image, shape, seed):
    """With grain, so that it is as slow to decode and as rough at the edges as a real photo."""
    grain = np.random.default_rng(seed).integers(0, 9, (*shape, 3), np.uint8)
    return cv2.add(cv2.resize(image, shape[::-1], interpolation=cv2.INTER_CUBIC), grain)


def batch(data):
    """24 MP JPEGs of one group of bears."""
    sources = groups(data / "icoseg")[0]
    warm_up()
    header("Images", "Decode and write, s", "coseg, s", "Ratio", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.jpg") for index in range(60)]
        for index, path in enumerate(paths):
            image = rgb(sources[index % len(sources)])
            Image.fromarray(enlarged(image, scaled_shape(image.shape, 24e6), index)).save(
                path, quality=90
            )
        for count in (20, 60):
            output = Path(folder, f"out{count}")
            ours, peak = run_command("segment", *paths[:count], "-o", output)
            floor = 0
            for path in paths[:count]:
                mask = cv2.imread(str(output / "masks" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE)
                floor += timed(lambda path=path: np.asarray(Image.open(path)))[1]
                floor += timed(cv2.imwrite, f"{folder}/mask.png", mask)[1]
            row(count, floor, ours, ours / floor, peak)


def composite(path, backdrop, seed):
    """An object on a 12 MP backdrop. Its outline is drawn at full size, with detail of its own."""
    random = np.random.default_rng(seed)
    window = bounding_window(truth(path), 4)
    shape = scaled_shape(truth(path)[window].shape, random.uniform(1.5e6, 3e6))
    shape = (min(shape[0], 2800), min(shape[1], 3800))
    soft = cv2.GaussianBlur(truth(path)[window].astype(np.float32), (0, 0), 1.2)
    ripple = cv2.resize(
        random.normal(0, 0.03, (120, 120)), shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    inside = cv2.resize(soft, shape[::-1], interpolation=cv2.INTER_CUBIC) + ripple > 0.8
    alpha = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 1)

    image, mask = enlarged(rgb(backdrop), (3000, 4000), seed), np.zeros((3000, 4000), bool)
    top, left = random.integers(0, np.subtract(mask.shape, shape))
    place = np.s_[top : top + shape[0], left : left + shape[1]]
    image[place] = cv2.blendLinear(
        enlarged(rgb(path)[window], shape, seed), image[place], alpha, 1 - alpha
    )
    mask[place] = alpha > 0.5
    return image, mask


def edges(data):
    names = ("teddy", "llama", "ceramic", "flower", "sheep", "banana2")
    objects = [path for path in images(data / "grabcut50") if path.stem in names]
    backdrops = sorted((data / "corel1000").rglob("*.jpg"))[7::53]
    scores = {
        "Working mask of the whole picture, enlarged": [],
        "That of the zoomed region, enlarged": [],
        "coseg": [],
    }
    for number, path in enumerate(objects):
        pictures, masks = zip(
            *(composite(path, backdrops[number + 6 * n], 3 * number + n) for n in range(3))
        )
        with mock.patch.object(
            finish, "lift_mask", lambda mask, image: resize_mask(mask, image.shape)
        ):
            with mock.patch.dict(
                QUALITIES, balanced=replace(QUALITIES["balanced"], zoom_patches=0)
            ):
                results = [coseg.cosegment(pictures)]
            results.append(coseg.cosegment(pictures))
        results.append(coseg.cosegment(pictures))
        for rows, result in zip(scores.values(), results):
            rows += [
                (boundary_f(a, b, tolerance=2), jaccard(a, b)) for a, b in zip(result.masks, masks)
            ]
    header("", "Boundary F at 2 px", "J")
    for label, rows in scores.items():
        row(label, *100 * np.mean(rows, axis=0))
