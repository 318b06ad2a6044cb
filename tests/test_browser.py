"""The editor's page, as a user works it."""

import json
import re
import subprocess
import sys
import threading
from dataclasses import fields

import numpy as np
import pytest
from browsing import _shared_features, browser, engine, needs_browser  # noqa: F401
from conftest import load, save
from editor_tab import Tab, editor
from PIL import Image, ImageColor
from playwright.sync_api import expect
from test_video import film, write_video

import coseg
from coseg.core.metrics import jaccard
from coseg.editor.group import GroupFollower
from coseg.editor.session import Session

pytestmark = [needs_browser, pytest.mark.filterwarnings("ignore::coseg.CosegWarning")]


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("coseg.editor.follower._PAUSE", 0.01)
    monkeypatch.setattr("coseg.editor.session._LOOK_EVERY", 0)


def middle(mask):
    return tuple(np.mean(np.nonzero(mask), axis=1)[::-1])


def test_clicks_classes_and_instances(browser, two_things):
    folder, cups, cats = two_things
    with editor(browser, folder, "balanced") as tab:
        first, second = sorted((cups, cats), key=lambda each: -jaccard(tab.found(0).mask, each[0]))
        one, other = middle(first[0]), middle(second[0])
        tab.show("0.png")
        plain = tab.colour(other[0] + 12, other[1])
        tab.page.mouse.move(*tab.place(*other))
        assert any((tab.colour(other[0] + 12, other[1]) != plain).any() for _ in range(2000))
        assert not tab.actions

        tab["#classes"].click()
        tab["#classes-dialog li input"].select_text()
        tab.page.keyboard.type("first\n")
        tab["#new-class input"].fill("<b>second")
        tab.press("Enter", "Escape")
        expect(tab["#chips button"]).to_have_text(["first1", "<b>second2"])
        tab.click(*other)
        assert jaccard(tab.found(0).mask_of("<b>second"), second[0]) > 0.85
        tab.settle()
        for label, truths in (("first", first), ("<b>second", second)):
            assert jaccard(tab.found(1).mask_of(label), truths[1]) > 0.8
        expect(tab.card("1.png")).to_have_class(re.compile("changed"))

        def instances():
            return sorted(each.label for each in tab.found(0).instances if each.area > 500)

        each = tab.found(0).instances[0]
        colours = {c["label"]: c["colour"] for c in tab.session.state()["classes"]}
        above = tab.colour((each.box[0] + each.box[2]) / 2, each.box[1] - 11.5)
        assert tuple(above[:3]) == ImageColor.getrgb(colours[each.label]), "Its tag is above it."
        assert np.abs(np.subtract(*map(ImageColor.getrgb, colours.values()))).max() > 150

        tab.press("k")
        tab.drag((one[0], one[1] - 110), (one[0], one[1] + 110))
        assert instances() == ["<b>second", "first", "first"]
        tab.press("i")
        tab.click(one[0] - 20, one[1])
        tab.press("2")
        assert instances() == ["<b>second", "<b>second", "first"]
        tab.press("1")
        tab.page.keyboard.down("Shift")
        tab.click(one[0] + 20, one[1])
        tab.page.keyboard.up("Shift")
        tab.press("m")
        assert instances() == ["<b>second", "first"]
        tab.press("Backspace", "c")
        assert instances() == ["<b>second"]
        tab.click(*other, button="right")
        assert instances() == []
        tab["#filter"].select_option(label="first")
        assert "0.png" not in tab.listed() and "1.png" in tab.listed()
    report = browser.new_page()
    report.goto((folder.parent / "out/index.html").as_uri())
    key = [each.get_attribute("style") for each in report.locator(".key span").all()]
    assert key == [f"color: {colour}" for colour in colours.values()]


def test_what_is_shown_stays_and_marks_go_whole(browser, photos):
    with editor(browser, photos) as tab:
        tab.show("a.png")
        before = tab.found(0).mask
        tab.press("b")
        tab.drag((420, 30), (440, 40))
        stroked = tab.found(0).mask
        tab.settle()
        assert stroked[35, 430] and np.array_equal(tab.found(0).mask, stroked)
        assert np.array_equal(stroked[:, :370], before[:, :370])
        tab.press("e")
        tab.drag((424, 40))  # Beside the line.
        assert not tab.session.sources[0].marks

        tab.press("r")
        tab.drag((40, 90), (170, 310))
        assert tab.found(0).boxes[:, 2].max() <= 170
        tab.drag((170, 310), (250, 310))
        tab.drag((100, 200), (140, 200))
        assert tab.found(0).score > 0.7, "A box that agrees with the mask casts no doubt on it."
        (box,) = (each.box for each in tab.session.sources[0].marks.edits)
        assert np.allclose(box, (80, 90, 290, 310), atol=2) and tab.found(0).mask[:, 200].any()
        tab.press("Delete")
        assert not tab.session.sources[0].marks
        tab.settle()

        tab.press("Enter")
        tab.show("a.png")
        expect(tab["#verdict"]).to_have_text("✓ Accepted")
        tab.press("x")
        before = tab.found(0).mask
        x, y = map(round, middle(before))
        tab.drag((x, y))
        rows, columns = np.nonzero(tab.found(0).mask != before)
        assert len(rows) and np.hypot(rows - y, columns - x).max() < 30
        tab.press("e")
        tab.drag((x, y))
        expect(tab["#verdict"]).to_have_text("✓ Accepted")


def test_no_slip_counts_and_no_action_is_lost(browser, photos):
    with editor(browser, photos) as tab:
        order = tab.listed()
        index = [source.name for source in tab.session.sources].index(order[0])
        tab.press("b")
        tab.drag((420, 30), (440, 40), meanwhile="Escape")
        tab.page.keyboard.press("Control+z")
        tab.drag((420, 30), (440, 40), meanwhile="ArrowRight")
        assert tab.actions == 1 and tab.found(index).mask[35, 430]
        # A Russian layout.
        tab["body"].dispatch_event("keydown", {"key": "я", "code": "KeyZ", "ctrlKey": True})
        tab.saved()
        tab.press("Delete", "Control+y")
        assert tab.found(index).mask[35, 430]

        # The verdict is sent before the stroke's result is in, and while the group follows.
        tab.page.mouse.click(*tab.place(20, 340))
        tab["#accept"].dblclick(delay=60)
        tab.settle()
        expect(tab["#count"]).to_have_text("1 of 3 checked")
        expect(tab["#name"]).to_have_text(order[1])
        assert tab.found(index).mask[340, 20] and tab.listed() == order
        tab.press("n")
        tab.show(order[1])
        expect(tab["#verdict"]).to_have_text("✓ Not in this picture")
        tab.click(-12, 100)
        tab.press("c")
        tab.click(-12, 100)
        expect(tab["#count"]).to_have_text("2 of 3 checked")
        expect(tab["#toast"]).to_be_hidden()

        tab["#filter"].select_option("absent")
        assert tab.listed() == [order[1]]
        tab["#filter"].select_option("all")
        tab.press("s")
        assert tab.listed()[0] == order[2]
        tab.press("Control+z")
        tab.settle()
        tab["#filter"].select_option("unchecked")
        tab.page.get_by_text("Accept all 2").click()
        expect(tab["#count"]).to_have_text("3 of 3 checked")
        tab.press("Control+z")
        expect(tab["#count"]).to_have_text("1 of 3 checked")


def test_a_picture_cannot_be_accepted_before_it_has_a_mask(browser, photos, monkeypatch):
    may_cut, answer = threading.Event(), GroupFollower.answer
    monkeypatch.setattr(GroupFollower, "answer", lambda *given: may_cut.wait() and answer(*given))
    monkeypatch.setattr(Session, "_cut", lambda *_: None)
    monkeypatch.setattr(Tab, "settle", Tab.saved)
    with editor(browser, photos) as tab:
        try:
            expect(tab["#verdict"]).to_have_text("Waiting for its mask")
            name = tab["#name"].text_content()
            tab.press("Enter")
            assert tab["#name"].text_content() == name and tab["#toast"].is_hidden()
        finally:
            may_cut.set()
        expect(tab["#accept"]).to_be_enabled()


def test_two_tabs_and_other_objects(browser, two_things):
    folder = two_things[0]
    name = "<img src=x onerror=alert(1)>.png"
    (folder / "0.png").rename(folder / name)
    with editor(browser, folder) as tab:
        other = Tab(browser, tab.page.url)
        other.show("2.png")
        other.press("n")
        tab.show(name)
        tab.press("Enter")
        other.press("Control+z", "Control+z")
        expect(other["#count"]).to_have_text("1 of 5 checked")
        expect(other.card(name)).to_contain_text("right")

        tab.settle()
        tab["#objects"].click()
        row = tab["#objects-dialog [aria-pressed=false]"].first
        wanted = tab.session.run.model.pick(int(row.text_content())).predict(folder / "1.png").mask
        assert jaccard(tab.found(0).mask, wanted) < 0.5
        other.show("3.png")
        other.press("n")  # The group is learned again behind the open dialog.
        tab.session.wait()
        tab.page.set_viewport_size({"width": 1280, "height": 500})
        row.click()
        expect(tab["#conflict"]).to_contain_text("clears those marks")
        assert sum(map(tab["#switch"].bounding_box().get, ("y", "height"))) < 500
        tab["#switch"].click()
        tab.settle()
        assert jaccard(tab.found(0).mask, wanted) > 0.8
        tab.press("Control+z")
        expect(tab["#count"]).to_have_text("2 of 5 checked")


def test_files_that_change_and_a_follower_that_fails(browser, photos, scenes, monkeypatch):
    save(photos / "d.png", scenes[0][3])
    (photos / "torn.png").write_bytes(b"no picture")
    with editor(browser, photos) as tab:
        tab.show("a.png")
        tab.press("Enter")
        tab.show("a.png")
        save(photos / "a.png", np.rot90(scenes[0][0]))
        expect(tab["#toast"]).to_contain_text("a.png has changed on the disk")
        (photos / "b.png").unlink()
        expect(tab["#toast"]).to_contain_text("b.png is no longer")
        tab.settle()
        tab.size = (360, 480)
        tab.press("b")
        tab.drag((20, 460))
        assert tab.found(0).mask[460, 20]
        tab["#accept-many"].click()
        expect(tab["#count"]).to_have_text("3 of 3 checked")

        tab["#export"].click()
        offered = {each.get_attribute("name") for each in tab["#export-form [name]"].all()}
        assert offered == {each.name for each in fields(coseg.ExportOptions)}
        expect(tab["[value=prores]"]).to_have_count(0)
        tab["[name=size]"].fill("big")
        tab.page.get_by_text("Write files").click()
        expect(tab["output .fault"]).to_contain_text("big")
        tab["[name=size]"].fill("")
        tab["[value=coco]"].check()
        tab["[name=label]"].fill("panda")
        tab["[name=polygons]"].check()
        tab.page.get_by_text("Write files").click()
        expect(tab["output"]).to_contain_text("Wrote")
        tab.press("Escape")

        with monkeypatch.context() as patch:
            patch.setattr(GroupFollower, "_learn", lambda *_: 1 / 0)
            tab.press("Control+z")
            expect(tab["#status"]).to_have_text("Updating failed")
    with editor(browser, photos) as tab:
        tab["#export"].click()
        expect(tab["#unchecked"]).to_contain_text("3 of 3 pictures are unchecked")
        tab.page.get_by_text("Write files").click()
        expect(tab["output"]).to_contain_text("Wrote")
    coco = json.loads((photos.parent / "out/exports/coco/annotations.json").read_text())
    assert coco["categories"][0]["name"] == "panda" and coco["images"][0]["height"] == 480
    assert len(coco["images"]) == 3 and isinstance(coco["annotations"][0]["segmentation"], list)


def test_a_tab_outlives_a_killed_server(browser, photos):
    out = photos.parent / "out"
    line = [sys.executable, "-m", "coseg", "edit", photos, "-o", out, "--no-browser"]
    with subprocess.Popen(
        [*line, "--quality", "fast"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            tab = Tab(browser, server.stdout.readline())
            tab.show("b.png")
            tab.press("b")
            tab.drag((420, 30))
        finally:
            server.kill()
    expect(tab["#status"]).to_have_text("Not connected")
    tab.drag((20, 340))
    expect(tab["#status"]).to_contain_text("1 action unsaved")
    (photos / "a.png").rename(photos / "z.png")  # The pictures get other numbers.
    with coseg.edit(photos, output=out, quality="fast", browser=False, block=False) as running:
        tab.settle()
        assert tab.page.url == running.url
        assert running.result.masks[0][[30, 340], [420, 20]].all()
    assert load(out / "masks/b.png")[[30, 340], [420, 20]].all()


def test_a_tablet_and_a_large_picture(browser, photos, scenes):
    large = np.array(Image.fromarray(scenes[0][0]).resize((4800, 3600), Image.Resampling.NEAREST))
    large[1700:1900, 2300:2500] = 255 * (np.arange(200) % 2)[:, None]
    (photos / "a.png").unlink()
    save(photos / "a.jpg", large, quality=90)
    (photos / "sub/c.png").rename(photos / f"sub/{'camera' * 20}_0042.png")
    with editor(browser, photos) as tab:
        tab.show("a.jpg")
        tab.press("v", *"+" * 12)
        # Stripes of one pixel are grey in a reduced picture.
        tries = ([tab.colour(240 + step, 180)[0] for step in (0, 3, 6)] for _ in range(500))
        assert any(np.ptp(greys) > 200 for greys in tries)

        tab["#filter"].select_option("absent")
        expect(tab["#unlisted"]).to_be_visible()
        tab["#filter"].select_option("all")
        tab.press("?")
        expect(tab["#help-dialog svg"]).to_have_count(tab["[data-tool]"].count())
        tab.press("Escape")
        for name in (tab.card("_0042").locator("span"), tab["#name"]):
            tab.show("_0042")
            shown, whole = name.bounding_box(), name.locator("bdi").bounding_box()
            assert whole["x"] < shown["x"], "It is the start that is cut off."

        tab.show("b.png")
        for width, height in ((1280, 800), (1024, 768), (820, 1180)):
            tab.page.set_viewport_size({"width": width, "height": height})
            assert tab["#help"].bounding_box()["y"] == tab["#undo"].bounding_box()["y"]
            assert width < 1280 or tab["nav"].bounding_box()["height"] < 60
            assert tab.page.evaluate("document.documentElement.scrollWidth") == width
            expect(tab["#count"]).to_be_visible()
            assert "Background" in tab["nav"].inner_text()

        tab.press("b")
        for kind in ("down", "up"):
            tab.touch(kind, 1, 100, 100, width=120, height=90)
        tab.touch("down", 1, 100, 100)
        tab.touch("down", 2, 200, 100)
        for y in range(105, 161, 5):
            tab.touch("move", 1, 100, y)
            tab.touch("move", 2, 200, y)
        for finger in (1, 2):
            tab.touch("up", finger, 100 * finger, 160)
        assert not tab.actions
        for kind in ("down", "up"):
            tab.touch(kind, 1, 420, 90)
        tab.saved()
        (stroke,) = tab.session.sources[1].marks.edits
        assert np.allclose(stroke.points[0], (420, 30), atol=3)
        tab.touch("move", 3, 10, 10, pointerType="pen")
        for kind in ("down", "up"):
            tab.touch(kind, 1, 100, 100)
        tab.saved()
        assert tab.actions == 1


def test_a_clips_correction_spreads_both_ways(browser, tmp_path):
    frames, truths = film([(120 + 12 * step, 150) for step in range(5)])
    write_video(path := tmp_path / "clip.mp4", frames)
    with editor(browser, path) as tab:
        tab.size = frames[0].shape[1::-1]
        tab["#classes"].click()
        expect(tab.page.get_by_text("Choose a class")).to_be_hidden()
        tab.press("Escape")
        tab["#export"].click()
        expect(tab["[value=prores]"]).to_be_visible()
        tab.press("Escape")
        bar = tab["#timeline input"].bounding_box()
        tab.page.mouse.move(bar["x"] + 5, bar["y"] + 20)
        tab.page.mouse.down()
        tab.page.mouse.move(bar["x"] + bar["width"] / 2, bar["y"] + 20, steps=4)
        tab.page.mouse.up()
        expect(tab["#name"]).to_have_text("00002.png")
        expect(tab["#timeline time"]).to_have_text("0:00.08")
        tab.saved()
        x, y = middle(truths[2])
        tab.press("k")
        tab.drag((x, y - 120), (x, y + 120))
        tab.press("i")
        tab.click(x + 25, y)
        tab.press("Delete")
        tab.settle()
        shown = [tab.found(number).mask for number in range(5)]
    assert all(0.25 < mask.sum() / truth.sum() < 0.8 for mask, truth in zip(shown, truths))
    again = coseg.track(path, output=tmp_path / "out", quality="fast")
    assert all(map(np.array_equal, again.masks, shown))
