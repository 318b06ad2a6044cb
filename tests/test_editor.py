import json
import shutil

import numpy as np
import pytest
from conftest import load, save
from fastapi.testclient import TestClient
from PIL import PngImagePlugin

import coseg
from coseg.core.errors import UsageError
from coseg.core.metrics import jaccard
from coseg.editor.api import make_app
from coseg.editor.guard import BODY_LIMIT, Guard
from coseg.editor.session import Conflict, Session

DAB = {"kind": "stroke", "label": 1, "radius": 4, "points": [[440, 30]]}


def act(session, index, action):
    return session.act({"id": index, "revision": session.state()["revision"], **action})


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
            DAB,
            {"kind": "box", "box": [0, 0, 170, 360]},
            {**DAB, "label": 0, "radius": 9},
        ):
            act(session, 0, action)
            states.append(masks(session)[0])
        assert states[2][30, 440] and not states[3][:, 170:].any() and states[3].any()
        for kind, wanted in [("undo", 2), ("undo", 1), ("redo", 2), ("undo", 1), ("undo", 0)]:
            act(session, None, {"kind": kind})
            assert np.array_equal(masks(session)[0], states[wanted])


def test_an_accepted_mask_stays_and_a_stale_page_is_refused(photos):
    with editing(photos) as session:
        before, revision = masks(session), session.state()["revision"]
        with pytest.raises(Conflict, match="just changed"):
            act(session, 1, {"kind": "accept", "seen": 99})
        act(session, 1, {"kind": "accept", "seen": session.found(1)[1]})
        with pytest.raises(Conflict, match="Another tab"):
            session.act({**DAB, "id": 1, "revision": revision})
        act(session, 0, {"kind": "box", "box": [330, 10, 470, 120]})
        assert np.array_equal(masks(session)[1], before[1])
        with pytest.raises(UsageError, match="Another coseg run"):
            segment(photos)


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
        guard = Guard(make_app(session))
        yield TestClient(guard, f"http://127.0.0.1:8000/{guard.token}"), guard, session


def test_only_its_own_page_may_drive_it(served):
    client, guard, _ = served
    assert client.get("api/state", headers={"Origin": "http://127.0.0.1:8000"}).status_code == 200
    for headers in ({"Host": "example.test"}, {"Origin": "http://127.0.0.1:9"}, {"Origin": "null"}):
        assert client.get("api/state", headers=headers).status_code == 403
    for path in ("", "api/state", f"{guard.token[:-1]}/api/state", "é/"):
        assert client.get(f"http://127.0.0.1:8000/{path}").status_code == 403
    ticket = f"http://127.0.0.1:8000/{guard.ticket}"
    assert [client.get(ticket).status_code for _ in range(2)] == [200, 403]
    for path in (
        "%2e%2e/api.py",
        "api/pictures/-1",
        "api/pictures/2/image",
        "api/objects/..%2f..%2fx",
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
        {"kind": "box", "box": [0, 0, 9999, 9]}, {"kind": "pick", "number": 9}, {"kind": "redo"},
    ],
    ids=lambda change: str(change)[:30],
)  # fmt: skip
def test_a_bad_request_is_refused_and_leaves_no_mark(served, change):
    client, _, session = served
    body = (
        change
        if isinstance(change, bytes)
        else json.dumps({**DAB, "id": 0, "revision": 0, **change})
    )
    answer = client.post("api/actions", content=body)
    assert answer.status_code == 400 and 0 < len(answer.text) < 200
    assert session.state()["revision"] == 0
