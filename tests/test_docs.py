"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from conftest import command, save
from test_video import film, write_video
from typer.main import get_command

import coseg
from coseg.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def write_labels(name, truths):
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 480, "height": 360} for n in truths]
    shapes = {n: cv2.convexHull(cv2.findNonZero(mask.view("u1"))) for n, mask in truths.items()}
    annotations = [
        {"id": n, "image_id": n, "category_id": 1, "segmentation": [shape.ravel().tolist()]}
        for n, shape in shapes.items()
    ]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "cup"}]}
    Path(name).write_text(json.dumps(coco))


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, scenes):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(coseg.__file__).parent / "sample", "photos")
    truths = dict(enumerate(scenes[1], 1))
    save(Path("truth/2.png"), truths[2])
    write_labels("labels.json", {1: truths[1]})
    write_labels("truth.json", {n: truths[n] for n in (2, 3)})
    write_video(Path("clip.mp4"), film([(120 + 12 * step, 150) for step in range(6)])[0])
    for language, text in examples(page):
        if language == "python":
            subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", text], check=True)
        for line in text.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line)
            assert program == "coseg" and command(*arguments).returncode == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_commands_in_the_readme_parse():
    lines = re.findall(r"\| `coseg (\w+) (.*)` \|", PAGES[0].read_text("utf-8"))
    assert lines
    for name, words in lines:
        get_command(app).commands[name].make_context(name, shlex.split(words))


def test_every_command_has_an_example_and_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    for name, each in get_command(app).commands.items():
        assert each.epilog.startswith(f"Example: coseg {name} ") and f"`{name} " in reference
