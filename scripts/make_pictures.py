"""Make the manual's two pictures from the synthetic sample. It needs chromium on the path.

python scripts/make_pictures.py docs
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

import coseg

expect.set_options(timeout=60_000)
SAMPLE = Path(coseg.__file__).parent / "sample"
WIDTH, HEIGHT, GAP = 240, 180, 6


def result(output):
    present = coseg.cosegment(SAMPLE, output=output, export="cutout").present
    photos = sorted(SAMPLE.glob("*.jpg"))
    sheet = Image.new("RGB", (len(photos) * (WIDTH + GAP) - GAP, 2 * HEIGHT + GAP), "white")
    for column, photo in enumerate(photos):
        for row, path in enumerate([photo, output / f"exports/cutout/{photo.stem}.png"]):
            tile = Image.open(path).convert("RGBA").resize((WIDTH, HEIGHT))
            paper = Image.new("RGBA", tile.size, "#eceef1")
            sheet.paste(
                Image.alpha_composite(paper, tile), (column * (WIDTH + GAP), row * (HEIGHT + GAP))
            )
        if not present[column]:
            middle = (column * (WIDTH + GAP) + WIDTH / 2, 1.5 * HEIGHT + GAP)
            ImageDraw.Draw(sheet).text(middle, "absent", "#5f6670", anchor="mm", font_size=26)
    return sheet


def editor(output, target):
    line = [sys.executable, "-m", "coseg", "edit", SAMPLE, "-o", output, "--no-browser"]
    with (
        subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 680})
        page.goto(server.stdout.readline())
        page.click("text=2.jpg")
        expect(page.locator("#accept")).to_be_enabled()
        page.click("#classes")
        page.locator("#classes-dialog li input").fill("cup")
        page.fill("#new-class input", "eye")
        page.keyboard.press("Enter")
        expect(page.locator("#chips button")).to_have_count(2)
        page.keyboard.press("Escape")
        page.mouse.click(700, 325)
        expect(page.locator("#status")).to_have_text("Up to date")
        page.mouse.move(952, 330)
        page.wait_for_timeout(2000)
        page.screenshot(path=target)
        server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result(Path(folder)).save(Path(sys.argv[1], "result.jpg"), quality=88)
        editor(folder, Path(sys.argv[1], "editor.jpg"))
