import json
import os
import shutil

import numpy as np
import pytest
from conftest import command
from safetensors.numpy import load_file
from skimage import data

from coseg.core.arrays import unit
from coseg.core.errors import ModelError
from coseg.core.progress import Progress
from coseg.networks import loading as model
from coseg.networks.dinov2 import Backbone, grid_shape
from coseg.networks.dinov2_graph import build_graph

IMAGE = np.ascontiguousarray(data.chelsea()[:280, :420])  # 20 by 30 patches, so nothing is resized


@pytest.fixture(scope="module")
def exact():
    folder = model.download()
    config = json.loads((folder / "config.json").read_text())
    graph = build_graph(load_file(folder / "model.safetensors"), config, int8=False)
    return Backbone(graph, identity="exact").describe(IMAGE, 600)


def test_the_graph_matches_transformers(exact):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    network = transformers.AutoModel.from_pretrained(model.download(), attn_implementation="eager")
    pixels = (IMAGE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        output = network(
            torch.tensor(pixels.transpose(2, 0, 1)[None]).float(), output_attentions=True
        )
    tokens = unit(output.last_hidden_state[0].numpy())
    assert (tokens[5:] * exact.flat).sum(1).min() > 0.9999
    assert tokens[0] @ exact.summary > 0.9999
    attention = output.attentions[-1][0, :, 0, 5:].numpy().T
    assert np.allclose((attention / attention.sum(0)).mean(1), exact.attention.ravel(), atol=1e-4)


def test_eight_bits_keep_the_features(exact):
    quick = model.load_backbone(None, "cpu", Progress(False)).describe(IMAGE, 600)
    cosines = (quick.flat * exact.flat).sum(1)
    assert cosines.mean() > 0.995 and cosines.min() > 0.9


def test_a_copy_of_the_model_is_the_same_model(tmp_path):
    shutil.copytree(model.download(), tmp_path / "model")
    assert (
        model.load_backbone(tmp_path / "model", "cpu", Progress(False)).identity == model.IDENTITY
    )


def test_a_wrong_model_folder_or_device_is_explained(tmp_path):
    with pytest.raises(ModelError, match="must hold config"):
        model.load_backbone(tmp_path, "cpu", Progress(False))
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(ModelError, match="does not hold"):
        model.load_backbone(tmp_path, "cpu", Progress(False))
    with pytest.raises(ModelError, match="'abacus' is not available"):
        model.load_backbone(None, "abacus", Progress(False))


def test_without_network_or_cache_the_message_says_what_to_do(tmp_path):
    places = dict.fromkeys(["HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "HOME"], str(tmp_path))
    done = command(
        "demo", "-o", tmp_path / "out", env={**os.environ, **places, "HF_HUB_OFFLINE": "1"}
    )
    assert done.returncode == 2 and "--model FOLDER" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9000), (9000, 1), (300, 400)])
def test_any_shape_gets_a_bounded_grid(shape):
    rows, columns = grid_shape(shape, 768)
    assert min(rows, columns) >= 4 and 700 < rows * columns < 840
