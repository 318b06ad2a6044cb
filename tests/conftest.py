import subprocess
import sys
from pathlib import Path

import cv2
import make_sample
import numpy as np
import pytest
from PIL import Image

import coseg

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Most tests share a few pictures. The cache starts empty, and is not the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSEG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("COSEG_CACHE_MB", raising=False)
        yield


@pytest.fixture(scope="module")
def uncached(_own_cache):
    """For the files that compare the networks' own answers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSEG_CACHE_MB", "0")
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the benchmark data is not here")
    return DATA


@pytest.fixture(scope="session")
def scenes():
    """Five pictures of a cup and one without it, and their true masks."""
    images, masks = zip(*make_sample.scenes())
    return list(images), list(masks)


@pytest.fixture(scope="session")
def learned(scenes):
    return coseg.cosegment(scenes[0])


@pytest.fixture
def photos(tmp_path, scenes):
    folder = tmp_path / "photos"
    for name, image in zip(("a.png", "b.png", "sub/c.png"), scenes[0]):
        save(folder / name, image)
    return folder


@pytest.fixture
def two_things(tmp_path):
    """A folder of pictures that all hold a cup and a cat's face, and the masks of each."""
    face = make_sample.data.chelsea()
    outline = cv2.ellipse(np.zeros(face.shape[:2], np.uint8), ((240, 150), (300, 280), 0), 255, -1)
    backdrops = [scene[:2] for scene in make_sample.SCENES if scene[0] != "chelsea"]
    cups, cats = [], []
    for number, backdrop in enumerate(backdrops):
        left, right = [(120, 130 + 20 * number), (350, 230 - 20 * number)][:: (-1) ** number]
        scene = make_sample.backdrop(*backdrop)[:: 1 if number < 4 else -1]
        scene, cup = make_sample.paste(scene, make_sample.cup(), left, 0.45, 9 * number)
        scene, cat = make_sample.paste(scene, (face, outline), right, 0.55, -9 * number)
        save(tmp_path / f"both/{number}.png", scene)
        cups.append(cup)
        cats.append(cat)
    return tmp_path / "both", cups, cats


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def command(*arguments, **options):
    line = [sys.executable, "-m", "coseg", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
