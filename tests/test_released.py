"""What earlier releases stored opens whole. `scripts/make_release_fixtures.py` made the files."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import load

import coseg
from coseg.core.metrics import jaccard
from coseg.editor.session import Session


@pytest.fixture(params=sorted(Path(__file__).parent.glob("released/*.zip")), ids=lambda p: p.stem)
def stored(request, tmp_path):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def report(folder):
    return json.loads((folder / "report.json").read_text())


def masks(folder):
    return [load(folder / image["mask"]) > 0 for image in report(folder)["images"]]


@pytest.mark.parametrize("run", ["segment", "histogram", "align", "entropy"])
def test_an_object_finds_what_it_found(stored, run):
    paths = [stored / "photos" / image["image"] for image in report(stored / run)["images"]]
    options = {"object": stored / run / "object.npz", "quality": "fast"}
    if run == "entropy":
        options["keypoints"] = [(85, 100, 70), (150, 85, 60), (120, 100, 70), (60, 117, 60)]
    result = (coseg.congeal if run in ("align", "entropy") else coseg.cosegment)(paths, **options)
    assert min(map(jaccard, result.masks, masks(stored / run))) > 0.95
    assert coseg.load(options["object"]).objects == result.object.objects


@pytest.mark.parametrize("run", ["segment", "align", "track", "edit"])
def test_an_export_keeps_all_that_the_report_said(stored, run):
    before = report(stored / run)
    assert coseg.export(stored / run, "voc") == {}
    after = report(stored / run)
    assert (after["settings"], after["objects"]) == (before["settings"], before["objects"])
    for old, new, mask in zip(before["images"], after["images"], masks(stored / run), strict=True):
        assert old.items() <= new.items()
        assert sum(instance["area"] for instance in new["instances"]) == mask.sum()


def test_a_folder_keeps_its_choices_and_its_kind(stored):
    with pytest.raises(coseg.UsageError, match="coseg track"):
        coseg.summarize(stored / "frames", output=stored / "track")
    coseg.cosegment(stored / "photos/2.jpg", output=stored / "segment", quality="fast")
    coco = json.loads((stored / "segment/exports/coco/annotations.json").read_text())
    assert len(coco["images"]) == 4 and coco["categories"][0]["name"] == "cup"
    assert isinstance(coco["annotations"][0]["segmentation"], list)


def test_marks_and_their_history(stored):
    accepted = masks(stored / "edit")[1]
    with Session(stored / "photos", stored / "edit", quality="fast").running() as session:
        session.wait()
        shown = [session.found(index)[0].mask for index in range(4)]
        assert shown[0][15, 222] and np.array_equal(shown[1], accepted) and not shown[2].any()
        assert shown[3].any() and not shown[3][:, 120:].any()
        for _ in range(3):
            session.act({"kind": "undo"})
        session.wait()
        assert session.found(2)[0].present


def test_an_index(stored):
    assert coseg.Index(stored / "index").search(stored / "photos/3.jpg")[0].image == "3.jpg"
    assert coseg.Index.build(stored / "photos", stored / "index").changes.added == 0
