"""Make the manual's two pictures from the synthetic sample. It needs chromium on the path.

python scripts/make_pictures.py docs
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

import coseg

SAMPLE = Path(coseg.__file__).parent / "sample"
WIDTH, HEIGHT, GAP = 240, 180, 6


def result(output):
    coseg.cosegment(SAMPLE, output=output, export="cutout")
    photos = sorted(SAMPLE.glob("*.jpg"))
    sheet = Image.new("RGB", (len(photos) * (WIDTH + GAP) - GAP, 2 * HEIGHT + GAP), "white")
    for column, photo in enumerate(photos):
        for row, path in enumerate([photo, output / f"exports/cutout/{photo.stem}.png"]):
            tile = Image.open(path).convert("RGBA").resize((WIDTH, HEIGHT))
            paper = Image.new("RGBA", tile.size, "#eceef1")
            sheet.paste(
                Image.alpha_composite(paper, tile), (column * (WIDTH + GAP), row * (HEIGHT + GAP))
            )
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
        for key, start, end in (("x", (560, 200), (700, 400)), ("b", (900, 490), (1040, 510))):
            page.keyboard.press(key)
            page.mouse.move(*start)
            page.mouse.down()
            page.mouse.move(*end, steps=5)
            page.mouse.up()
        page.wait_for_timeout(4000)
        page.screenshot(path=target)
        server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result(Path(folder)).save(Path(sys.argv[1], "result.jpg"), quality=88)
        editor(folder, Path(sys.argv[1], "editor.jpg"))
