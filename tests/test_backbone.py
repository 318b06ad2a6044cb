import dataclasses
import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from conftest import command
from safetensors.numpy import load_file
from skimage import data

import coseg
from coseg.core.arrays import unit
from coseg.core.errors import ModelError
from coseg.core.progress import Progress
from coseg.networks import loading as model
from coseg.networks.cache import cache_folder
from coseg.networks.dinov2 import Dinov2, grid_shape
from coseg.networks.dinov2_graph import build_graph
from coseg.networks.hub import DINOV2, download
from coseg.networks.prepared import GRAPH_VERSION, read_graphs

pytestmark = pytest.mark.usefixtures("uncached")

IMAGE = np.ascontiguousarray(data.chelsea()[:280, :420])  # 20 by 30 patches, so nothing is resized


@pytest.fixture(scope="module")
def exact():
    folder = download(DINOV2)
    config = json.loads((folder / "config.json").read_text())
    graph = build_graph(load_file(folder / "model.safetensors"), config, "float")
    return Dinov2(graph, identity="exact").describe(IMAGE, 600)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COSEG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(model, "_loaded", {})
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the hub, which serves `body` as every file and notes what it is asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append((self.command, self.path, self.headers["User-Agent"]))
            self.send_response(200)
            self.send_header("X-Repo-Commit", DINOV2.revision)
            self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
            self.send_header("Content-Length", str(len(server.body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.body)

        def log_message(self, *arguments):
            pass

    def fetch(first="pass", **variables):
        digest = hashlib.sha256(b"sound").hexdigest()
        release = dataclasses.replace(DINOV2, config_sha256=digest, weights_sha256=digest)
        code = f"{first}; from coseg.networks.hub import *; print(download({release!r}))"
        server.requests = []
        address = f"http://127.0.0.1:{server.server_port}"
        done = python(code, tmp_path, HF_ENDPOINT=address, **variables)
        server.fetched = [Path(path).name for verb, path, _ in server.requests if verb == "GET"]
        return done

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.fetch = b"sound", fetch
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def python(code, home, **variables):
    """Run code as a new user, who has set nothing about the hub or telemetry."""
    unset = re.compile("^(HF_|XDG_|ORT_|CI$)|TELEMETRY|DO_NOT_TRACK|_proxy$", re.IGNORECASE)
    env = {name: value for name, value in os.environ.items() if not unset.search(name)}
    env |= {"HOME": str(home), "HF_HOME": str(home / "hub"), **variables}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_the_graph_matches_transformers(exact):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    network = transformers.AutoModel.from_pretrained(download(DINOV2), attn_implementation="eager")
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
    shutil.copytree(download(DINOV2), tmp_path / "model")
    copy, default = (model.load_backbone(folder, "cpu") for folder in (tmp_path / "model", None))
    assert (copy.identity, copy.variant) == (default.identity, default.variant)
    assert re.fullmatch(rf"dinov2-{copy.identity}-\w+-int8-v{GRAPH_VERSION}-cpu", copy.variant)
    assert pickle.loads(pickle.dumps(copy)).variant == copy.variant


def test_another_configuration_is_another_variant(tmp_path, cache):
    shutil.copytree(download(DINOV2), tmp_path / "model")
    path = tmp_path / "model/config.json"
    config = json.loads(path.read_text())
    path.unlink()
    path.write_text(json.dumps(config | {"num_hidden_layers": 1}))
    first = model.load_backbone(tmp_path / "model", "cpu")
    path.write_text(json.dumps(config | {"num_hidden_layers": 2, "note": "longer"}))
    assert model.load_backbone(tmp_path / "model", "cpu").variant != first.variant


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
    places["COSEG_CACHE_DIR"] = str(tmp_path)
    done = command(
        "demo", "-o", tmp_path / "out", env={**os.environ, **places, "HF_HUB_OFFLINE": "1"}
    )
    assert done.returncode == 2 and "Connect to the internet" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9000), (9000, 1), (300, 400)])
def test_any_shape_gets_a_bounded_grid(shape):
    rows, columns = grid_shape(shape, 768)
    assert min(rows, columns) >= 4 and 700 < rows * columns < 840


def test_one_module_imports_onnx_runtime():
    statement = re.compile(r"^\s*(import|from) onnxruntime", re.MULTILINE)
    files = Path(coseg.__file__).parent.rglob("*.py")
    assert [file.name for file in files if statement.search(file.read_text("utf-8"))] == [
        "runtime.py"
    ]


def test_a_worker_stores_no_telemetry(tmp_path):
    folder = download(DINOV2)
    task = pickle.dumps(model.load_backbone(folder, "cpu"))
    code = f"import os, pickle; pickle.loads({task!r}); print(os.environ['ORT_DISABLE_TELEMETRY'])"
    done = python(code, tmp_path, COSEG_CACHE_DIR=str(cache_folder()))
    assert done.stdout == "1\n" and not list(tmp_path.iterdir()), done.stderr


def test_telemetry_stops_if_onnx_runtime_was_imported_first(tmp_path):
    code = (
        "import onnxruntime; onnxruntime.disable_telemetry_events = lambda: print('off'); "
        "import coseg.networks.loading"
    )
    # The variable keeps the test itself from reporting anything.
    assert python(code, tmp_path, ORT_DISABLE_TELEMETRY="1").stdout == "off\n"


@pytest.mark.parametrize("first", ["pass", "from huggingface_hub import hf_hub_download"])
def test_the_hub_is_asked_for_two_files_and_nothing_else(hub, first):
    assert hub.fetch(first).returncode == 0
    assert hub.fetched == ["config.json", "model.safetensors"]
    for _, path, agent in hub.requests:
        assert f"/resolve/{DINOV2.revision}/" in path and not re.search("torch|agent", agent)
    assert hub.fetch(first).returncode == 0 and not hub.requests


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
@pytest.mark.parametrize("linked", [True, False])
def test_a_damaged_download_is_fetched_again(hub, name, linked):
    path = Path(hub.fetch().stdout.strip()) / name
    if not linked:
        path.unlink()
    path.write_bytes(b"s0und")
    assert hub.fetch().returncode == 0
    assert hub.fetched == [name] and path.read_bytes() == b"sound"


def test_a_timeout_of_decades_does_not_stop_a_download(hub):
    assert hub.fetch(HF_HUB_ETAG_TIMEOUT="1500000000").returncode == 0


def test_a_download_that_stays_damaged_is_refused(hub):
    hub.body = b"s0und"
    assert re.search("ModelError: .* does not match its checksum", hub.fetch().stderr)
    assert hub.fetched == ["config.json"] * 2


def test_no_graph_is_built_from_damaged_weights(tmp_path):
    published = download(DINOV2)
    copy = tmp_path.joinpath("hub/hub", *published.parts[-3:])
    copy.mkdir(parents=True)
    shutil.copyfile(published / "config.json", copy / "config.json")
    weights = (published / "model.safetensors").read_bytes()
    (copy / "model.safetensors").write_bytes(weights[:-8] + bytes(8))
    code = "from coseg.networks.loading import load_backbone; load_backbone(None, 'cpu')"
    done = python(code, tmp_path, HF_HUB_OFFLINE="1", COSEG_CACHE_DIR=str(tmp_path / "cache"))
    assert re.search("ModelError: .* was damaged", done.stderr)
    assert not (tmp_path / "cache").exists()


def test_old_and_damaged_graphs_are_replaced(cache):
    old, foreign = cache / f"{DINOV2.weights_sha256[:16]}-int8-v1.onnx", cache / "my-int8-v1.onnx"
    old.touch()
    foreign.touch()
    wanted = model.load_backbone(None, "cpu").describe(IMAGE, 100)
    assert foreign.exists() and not old.exists()
    (graph,) = cache.glob("*.zip")
    size = graph.stat().st_size
    with graph.open("r+b") as file:  # Among the weights, so that the graph would still load.
        file.seek(size // 2)
        file.write(bytes(1000))
    model._loaded.clear()
    assert np.array_equal(model.load_backbone(None, "cpu").describe(IMAGE, 100).flat, wanted.flat)
    assert read_graphs(graph.stem)
