"""Points that are marked in some pictures, carried over to every aligned instance."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coseg.alignment.carry import Spots
from coseg.alignment.glimpse import Eye, Subject
from coseg.core.arrays import Array, Rgb, unit
from coseg.core.errors import ReadError, UsageError
from coseg.core.poses import is_mirrored
from coseg.core.segmentation import Segmentation, union_of
from coseg.core.workers import Map
from coseg.exports.table import as_text
from coseg.reading.keypoints import read_named_points
from coseg.reading.names import Names
from coseg.reading.sources import PathLike, Source
from coseg.reports.crops import pose_of
from coseg.tasks.run import Run
from coseg.workspace import layout

MarkedPoints = PathLike | Mapping[Any, Mapping[str, Sequence[float]] | Sequence[Sequence[float]]]
"""A CSV file, or for an image's name or index: {name: (x, y)}, or a list of (x, y)."""
_MOST_POINTS = 1000


class Mark(NamedTuple):
    image: str
    name: str
    x: float
    y: float


class CarriedPoint(NamedTuple):
    image: str
    instance: int
    name: str
    x: float
    y: float
    mirrored: bool
    """Whether the instance is mirrored in the common window, which swaps its left and right."""
    given: bool
    """Whether the user marked it. All others are model-labelled."""


def read_marks(given: MarkedPoints, sources: Sequence[Source]) -> list[Mark]:
    """Checks them against the pictures. Points without names are numbered within each picture."""
    marks: dict[tuple[str, str], Mark] = {}
    names, counts = Names(sources), dict.fromkeys(sources, 0)
    for image, name, x, y, place in _entries(given):
        source = sources[names.index(image, f"{place}: {image}")]
        counts[source] += 1
        mark = Mark(source.name, name or str(counts[source]), x, y)
        try:
            height, width = source.shape
        except ReadError as error:
            raise UsageError(f"{place} cannot be used. {error}") from error
        if not (-0.5 <= x <= width and -0.5 <= y <= height):
            raise UsageError(
                f"{place}: ({x:g}, {y:g}) is off {source.name}, which is {width}x{height}."
            )
        if mark[:2] in marks:
            raise UsageError(f"{place} is a second {mark.name!r} for {source.name}. Keep one.")
        if len(marks) == _MOST_POINTS:
            raise UsageError(f"At most {_MOST_POINTS} points can be carried over.")
        marks[mark[:2]] = mark
    if not marks:
        raise UsageError("`carry=` holds no points.")
    return list(marks.values())


def _entries(given: Any) -> Iterator[tuple[object, str, float, float, str]]:
    if isinstance(given, str | os.PathLike):
        yield from read_named_points(Path(given))
        return
    try:
        for image, points in given.items():
            named = points.items() if isinstance(points, Mapping) else (("", p) for p in points)
            for name, (x, y) in named:
                yield image, str(name), float(x), float(y), f"A point to carry from {image}"
    except (AttributeError, TypeError, ValueError) as error:
        raise UsageError(
            "Give `carry=` a CSV file, or a mapping such as {'a.jpg': {'nose': (120, 45)}}."
        ) from error


def carry_in_run(
    run: Run, marks: Sequence[Mark] | None, eye: Eye | None, map_: Map
) -> list[CarriedPoint]:
    """Also writes the table. Its marks hold for later runs, while their pictures stay the same."""
    answers = ((source, run.answers[source]) for source in run.sources)
    found = {source: each for source, each in answers if isinstance(each, Segmentation)}
    if not (workspace := run.workspace):
        return carry_over(marks, found, eye, map_) if marks else []
    ledger, entries = workspace.ledger, workspace.masks.current()
    digests = {name: entry["image_sha256"] for name, entry in entries.items()}
    if marks is None and ledger.has(layout.CARRIED):
        held = ledger.latest(layout.CARRIED).get("marks", ())
        marks = [Mark(*mark) for sha256, *mark in held if digests.get(mark[0]) == sha256]
        if len(marks) < len(held):
            run.progress.warn(
                f"A picture whose points are in {layout.CARRIED} has changed or gone, so they are "
                "no longer carried over."
            )
    found |= {
        s: workspace.masks.read(entries[s.name])
        for s in workspace.others
        if marks and s.name in entries
    }
    ledger.discard(layout.CARRIED)
    if not marks:
        return []
    points = carry_over(marks, found, eye, map_)
    held = [[digests.get(mark.image), *mark] for mark in marks]
    ledger.write(layout.CARRIED, _encode(sorted(points, key=lambda point: point.image)), marks=held)
    return points


def carry_over(
    marks: Sequence[Mark], found: Mapping[Source, Segmentation], eye: Eye | None, map_: Map
) -> list[CarriedPoint]:
    """A name that is marked in several pictures is sought by their mean. `eye` refines places."""
    poses = {source.name: _poses(each) for source, each in found.items()}
    sources = {source.name: source for source in found}
    owned: dict[tuple[str, int], list[Mark]] = {}
    for mark in marks:
        if not poses.get(mark.image):
            raise UsageError(
                f"{mark.image} did not align, so its points cannot be carried over. "
                "Mark them in a picture that did."
            )
        owned.setdefault((mark.image, _owner(mark, poses[mark.image])), []).append(mark)

    def learn(key: tuple[str, int]) -> Spots:
        points = np.array([(mark.x, mark.y) for mark in owned[key]])
        source = sources[key[0]]
        subject = _subject(source.read_pixels().rgb, found[source], key[1])
        return Spots.marked(eye, subject, poses[key[0]][key[1]], points)

    names = list(dict.fromkeys(mark.name for mark in marks))
    listed = [mark.name for own in owned.values() for mark in own]
    spots = _mean_by_name(list(map_(learn, owned)), np.equal.outer(names, listed))

    def carry(source: Source) -> list[CarriedPoint]:
        rows = []
        with suppress(ReadError):  # It is not part of this run, and has gone.
            rgb = source.read_pixels().rgb
            for number, pose in poses[source.name].items():
                given = {m.name: (m.x, m.y) for m in owned.get((source.name, number), ())}
                points = spots.carried(eye, _subject(rgb, found[source], number), pose)
                for name, point in zip(names, points.round(2).tolist()):
                    (x, y), mirrored = given.get(name, point), is_mirrored(pose)
                    rows.append(
                        CarriedPoint(source.name, number, name, x, y, mirrored, name in given)
                    )
        return rows

    return [row for rows in map_(carry, [s for s in found if poses[s.name]]) for row in rows]


def _poses(found: Segmentation) -> dict[int, Array]:
    """By instance. A retouched mask keeps only its picture's transform."""
    own = {each.id: each.transform for each in found.instances if each.transform is not None}
    if not own and found.transform is not None:
        own = {1: found.transform}
    return {number: pose_of(transform) for number, transform in own.items()}


def _subject(rgb: Rgb, found: Segmentation, number: int) -> Subject:
    return Subject(rgb, union_of((i for i in found.instances if i.id == number), found.shape))


def _owner(mark: Mark, poses: Mapping[int, Array]) -> int:
    """The instance in whose window the point is nearest to the centre."""
    return min(poses, key=lambda n: np.hypot(*np.linalg.solve(poses[n], [mark.x, mark.y, 1])[:2]))


def _mean_by_name(parts: Sequence[Spots], members: Array) -> Spots:
    shares = members / members.sum(1, keepdims=True)
    places, features, depths = (shares @ np.concatenate(each) for each in zip(*map(astuple, parts)))
    return Spots(places, unit(features), depths)


def _encode(points: Sequence[CarriedPoint]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["image", "instance", "point", "x", "y", "mirrored", "source"])
    for image, instance, name, x, y, mirrored, given in points:
        label = name if re.fullmatch(r"0|[1-9][0-9]{0,8}", name) else as_text(name)
        origin = "given" if given else "coseg"
        table.writerow([as_text(image), instance, label, x, y, int(mirrored), origin])
    return text.getvalue().encode("utf-8-sig", errors="replace")
