"""Tells what a path holds, so that one in the wrong place is sent to the command that takes it."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path

from coseg.core.errors import ReadError, UsageError
from coseg.reading import images
from coseg.reading.sources import find_images
from coseg.reading.written import LEDGER
from coseg.workspace import layout


class Kind(Enum):
    """What it is called, and where it belongs. {0} is the path."""

    PICTURE = "a picture", "coseg segment {0} -o OUT, or look for it with coseg search INDEX {0}"
    PICTURES = "a folder of pictures", "coseg segment {0} -o OUT, or coseg index {0} -o INDEX"
    VIDEO = "a video", "coseg track {0} -o OUT, or give it to coseg summarize or coseg edit"
    VIDEOS = "a folder of videos", "coseg track VIDEO -o OUT on each of them"
    RUN = (
        "an output folder",
        "coseg export {0} NAME for more formats, or coseg edit PICTURES -o {0} to correct it. "
        f"--examples takes its {layout.MASKS}, and --object its {layout.OBJECT}",
    )
    INDEX = "an index", "coseg search {0} PICTURE"
    OBJECT = "a learned object", "coseg segment PICTURES -o OUT --object {0}"
    DATA_SET = (
        "a data set",
        "coseg segment PICTURES -o OUT --examples {0}, or coseg evaluate OUT {0}",
    )
    TABLE = "a table", "coseg align PICTURES -o OUT --keypoints {0}"


_VIDEOS = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv"
_BY_SUFFIX = {f".{suffix}": Kind.VIDEO for suffix in _VIDEOS.split()} | {
    ".npz": Kind.OBJECT,
    ".json": Kind.DATA_SET,
    ".yaml": Kind.DATA_SET,
    ".csv": Kind.TABLE,
}
_STILLS = {Kind.PICTURE, Kind.PICTURES}
# For a parameter of one command or of all: what it takes, in words and as kinds.
_TAKES = {
    "inputs": ("coseg {} takes pictures", _STILLS),
    "edit inputs": ("coseg {} takes pictures or a video", {*_STILLS, Kind.VIDEO}),
    "video": ("coseg {} takes a video or a folder of frames", {Kind.VIDEO, Kind.PICTURES}),
    "folder": ("coseg {} takes a folder of pictures", {Kind.PICTURES}),
    "index": ("coseg {} takes an index first", {Kind.INDEX}),
    "queries": ("a query is a picture", _STILLS),
    "export output": ("coseg {} takes the output folder of a run", {Kind.RUN}),
    "a": ("coseg {} takes two pictures", {Kind.PICTURE}),
    "b": ("coseg {} takes two pictures", {Kind.PICTURE}),
    "predicted": ("coseg {} takes a run or its masks first", {*_STILLS, Kind.RUN}),
    "truth": ("the truth is masks or a data set", {*_STILLS, Kind.RUN, Kind.DATA_SET}),
    "examples": ("--examples takes masks or a data set", {*_STILLS, Kind.DATA_SET}),
    "strokes": ("--strokes takes painted pictures", _STILLS),
    "object": (f"--object takes an {layout.OBJECT}", {Kind.OBJECT}),
    "model": ("--model takes a folder with DINOv2's weights", {Kind.PICTURES}),
    "keypoints": ("--keypoints takes a CSV file", {Kind.TABLE}),
    "carry": ("--carry takes a CSV file", {Kind.TABLE}),
}


def check_kinds(command: str, values: Mapping[str, object]) -> None:
    """A stray file among good ones is left to the run, which names it and finishes the rest."""
    for name, value in values.items():
        takes = _TAKES.get(f"{command} {name}") or _TAKES.get(name)
        if not (takes and value and isinstance(value, str | list | tuple)):
            continue
        wanted, accepted = takes
        paths = [value] if isinstance(value, str) else value
        if all((kinds := _kinds(Path(path))) and accepted.isdisjoint(kinds) for path in paths):
            called, advice = _kinds(Path(paths[0]))[0].value
            raise UsageError(
                f"{paths[0]} is {called}, but {wanted.format(command)}. "
                f"Use {advice.format(shlex.quote(paths[0]))}."
            )


def _kinds(path: Path) -> list[Kind]:
    """Empty if it is not clear. The run then says what is wrong, if anything is."""
    with suppress(OSError, ReadError):
        if path.is_dir():
            return _kinds_of_folder(path)
        if path.suffix.lower() in images.SUFFIXES:
            with images.opened(path) as image:
                is_animated = getattr(image, "is_animated", False)
            return [Kind.PICTURE, Kind.VIDEO] if is_animated else [Kind.PICTURE]
        if path.is_file() and (kind := _BY_SUFFIX.get(path.suffix.lower())):
            return [kind]
    return []


def _kinds_of_folder(folder: Path) -> list[Kind]:
    suffixes = {path.suffix.lower() for path in folder.iterdir()}
    signs = {
        Kind.RUN: (folder / LEDGER).is_file() and (folder / layout.MASKS).is_dir(),
        Kind.INDEX: (folder / "index.sqlite").is_file(),
        Kind.VIDEOS: Kind.VIDEO in map(_BY_SUFFIX.get, suffixes),
    }
    kinds = [kind for kind, is_shown in signs.items() if is_shown]
    # Only a folder that may be refused is worth searching to the bottom.
    if find_images(folder) if kinds else suffixes & images.SUFFIXES:
        return [*(kind for kind in kinds if kind is not Kind.VIDEOS), Kind.PICTURES]
    return kinds
