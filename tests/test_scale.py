import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import distributed
import numpy as np
import pytest
from conftest import command, contents, load, save
from test_instances import slide

import coseg
from coseg.core import workers
from coseg.core.errors import ClusterError
from coseg.networks.cache import ArrayCache
from coseg.networks.dinov2 import Dinov2
from coseg.objects.settings import QUALITIES


@pytest.fixture(scope="module")
def cluster():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def results(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def test_a_cluster_gives_the_same_bytes_even_if_a_worker_is_killed(cluster, tmp_path, scenes):
    for number in range(24):
        save(tmp_path / f"in/{number}.png", np.roll(scenes[0][number % 5], number, axis=1))
    line = ["segment", tmp_path / "in", "--quality", "fast", "-o"]
    victim = next(iter(cluster.run(os.getpid).values()))
    address = cluster.scheduler.address
    run = subprocess.Popen(
        [sys.executable, "-m", "coseg", *line, tmp_path / "far", "--scheduler", address]
    )
    while run.poll() is None and len(list(tmp_path.glob("far/masks/*"))) < 3:
        time.sleep(0.01)
    os.kill(victim, signal.SIGKILL)
    assert len(list(tmp_path.glob("far/masks/*"))) < 24
    assert run.wait(180) == 0
    assert command(*line, tmp_path / "near").returncode == 0
    assert results(tmp_path / "far") == results(tmp_path / "near")


@pytest.mark.parametrize("kind", ["classes", "crowd", "folders"])
def test_a_cluster_gives_the_same_classes_and_instances(
    cluster, two_things, tmp_path, monkeypatch, kind
):
    folder, cups, cats = two_things
    if kind == "classes":
        for name, masks in (("cup", cups), ("cat", cats)):
            save(tmp_path / name / "0.png", masks[0])
        inputs = sorted(folder.iterdir())[:2]
        options = {"examples": [f"{name}={tmp_path / name}" for name in ("cup", "cat")]}
    elif kind == "crowd":
        (first, ids), (second, _) = slide(0), slide(1)
        inputs, options = [first, second], {"examples": {0: ids}}
    else:
        # So small a sample leaves a picture for the workers to learn from.
        monkeypatch.setitem(QUALITIES, "fast", replace(QUALITIES["fast"], sample=2))
        for number, name in enumerate("aaabb"):
            save(tmp_path / f"shop/{name}/{number}.png", load(folder / f"{number}.png"))
        inputs, options = tmp_path / "shop", {"by_folder": True, "quality": "fast"}
    for name, scheduler in (("far", cluster.scheduler.address), ("near", None)):
        result = coseg.cosegment(
            inputs, output=tmp_path / name, export="coco", scheduler=scheduler, **options
        )
    assert len({(i.label, i.id) for each in result.segmentations[1:] for i in each.instances}) > 1
    assert results(tmp_path / "far") == results(tmp_path / "near")


def test_a_cluster_builds_the_same_index(cluster, tmp_path, photos):
    coseg.Index.build(photos, tmp_path / "near")
    done = command(
        "index", photos, "-o", tmp_path / "far", "--scheduler", cluster.scheduler.address
    )
    assert done.returncode == 0
    assert results(tmp_path / "far") == results(tmp_path / "near")


def test_any_executor_will_do(scenes, learned):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = coseg.cosegment(scenes[0], scheduler=pool)
    assert all(map(np.array_equal, result.masks, learned.masks))


def test_a_missing_scheduler_is_explained(photos, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswering, pytest.raises(ClusterError, match="No Dask scheduler"):
        unanswering.bind(("127.0.0.1", 0))
        coseg.cosegment(photos, scheduler=f"tcp://127.0.0.1:{unanswering.getsockname()[1]}")


def test_cached_features_give_the_same_masks(scenes, learned, tmp_path, monkeypatch):
    monkeypatch.setenv("COSEG_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("COSEG_CACHE_MB", "100")
    coseg.cosegment(scenes[0])
    next(tmp_path.glob("features/*")).write_bytes(b"torn")
    runs, run = [], Dinov2._run
    monkeypatch.setattr(Dinov2, "_run", lambda *a: runs.append(a[2]) or run(*a))
    assert all(map(np.array_equal, coseg.cosegment(scenes[0]).masks, learned.masks))
    assert len(runs) == 1


def test_the_cache_keeps_to_its_limit_and_drops_the_least_used(tmp_path):
    cache = ArrayCache(tmp_path, 100_000)
    for number in range(50):
        cache.put(str(number), np.full(9000, number, np.uint8))
        assert cache.get("0") is not None
        assert sum(map(len, contents(tmp_path).values())) <= 100_000
        time.sleep(0.005)
    assert cache.get("49")[0] == 49 and cache.get("1") is None
