"""The reports' pages, opened from the disk."""

import io
import shlex
from dataclasses import replace

import numpy as np
import pytest
from browsing import _shared_features, browser, engine, needs_browser  # noqa: F401
from conftest import load, save
from PIL import Image
from playwright.sync_api import expect
from test_video import film, write_video

import coseg
from coseg.objects.method import ObjectMethod

pytestmark = [needs_browser, pytest.mark.filterwarnings("ignore::coseg.CosegWarning")]


def opened(browser, path):
    page = browser.new_page()
    page.goto(path.as_uri())
    return page


def enlarged(page, *, after=None):
    """The viewer's pixels, once it shows something else than it did."""
    for _ in range(200):
        shot = Image.open(io.BytesIO(page.locator("#viewer canvas").screenshot()))
        pixels = np.asarray(shot.convert("RGB"), int)
        if pixels.max() > 99 and not np.array_equal(pixels, after):
            return pixels
    raise AssertionError("The viewer shows nothing new.")


def outline(pixels):
    return (np.abs(pixels - (255, 200, 0)).max(2) < 3).sum()


def test_a_run(browser, photos, scenes):
    save(photos / f"{'long' * 40}#%.png", scenes[0][5])
    (photos / "torn.png").write_bytes(b"no picture")
    coseg.cosegment(photos, output=photos.parent / "out", quality="fast")
    page = opened(browser, photos.parent / "out/index.html")
    expect(page.locator("h1")).to_have_text("Found in 3 of 5 pictures; 1 failed")
    expect(page.locator(".origin")).to_have_text("From coseg segment on photos")
    expect(page.locator(".key")).to_contain_text("worth a look")
    expect(page.get_by_text("If you meant")).to_have_count(0)
    expect(page.locator("#absent figure")).to_have_count(1)
    (preview,) = (photos.parent / "out/previews/images").glob("long*")
    assert abs(load(preview).mean() - scenes[0][5].mean()) < 2

    page.locator("[data-mask] img").first.click()
    whole = enlarged(page)
    assert outline(whole) > 1000 and whole.std(2).mean() > 5, "A photo in colour, outlined."
    page.keyboard.press("+")
    closer = enlarged(page, after=whole)
    assert 0 < outline(closer) != outline(whole)
    page.keyboard.press("ArrowRight")
    enlarged(page, after=closer)
    expect(page.locator("#viewer span")).to_contain_text(
        page.locator("[data-mask] + figcaption span").nth(1).text_content()
    )
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    name, score = (each.bounding_box() for each in page.locator("#absent figcaption > *").all())
    assert name["y"] == score["y"], "A long name pushes the score out of its column."


def test_real_doubt_gives_the_whole_command(browser, photos, monkeypatch):
    folder, out, learn = photos, photos.parent / "my out", ObjectMethod.learn
    with monkeypatch.context() as patch:
        patch.setattr(ObjectMethod, "learn", lambda *given: replace(learn(*given), rivals=(2,)))
        coseg.cosegment(folder, output=out, quality="fast")
    command = opened(browser, out / "index.html").locator("figcaption code").first.text_content()
    words = ["coseg", "segment", "../photos", "-o", ".", "--pick", "2", "--quality", "fast"]
    assert shlex.split(command) == words
    monkeypatch.chdir(out)
    coseg.cosegment("../photos", output=".", quality="fast", pick=2)
    assert "If you meant" not in (out / "index.html").read_text("utf-8")


def test_crops_and_hits(browser, photos):
    root = photos.parent
    aligned = sum(coseg.congeal(photos, output=root / "out", quality="fast").aligned)
    page = opened(browser, root / "out/index.html")
    expect(page.locator("h1")).to_have_text(f"Aligned {aligned} of 3 pictures")
    expect(page.locator(".crops img")).to_have_count(aligned)
    page.locator(".crops img").first.click()
    enlarged(page)

    coseg.Index.build(photos, root / "index").search_each([photos / "a.png"], output=root / "hits")
    page = opened(browser, root / "hits/search.html")
    page.locator("figure img").last.click()
    assert outline(enlarged(page)) > 500


def test_the_overlay_plays_and_the_poster_enlarges(browser, tmp_path):
    write_video(path := tmp_path / "clip.mp4", film([(120 + 12 * n, 150) for n in range(4)])[0])
    coseg.track(path, output=tmp_path / "track", box={0: (40, 70, 200, 230)}, quality="fast")
    page = opened(browser, tmp_path / "track/index.html")
    page.locator("video").evaluate(
        "video => (video.muted = true, video.loop = false, video.play())"
    )
    page.wait_for_function("document.querySelector('video').ended")
    assert page.locator("video").evaluate("video => video.videoWidth") == 480
    page.locator(".lane .column").last.click()
    expect(page.locator("#viewer span")).to_contain_text("00003.png")

    coseg.summarize(path, output=tmp_path / "summary", count=2, quality="fast")
    page = opened(browser, tmp_path / "summary/index.html")
    page.locator(".lead img").click()
    assert enlarged(page).shape[1] > 1200
