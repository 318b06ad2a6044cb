"""The graphs in 8 and 16 bits, and the sessions that run them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file
from skimage import data

from coseg.core import workers
from coseg.core.errors import ModelError
from coseg.networks import loading, runtime
from coseg.networks.graph import Graph
from coseg.networks.hub import download
from coseg.networks.runtime import CPU, CUDA, Session
from coseg.networks.sam_memory import Tokens

pytestmark = pytest.mark.usefixtures("uncached")


def start(precision):
    networks = []
    for kind in (loading._BACKBONE, loading._SAM, loading._MEMORY):
        folder = download(kind.release)
        config = json.loads((folder / "config.json").read_text())
        graphs = kind.build(load_file(folder / "model.safetensors"), config, precision)
        networks.append(kind.start(graphs, identity=precision))
    return networks


def answers(backbone, sam, memory):
    embedding = sam.embed(data.coffee(), (128, 192))
    logits, tokens = sam.prompt(embedding, box=(170, 15, 412, 305)).logits, Tokens.of(embedding)
    remembered = memory.remember(tokens, np.kron(logits[0] > 0, np.ones((4, 4), np.float32)))
    recalled = memory.recall(tokens, [remembered], [remembered]).logits
    return backbone.describe(data.coffee(), 100).flat, logits, remembered, recalled


def product(matrix):
    graph = Graph("int8")
    output = graph.linear(graph.input("x"), matrix, np.zeros(matrix.shape[1]))
    return graph.serialise({"y": output})


def test_half_precision_agrees_with_float_and_has_room_to_spare(monkeypatch):
    half, peaks = answers(*start("half")), []

    # A CPU does much of a 16-bit graph in 32 bits, which would hide an overflow.
    def start_watched(graph, *arguments, plain=runtime._start, **keywords):
        model = onnx.load_from_string(graph)
        values = [node.output[0] for node in model.graph.node if node.output[0][-1].isdigit()]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in values)
        return plain(model.SerializeToString(), *arguments, **keywords)

    def call_watched(session, inputs, plain=Session.__call__):
        values = plain(session, inputs)
        peaks.extend(np.abs(value).max() for value in values.values())
        return {name: value for name, value in values.items() if not name[-1].isdigit()}

    monkeypatch.setattr(runtime, "_start", start_watched)
    monkeypatch.setattr(runtime, "core_count", lambda: 1)
    monkeypatch.setattr(Session, "__call__", call_watched)
    for found, wanted in zip(half, answers(*start("float"))):
        assert found.dtype == np.float32
        assert np.linalg.norm(found - wanted) < 0.02 * np.linalg.norm(wanted)
    assert len(peaks) > 1000 and max(peaks) < np.finfo(np.float16).max / 8


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("depth", [96, 147])
def test_eight_bit_sums_do_not_saturate(rows, depth):
    random = np.random.default_rng(0)
    matrix = random.uniform(0.5, 1, (depth, 40)) * random.choice([-1, 1], 40)
    inputs = np.full((rows, depth), 255, np.float32)
    found = Session(product(matrix), CPU)({"x": inputs})["y"]
    assert np.allclose(found, inputs @ matrix, rtol=0.005)


@pytest.fixture
def started(monkeypatch):
    """The number of threads of each session that starts, on two cores."""
    counts, plain = [], runtime._start

    def start_counted(graph, provider, threads):
        counts.append(threads)
        return plain(graph, provider, threads)

    monkeypatch.setattr(runtime, "_start", start_counted)
    monkeypatch.setattr(runtime, "core_count", lambda: 2)
    monkeypatch.setattr(runtime, "_PATIENCE", 0)
    monkeypatch.setattr(workers, "_working", set())
    return counts


def test_a_lone_picture_gets_the_idle_cores_and_the_same_numbers(started, monkeypatch):
    monkeypatch.setattr(loading, "_loaded", {})
    with workers.working(), ThreadPoolExecutor(1) as pool:
        loaders = loading.load_backbone, loading.load_sam, loading.load_sam_memory
        networks = [pool.submit(load, None, "cpu").result() for load in loaders]
        in_company = pool.submit(answers, *networks).result()
    assert started == [1] * 7
    assert all(map(np.array_equal, answers(*networks), in_company))
    assert started[7:] == [2] * 7


def test_only_the_last_task_of_a_batch_is_alone(started, monkeypatch):
    monkeypatch.setattr(workers, "core_count", lambda: 2)
    meeting = threading.Barrier(2, timeout=60)

    def task(_):
        meeting.wait()
        is_alone = workers.is_alone()
        meeting.wait()
        return is_alone

    def waits_until_alone(_):
        return any(workers.is_alone() or threading.Event().wait(0.01) for _ in range(3000))

    with workers.parallel_map() as map_:
        assert not any(map_(task, range(4)))
        assert all(map_(waits_until_alone, [0]))


def test_cuda_loads_its_libraries_first_and_never_runs_on_the_cpu(monkeypatch):
    calls, plain = [], runtime.onnxruntime.InferenceSession

    def without_a_driver(graph, options, providers):
        calls.append(providers[0][0])
        return plain(graph, options, providers=[CPU])

    monkeypatch.setattr(runtime, "_load_cuda_libraries", runtime._load_cuda_libraries.__wrapped__)
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", lambda: calls.append("libraries"))
    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", without_a_driver)
    with pytest.raises(ModelError, match="did not start"):
        Session(product(np.eye(4)), CUDA)
    assert calls == ["libraries", CUDA]
