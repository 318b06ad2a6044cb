import json
import shutil
import sqlite3

import make_sample
import numpy as np
import pytest
from conftest import command, save

import coseg
from coseg.core.arrays import unit
from coseg.core.errors import UnreadableWarning, UsageError
from coseg.core.metrics import jaccard
from coseg.core.resize import resize_mask
from coseg.search.shortlist import LEVELS, _best_regions, quantised
from coseg.tasks import indexing

CUPS = {f"cup{number}.png" for number in range(4)}


@pytest.fixture(scope="module")
def built(tmp_path_factory, scenes):
    """Four scenes with the cup, and five backgrounds without it."""
    root = tmp_path_factory.mktemp("search")
    for number, image in enumerate(scenes[0][1:5]):
        save(root / f"photos/cup{number}.png", image)
    for name, tint, *_ in make_sample.SCENES[:5]:
        save(root / f"photos/plain/{name}.png", make_sample.backdrop(name, tint).astype(np.uint8))
    coseg.Index.build(root / "photos", root / "index")
    return root


@pytest.fixture
def root(built, tmp_path):
    """The index and its folder after a move."""
    moved = built.rename(built.with_name("away"))
    shutil.copytree(moved, tmp_path / "moved")
    yield tmp_path / "moved"
    moved.rename(built)


def test_a_mask_a_box_or_an_object_says_what_is_meant(root, scenes, learned):
    index, (image, mask) = coseg.Index(root / "index"), (part[0] for part in scenes)
    for hits in (
        index.search(image, example=mask, top=4),
        index.search(image, box=(50, 95, 290, 305), top=4),
        index.search(object=learned.object, top=4),
    ):
        assert {hit.image for hit in hits} == CUPS
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        for hit in hits:
            truth = scenes[1][int(hit.image[3]) + 1]
            assert jaccard(hit.region, resize_mask(truth, hit.region.shape)) > 0.5
    assert index.search(image, example=~mask, top=1)[0].image == "plain/grass.png"


def test_the_scan_is_exact():
    random = np.random.default_rng(0)
    regions = quantised(unit(random.normal(size=(50, 8, 384))))
    query, discounts = regions[3, 2].astype(np.int16), random.random(8) * LEVELS
    exact = (regions.astype(int) @ query - discounts).max(1)
    assert np.array_equal(_best_regions(regions, query, discounts), exact)


def test_indexing_again_touches_only_what_changed(root, scenes, monkeypatch):
    photos, seen, describe = root / "photos", [], indexing._describe
    monkeypatch.setattr(indexing, "_describe", lambda *a: seen.append(a[1].name) or describe(*a))
    (photos / "cup0.png").rename(photos / "renamed.png")
    (photos / "cup1.png").unlink()
    save(photos / "cup2.png", scenes[0][5])
    save(photos / "new.png", scenes[0][0])
    (photos / "broken.jpg").write_text("no")
    with pytest.warns(UnreadableWarning, match="broken"):
        index = coseg.Index.build(photos, root / "index")
    assert sorted(seen) == ["broken.jpg", "cup2.png", "new.png"] and len(index) == 9
    hits = index.search(scenes[0][0], example=scenes[1][0], top=3)
    assert {hit.image for hit in hits} == {"renamed.png", "new.png", "cup3.png"}


def test_an_interrupted_run_leaves_a_usable_index(root, monkeypatch):
    describe = indexing._describe

    def interrupted(backbone, source):
        if source.name.startswith("plain"):
            raise KeyboardInterrupt
        return describe(backbone, source)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(indexing, "_PER_COMMIT", 2)
        patch.setattr(indexing, "_describe", interrupted)
        coseg.Index.build(root / "photos", root / "second")
    query = root / "photos/cup0.png"
    assert {hit.image for hit in coseg.Index(root / "second").search(query)} == CUPS
    finished = coseg.Index.build(root / "photos", root / "second")
    assert finished.changes.added == 5
    assert finished.search(query) == coseg.Index(root / "index").search(query)


def test_the_command_prints_json_and_writes_a_page(root):
    query = shutil.copy(root / "photos/cup1.png", root / "<b>&.png")
    done = command("search", root / "index", query, "--top", 3, "--json", "-o", root / "hits")
    ((name, results),) = [answer.values() for answer in json.loads(done.stdout)]
    assert name == "<b>&.png" and len(results) == 3 and results[0]["image"] == "cup1.png"
    page = (root / "hits/search.html").read_text()
    assert page.count("data:image/jpeg") == 4 and "<b>&" not in page


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE about SET json = '[]'",
        "UPDATE about SET json = json_set(json, '$.version', 2)",
        "UPDATE about SET json = json_set(json, '$.model', 'other')",
        "UPDATE about SET json = json_set(json, '$.width', 1e12)",
        "UPDATE images SET row = 1e15 WHERE row = 0",
        "UPDATE words SET deep = x'00'",
        "UPDATE words SET labels = zeroblob(500), height = 20",
        "DROP TABLE words",
        "index.sqlite",
        "regions.bin",
    ],
)
def test_a_damaged_index_is_refused(root, damage):
    if (path := root / "index" / damage).suffix in (".sqlite", ".bin"):
        path.write_bytes(path.read_bytes()[:5000])
    else:
        with sqlite3.connect(root / "index/index.sqlite") as database:
            database.execute(damage)
        database.close()
    with pytest.raises(UsageError, match=r"damaged|newer coseg|another model"):
        coseg.Index(root / "index").search(root / "photos/cup0.png")


def test_another_folder_does_not_replace_an_index(root, photos):
    with pytest.raises(UsageError, match="is the index of"):
        coseg.Index.build(photos, root / "index")


def test_deleted_and_replaced_pictures_are_no_hits(root, scenes):
    (root / "photos/cup0.png").unlink()
    save(root / "photos/cup1.png", scenes[0][5])
    hits = coseg.Index(root / "index").search(scenes[0][0], example=scenes[1][0], top=4)
    assert len(hits) == 4 and {hit.image for hit in hits} & CUPS == {"cup2.png", "cup3.png"}
