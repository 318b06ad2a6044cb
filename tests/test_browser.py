"""The editor's page in a real Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from conftest import load
from playwright.sync_api import expect, sync_playwright

from coseg.core.metrics import jaccard

CHROMIUM = os.environ.get("COSEG_CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or COSEG_CHROMIUM")
expect.set_options(timeout=90_000)


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        context, errors = (
            browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True),
            [],
        )
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
        assert not errors


@contextmanager
def editor(browser, folder):
    """A page on a server that is killed, not stopped, afterwards."""
    line = [
        sys.executable,
        "-m",
        "coseg",
        "edit",
        folder,
        "-o",
        folder.parent / "out",
        "--no-browser",
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page()
            page.goto(server.stdout.readline())
            settle(page)
            yield page
            page.close()
        finally:
            server.kill()


def settle(page):
    expect(page.locator("#status")).to_have_text("Up to date")
    expect(page.locator("#accept")).to_be_enabled()


def show(page, name):
    page.locator(".card", has_text=name).click()
    expect(page.locator("#name")).to_have_text(name)
    settle(page)


def on_screen(page, x, y):
    box = page.locator("canvas").bounding_box()
    zoom = 0.95 * min(box["width"] / 480, box["height"] / 360)
    return box["x"] + box["width"] / 2 + (x - 240) * zoom, box["y"] + box["height"] / 2 + (
        y - 180
    ) * zoom


@contextmanager
def saved(page):
    with page.expect_response("**/api/actions") as answer:
        yield
    assert answer.value.ok
    page.wait_for_timeout(200)
    settle(page)


def paint(page, *points):
    with saved(page):
        page.mouse.move(*on_screen(page, *points[0]))
        page.mouse.down()
        for point in points[1:]:
            page.mouse.move(*on_screen(page, *point), steps=4)
        page.mouse.up()


def across(mask):
    x, y = np.mean(np.nonzero(mask), axis=1)[::-1]
    return (x - 45, y - 30), (x + 45, y - 30), (x - 55, y + 40), (x + 55, y + 40)


def test_paint_follow_undo_restart_export(browser, two_things):
    folder, cups, cats = two_things
    out = folder.parent / "out"

    def mask(number):
        return load(out / f"masks/{number}.png") > 0

    with editor(browser, folder) as page:
        before = mask(1)
        wanted, unwanted = sorted((cups, cats), key=lambda each: jaccard(before, each[1]))
        show(page, "0.png")
        page.keyboard.press("x")
        paint(page, *across(unwanted[0]))
        page.keyboard.press("b")
        paint(page, *across(wanted[0]))
        assert jaccard(mask(0), wanted[0]) > 0.85
        assert jaccard(mask(1), wanted[1]) > max(0.85, jaccard(before, wanted[1]) + 0.2)
        expect(page.locator(".card", has_text="1.png")).to_have_class(re.compile("changed"))

        painted = mask(0)
        with saved(page):
            page.touchscreen.tap(*on_screen(page, 20, 340))
        assert mask(0)[340, 20]
        with saved(page):
            page.keyboard.press("Control+z")
        assert np.array_equal(mask(0), painted)

    with editor(browser, folder) as page:
        assert np.array_equal(mask(0), painted)
        expect(page.locator("#redo")).to_be_enabled()
        page.click("#export")
        for box in page.locator("#formats input").all():
            box.check()
        page.click("text=Write files")
        expect(page.locator("output")).to_contain_text("Wrote")
    assert np.array_equal(load(out / "exports/mask/0.png") > 0, painted)
    assert len(json.loads((out / "exports/coco/annotations.json").read_text())["images"]) == 5


def test_two_tabs_and_a_name_that_looks_like_markup(browser, photos):
    name = "<img src=x onerror=alert(1)>.png"
    (photos / "a.png").rename(photos / name)
    with editor(browser, photos) as page:
        show(page, name)
        stale = browser.new_page()
        stale.goto(page.url)
        settle(stale)
        show(stale, name)
        stale.mouse.move(*on_screen(stale, 400, 40))
        stale.mouse.down()  # A tab does not catch up in the middle of a stroke.
        with saved(page):
            page.keyboard.press("Enter")
        stale.mouse.up()
        expect(stale.locator("#toast")).to_contain_text("Another tab")
        expect(stale.locator(".card", has_text=name)).to_contain_text("right")
        expect(page.locator("#name")).not_to_have_text(name)
