import subprocess
import sys
from pathlib import Path

import make_sample
import numpy as np
import pytest
from PIL import Image

import coseg

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _no_feature_cache():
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
