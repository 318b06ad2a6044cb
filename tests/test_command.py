"""The command as a newcomer meets it: help, inputs in the wrong place, and signs of life."""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import save
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

from coseg.cli import pulse
from coseg.cli.commands import app
from coseg.cli.kinds import check_kinds
from coseg.core.errors import UsageError

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_a_value_for_every_option_but_the_switches(name):
    shown = CliRunner().invoke(app, [name, "--help"]).output
    assert "<" not in shown and max(map(len, shown.splitlines())) <= 80
    for option in COMMANDS[name].params:
        if option.param_type_name == "option":
            (value,) = re.findall(rf"^  (?:-o, )?{option.opts[0]}( \S|,|  |$)", shown, re.M)
            assert bool(value.strip(" ,")) != option.is_flag, option.name


@pytest.fixture
def _paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    black = np.zeros((4, 4), np.uint8)
    for name in ("photos/a.png", "out/masks/a.png", "mixed/sub/a.png"):
        save(Path(name), black)
    first, second = Image.fromarray(black), Image.fromarray(~black)
    first.save("moving.gif", save_all=True, append_images=[second])
    for name in ("clip.mp4", "videos/a.MOV", "mixed/a.mov", "index/index.sqlite", "cup.npz"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("labels.json").touch()
    Path("out/.coseg").mkdir()
    Path("out/.coseg/ledger.jsonl").write_text('{"file": "masks/a.png", "sha256": 0, "key": 0}')


@pytest.mark.usefixtures("_paths")
@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("segment clip.mp4 -o new", "coseg track clip.mp4"),
        ("align videos -o new", "coseg track VIDEO"),
        ("summarize photos/a.png photos/a.png -o new", "coseg segment photos/a.png"),
        ("edit out -o new", "coseg edit PICTURES -o out"),
        ("track index -o new", "coseg search index"),
        ("search photos/a.png index", "coseg search INDEX photos/a.png"),
        ("search photos photos/a.png", "coseg index photos"),
        ("search index cup.npz", "--object cup.npz"),
        ("export photos coco", "coseg segment photos"),
        ("evaluate labels.json out", "coseg evaluate OUT labels.json"),
        ("segment photos -o new --model cup.npz", "--object cup.npz"),
        ("segment photos -o new --examples out", "--examples takes its masks/"),
    ],
)
def test_a_wrong_kind_of_input_names_what_takes_it(line, advice):
    error = CliRunner().invoke(app, line).exception
    assert isinstance(error, UsageError) and advice in str(error)
    assert not Path("new").exists()


@pytest.mark.usefixtures("_paths")
def test_what_a_run_can_use_is_let_through():
    for inputs in (["mixed"], ["out/masks"], ["moving.gif"], ["clip.mp4", "photos/a.png"]):
        check_kinds("segment", {"inputs": inputs})
    check_kinds("track", {"video": "moving.gif"})
    save(Path("out/own.png"), np.zeros((4, 4), np.uint8))
    check_kinds("segment", {"inputs": ["out"], "output": "out"})
    with pytest.raises(UsageError):
        check_kinds("segment", {"inputs": ["clip.mp4", "videos"]})


@pytest.mark.parametrize(
    ("is_terminal", "expected"),
    [
        (True, "\rWorking 0:02\r            \rhalf a line"),
        (False, "half a line\nWorking 1:02\n"),
    ],
)
def test_silence_is_broken_and_output_is_left_whole(monkeypatch, is_terminal, expected):
    now, screen = [0.0], io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(pulse, "monotonic", lambda: now[0])
    monkeypatch.setattr(sys, "stderr", screen)
    with pulse.pulsing():
        sys.stderr.beat()
        now[0] = 2
        sys.stderr.beat()
        sys.stderr.write("half a line")
        now[0] = 62
        sys.stderr.beat()
    assert screen.getvalue() == expected
