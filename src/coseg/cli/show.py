"""What the commands print."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from coseg.core.errors import as_flags
from coseg.core.progress import printable

if TYPE_CHECKING:
    from coseg.tasks.evaluate import Evaluation
    from coseg.tasks.result import Result
    from coseg.tasks.search import Answer

_LISTED = 12


def say(message: str, *, error: bool = False) -> None:
    typer.echo(printable(message), err=error)


def complain(message: str) -> None:
    say(f"error: {as_flags(message)}", error=True)


def some_of(items: Sequence[str]) -> str:
    more = f", and {len(items) - _LISTED} more" if items[_LISTED:] else ""
    return ", ".join(items[:_LISTED]) + more


def end_with(failures: Mapping[str, str]) -> None:
    for message in failures.values():
        complain(message)
    if failures:
        raise typer.Exit(1)


def summarise(result: Result, output: Path, things: str = "pictures", found: str = "Found") -> None:
    from coseg.reports.page import NOTHING_SHARED

    if not (result.objects or any(result.present)):
        say(as_flags(NOTHING_SHARED))
    elif rivals := result.object.file.learned.rivals:
        command = shlex.join(["coseg", *sys.argv[1:], "--pick", str(rivals[0])])
        say(f"These {things} have another thing in common too. If you meant that one: {command}")
    if result.object.file.learned.classes:
        counts = [f"{count} {name}" for name, count in result.counts.items() if count]
        say(f"Instances: {some_of(counts) or 'none'}.")
    say(
        f"{found} in {sum(result.present)} of {len(result.names)} {things}. "
        f"Open {output / 'index.html'}"
    )
    end_with(result.failures)


def list_hits(answers: Sequence[Answer], as_json: bool) -> None:
    if as_json:
        listed = [
            {"query": a.query, "results": [{"image": h.image, "score": h.score} for h in a.hits]}
            for a in answers
        ]
        say(json.dumps(listed, indent=1))
        return
    for answer in answers:
        say(answer.query)
        for rank, hit in enumerate(answer.hits, 1):
            say(f"{rank:4}  {hit.score:6.3f}  {hit.image}")


def tabulate(evaluation: Evaluation, each: bool) -> None:
    say(f"{'J':>6} {'accuracy':>9} {'boundary F':>11}")
    for image in evaluation.images if each else ():
        say(f"{image.j:6.1f} {image.accuracy:9.1f} {image.boundary_f:11.1f}  {image.image}")
    count = sum(image.present for image in evaluation.images)
    if count:
        means = f"{evaluation.j:6.1f} {evaluation.accuracy:9.1f} {evaluation.boundary_f:11.1f}"
        say(f"{means}  mean of {count}")
    if evaluation.absent_recall is not None:
        absent = len(evaluation.images) - count
        say(f"Absent recall {evaluation.absent_recall:.1f}, over {absent} without the object")
    if evaluation.classes:
        say(f"\n{'J':>6} {'AP':>6} {'AP50':>6} {'F1':>6} {'found':>7} {'true':>7}")
    for c in evaluation.classes:
        say(f"{c.j:6.1f} {c.ap:6.1f} {c.ap50:6.1f} {c.f1:6.1f} {c.found:7} {c.wanted:7}  {c.name}")
    if evaluation.classes[1:]:
        say(f"{'':6} {evaluation.ap:6.1f}  mean of {len(evaluation.classes)} classes")
