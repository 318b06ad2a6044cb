"""Classes and instances, from a few labelled pictures."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import coseg
from benchmarks.common import beside, groups, header, row, truth


def classes(data):
    """Five COCO classes, from a file that labels 14 of the 70 pictures."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        coseg.cosegment(_mixed(data, scratch), examples=data / "mixed/examples.json", output=out)
        scores = coseg.evaluate(out, data / "mixed/truth.json")
    header("Class", "J", "AP", "AP50")
    for each in scores.classes:
        row(each.name, each.j, each.ap, each.ap50)
    row("mean", *np.mean([(each.j, each.ap, each.ap50) for each in scores.classes], axis=0))


def counting(data):
    """Nuclei, from the label images of the two pictures nearest the median area."""
    header("Set", "F1 over all instances", "Found", "True")
    for paths in groups(data / "specimens"):
        if not beside(paths[0], "instances").exists():
            continue
        given = sorted(paths, key=lambda path: truth(path).mean())[len(paths) // 2 - 1 :][:2]
        with tempfile.TemporaryDirectory() as scratch:
            out, wanted = Path(scratch, "out"), Path(scratch, "truth")
            examples = {path.name: beside(path, "instances") for path in given}
            coseg.cosegment(paths, examples=examples, output=out)
            wanted.mkdir()
            for path in set(paths) - set(given):
                shutil.copy(beside(path, "instances"), wanted)
            (score,) = coseg.evaluate(out, wanted).classes
        row(paths[0].parents[1].name, score.f1, score.found, score.wanted)


def class_speed(data):
    """The whole command on the same pictures, without cached features: one class, then five."""
    content = json.loads((data / "mixed/examples.json").read_text())
    header("Classes", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        photos = _mixed(data, scratch)
        for kept in (content["categories"][1:2], content["categories"]):
            ids, file = {each["id"] for each in kept}, Path(scratch, f"{len(kept)}.json")
            annotations = [each for each in content["annotations"] if each["category_id"] in ids]
            file.write_text(json.dumps(content | {"categories": kept, "annotations": annotations}))
            line = ["segment", photos, "--examples", file, "-o", file.with_suffix("")]
            environment, start = os.environ | {"COSEG_CACHE_MB": "0"}, time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "coseg", *line],
                env=environment,
                capture_output=True,
                check=True,
            )
            row(len(kept), time.perf_counter() - start)


def _mixed(data, scratch):
    (folder := Path(scratch, "photos")).mkdir()
    for name in ("examples", "truth"):
        for image in json.loads((data / f"mixed/{name}.json").read_text())["images"]:
            shutil.copy(next(data.glob(f"coco/*/images/{image['file_name']}")), folder)
    return folder
