import json
import shutil

import numpy as np
import pytest
from conftest import load, save
from fastapi.testclient import TestClient
from PIL import PngImagePlugin

import coseg
from coseg.core.edits import Edit
from coseg.core.errors import UsageError
from coseg.core.metrics import jaccard
from coseg.editor.api import make_app
from coseg.editor.guard import BODY_LIMIT, Guard
from coseg.editor.recorder import Conflict
from coseg.editor.session import Session
from coseg.outlines.edits import applied

DAB = {"kind": "stroke", "label": 1, "radius": 4, "points": [[440, 30]]}


def act(session, index, action):
    return session.act({"id": index, **action})


def masks(session):
    session.wait()
    return [session.found(index)[0].mask for index in range(len(session.sources))]


def editing(photos):
    return Session(photos, photos.parent / "out", quality="fast").running()


def segment(photos):
    return coseg.cosegment(photos, output=photos.parent / "out", quality="fast")


def test_corrections_outlive_the_session_and_reach_segment(photos):
    with editing(photos) as session:
        accepted = masks(session)[1]
        act(session, 1, {"kind": "accept"})
        act(session, 0, DAB)
        act(session, 2, {"kind": "absent"})
        shown = masks(session)
    assert shown[0][30, 440] and np.array_equal(shown[1], accepted) and not shown[2].any()
    with editing(photos) as session:
        assert all(map(np.array_equal, masks(session), shown))
    assert all(map(np.array_equal, segment(photos).masks, shown))

    # Even without the masks, and after a file is renamed and another gains a caption.
    shutil.rmtree(photos.parent / "out/masks")
    (photos / "a.png").rename(photos / "a2.png")
    (caption := PngImagePlugin.PngInfo()).add_text("Title", "cup")
    save(photos / "b.png", load(photos / "b.png"), pnginfo=caption)
    again = segment(photos).masks
    assert again[0][30, 440] and np.array_equal(again[1], shown[1]) and not again[2].any()


def test_marks_do_not_pass_to_another_picture_of_the_same_name(photos, scenes):
    with editing(photos) as session:
        act(session, 0, {"kind": "absent"})
    save(photos / "a.png", scenes[0][3])
    assert jaccard(segment(photos).masks[0], scenes[1][3]) > 0.9


def test_undo_and_redo_give_back_the_same_masks(photos):
    with editing(photos) as session:
        states = [masks(session)[0]]
        for action in (
            {**DAB, "step": "dab"},
            {"kind": "box", "box": [0, 0, 170, 360]},
            {"kind": "erase", "marks": ["dab"]},
        ):
            act(session, 0, action)
            states.append(session.found(0)[0].mask)
        assert states[2][30, 440] and not states[3][:, 170:].any() and states[3].any()
        for kind, wanted in [("undo", 2), ("undo", 1), ("redo", 2), ("undo", 1)]:
            act(session, None, {"kind": kind})
            assert np.array_equal(session.found(0)[0].mask, states[wanted])
        act(session, 0, {**DAB, "step": "dab"})  # Sent again, as after a lost answer.
        act(session, None, {"kind": "undo"})
        assert np.array_equal(masks(session)[0], states[0])


def test_a_verdict_is_about_the_mask_that_was_seen(photos):
    with editing(photos) as session:
        before, (seen, first) = masks(session), (session.found(1)[1], session.found(0)[1])
        act(session, 0, {"kind": "box", "box": [330, 10, 470, 120]})
        assert not np.array_equal(masks(session)[1], before[1])
        act(session, 1, {"kind": "accept", "seen": seen})
        assert np.array_equal(masks(session)[1], before[1])
        with pytest.raises(Conflict, match="Another tab"):
            act(session, 0, {"kind": "accept", "seen": first})
        with pytest.raises(UsageError, match="Another coseg run"):
            segment(photos)


def test_the_pictures_in_view_follow_first(photos, monkeypatch):
    monkeypatch.setattr("coseg.core.workers._MOST_THREADS", 1)
    with editing(photos) as session:
        session.wait()
        order, keep = [], session.gallery.keep
        monkeypatch.setattr(session.gallery, "keep", lambda *a: (order.append(a[0]), keep(*a)))
        monkeypatch.setattr(session.gallery, "order", lambda: [0, 1, 2])
        session.gallery.in_view = [0, 2]
        act(session, 0, {"kind": "box", "box": [330, 10, 470, 120]})
        session.wait()
    assert order == [0, 2, 1]


def test_a_data_sets_classes_stay_and_can_be_edited(two_things):
    folder, cups, cats = two_things
    out, examples = folder.parent / "out", []
    for name, truths in (("cup", cups), ("cat", cats)):
        examples.append(f"{name}={save(folder.parent / name / '0.png', truths[0]).parent}")
    coseg.cosegment(folder, output=out, examples=examples, quality="fast")
    with editing(folder) as session:
        session.wait()
        assert [each["name"] for each in session.state()["classes"]] == ["cup", "cat"]
        assert session.state()["pictures"][0]["state"] == "given"
        act(session, 1, {**DAB, "name": "cat"})
        with pytest.raises(UsageError, match="guidance files"):
            act(session, None, {"kind": "class", "old": "cat", "new": "dog"})
        act(session, None, {"kind": "class", "new": "spoon"})
        act(session, 1, {**DAB, "name": "spoon", "points": [[20, 340]]})
        session.wait()
        shown = [session.found(index)[0] for index in range(5)]
    assert np.array_equal(shown[0].mask_of("cat"), cats[0])
    assert shown[1].mask_of("cat")[30, 440] and jaccard(shown[2].mask_of("cup"), cups[2]) > 0.7
    again = segment(folder)
    assert again.classes == ("cup", "cat", "spoon")
    for old, new in zip(shown, again.segmentations):
        assert all(np.array_equal(old.mask_of(n), new.mask_of(n)) for n in again.classes)


def test_a_new_class_leaves_the_masks_of_the_one_that_was_found(photos):
    with editing(photos) as session:
        before = masks(session)
        act(session, None, {"kind": "class", "new": "spoon"})
        act(session, 0, {**DAB, "name": "spoon"})
        session.wait()
        name = session.state()["classes"][0]["name"]
        after = [session.found(index)[0].mask_of(name) for index in range(len(before))]
    assert min(map(jaccard, before, after)) > 0.9


@pytest.mark.parametrize("is_apart", [False, True])
def test_a_split_keeps_every_pixel_and_a_merge_undoes_it(is_apart):
    mask = np.zeros((60, 90), bool)
    mask[10:50, 10:40] = mask[15:45, 50:75] = True
    mask[28:32, 40:50] = not is_apart
    whole = (coseg.Instance.of(4, mask, label="cup"),)
    cut = Edit("split", instances=(4,), points=((45, 20), (45, 40)), into=5)
    left, right = applied(cut, whole)
    assert left.mask[30, 20] and right.mask[30, 60] and (right.id, right.label) == (5, "cup")
    assert np.array_equal(left.mask ^ right.mask, mask)
    assert applied(Edit("merge", instances=(4, 5)), (left, right)) == whole


def test_a_chosen_runner_up_stays_chosen(two_things):
    folder, cups, cats = two_things
    with editing(folder) as session:
        session.wait()
        first = masks(session)
        act(session, None, {"kind": "pick", "number": 2})
        chosen = masks(session)
        assert jaccard(chosen[1], first[1]) < 0.7
        assert max(each[1][chosen[1]].mean() for each in (cups, cats)) > 0.95
        assert all(picture["changed"] for picture in session.state()["pictures"])
        act(session, 0, {**DAB, "label": 2, "points": [[5, 5]]})
        refined = masks(session)[1]
    assert refined[chosen[1]].mean() > 0.9 and not refined[first[1]].any()
    assert np.array_equal(segment(folder).masks[1], refined)


@pytest.mark.parametrize(
    ("line", "is_torn"),
    [
        (b'{"version": 1, "kind": "str', True),
        (b'{"ver', True),
        (b"notes", False),
        (b'{"version": 9, "kind": "undo"}', False),
        (b'{"version": 1, "kind": "accept"}', False),
    ],
)
def test_a_torn_journal_is_read_and_a_damaged_one_is_not_passed_over(photos, line, is_torn):
    with editing(photos) as session:
        act(session, 0, {"kind": "absent"})
    with (photos.parent / "out/marks/journal.jsonl").open("ab") as journal:
        journal.write(b"\n" + line)
    if is_torn:
        assert not segment(photos).present[0]
    else:
        with pytest.raises(UsageError, match="line 3"):
            segment(photos)


@pytest.fixture(scope="module")
def served(tmp_path_factory, scenes):
    root = tmp_path_factory.mktemp("served")
    for number in range(2):
        save(root / f"in/{number}.png", scenes[0][number])
    (root / "secret.txt").write_text("secret")
    with editing(root / "in") as session:
        session.wait()
        guard = Guard(make_app(session), "key", 8000)
        yield TestClient(guard, f"http://127.0.0.1:8000/{guard.token}"), guard, session


def test_only_its_own_page_may_drive_it(served):
    client, guard, _ = served
    assert client.get("api/state", headers={"Origin": "http://127.0.0.1:8000"}).status_code == 200
    for headers in ({"Host": "example.test"}, {"Origin": "http://127.0.0.1:9"}, {"Origin": "null"}):
        assert client.get("api/state", headers=headers).status_code == 403
    for path in ("", "api/state", f"{guard.token[:-1]}/api/state", "key", "é/"):
        assert client.get(f"http://127.0.0.1:8000/{path}").status_code == 403
    ticket = f"http://127.0.0.1:8000/{guard.ticket}"
    assert [client.get(ticket).status_code for _ in range(2)] == [200, 403]
    for path in (
        "%2e%2e/api.py",
        "api/pictures/-1",
        "api/pictures/2/image",
        "api/pictures/0/image?left=900",
    ):
        assert 400 <= client.get(path).status_code < 500
    assert client.post("api/actions", content=b" " * (BODY_LIMIT + 1)).status_code == 413
    assert client.post("api/actions", content=iter([b"{}"])).status_code == 413
    escape = {"formats": ["mask"], "options": {"template": "../../../{stem}.png"}}
    assert "relative name" in client.post("api/export", json=escape).text


@pytest.mark.parametrize(
    "change",
    [
        b"", b"[1]", b"[" * 100_000, {"kind": "explode"}, {"kind": []}, {"id": 7}, {"id": "0"},
        {"label": 3}, {"radius": 0}, {"radius": float("nan")}, {"radius": 10**400}, {"points": []},
        {"points": [[1, 2, 3]]}, {"points": [[1e300, 0]]}, {"points": [["1", "2"]]},
        {"points": [[1, 1]] * 30_000}, {"kind": "box", "box": [5, 5, 5, 9]},
        {"kind": "box", "box": [0, 0, 9999, 9]}, {"kind": "pick", "number": 9},
        {"name": "dog"}, {"kind": "class", "new": "a:b"}, {"kind": "class", "old": "object"},
        {"kind": "split"}, {"kind": "accept-all", "pictures": [[7, None]]}, {"id": -1},
    ],
    ids=lambda change: str(change)[:30],
)  # fmt: skip
def test_a_bad_request_is_refused_and_leaves_no_mark(served, change):
    client, _, session = served
    body = change if isinstance(change, bytes) else json.dumps({**DAB, "id": 0, **change})
    answer = client.post("api/actions", content=body)
    assert answer.status_code == 400 and 0 < len(answer.text) < 200
    assert session.state()["revision"] == 0
