"""What an output folder remembers between runs: its command, its inputs and the user's choices."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from coseg.core.errors import UsageError
from coseg.core.files import encode_json, write_atomically
from coseg.core.segmentation import DEFAULT_LABEL
from coseg.reading.written import STATE
from coseg.workspace import layout
from coseg.workspace.ledger import Ledger

Command = Literal["segment", "align", "track", "summarize"]
VERSION = 2
_FILE = f"{STATE}/origin.json"


@dataclass
class State:
    command: Command | None = None
    inputs: list[str] = field(default_factory=list)
    """Where the pictures or the video are: an absolute and a relative path."""
    label: str = DEFAULT_LABEL
    classes: list[str] = field(default_factory=list)
    """Their names, in the order of their numbers. With none, all instances have the `label`."""
    exports: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The options of each format."""
    settings: dict[str, Any] = field(default_factory=dict)
    objects: list[int] = field(default_factory=list)
    rivals: list[int] = field(default_factory=list)
    """Those of the objects that may well be meant in place of the chosen one."""
    failed: dict[str, str] = field(default_factory=dict)
    """The inputs that have no mask, and why."""
    finished: bool = False
    version: int = VERSION

    @property
    def is_demo(self) -> bool:
        return bool(self.inputs) and Path(self.inputs[0]).parts[-2:] == ("coseg", "sample")

    @property
    def names(self) -> list[str]:
        return self.classes or [self.label]

    @property
    def holds_classes(self) -> bool:
        """Whether a method that knows only one mask for each picture would lose something."""
        return self.settings.get("method") in ("classes", "folders")

    def save(self, root: Path) -> None:
        self.version = VERSION
        write_atomically(root / _FILE, encode_json(asdict(self)))


def read_state(ledger: Ledger) -> State:
    path = ledger.root / _FILE
    try:
        stored = json.loads(path.read_bytes()) if path.is_file() else {"version": 1}
        if stored["version"] > VERSION:
            raise UsageError(f"{ledger.root} was written by a newer coseg. Upgrade to use it.")
        return State(**stored) if stored["version"] == VERSION else _from_version_1(stored, ledger)
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error!r}). Delete it, and run again.") from error


def stored_report(ledger: Ledger) -> dict[str, Any]:
    """`report.json`, if it is as coseg wrote it."""
    is_there = ledger.own(layout.REPORT)
    return json.loads((ledger.root / layout.REPORT).read_bytes()) if is_there else {}


def _from_version_1(stored: dict[str, Any], ledger: Ledger) -> State:
    """Version 1 held only the inputs. The rest is in the report and the ledger."""
    state, report = State(inputs=stored.get("inputs", []), version=1), stored_report(ledger)
    for name in ledger.names(layout.EXPORTS):
        if options := ledger.latest(name).get("options"):
            state.exports[name.split("/")[1]] = options
    labels = (options["label"] for options in state.exports.values())
    state.label = next((label for label in labels if label != DEFAULT_LABEL), DEFAULT_LABEL)
    if ledger.latest(layout.REPORT):
        signs: dict[str, Command] = {
            layout.OVERLAY: "track",
            layout.SUMMARY: "summarize",
            layout.TRANSFORMS: "align",
        }
        state.command = next((signs[name] for name in signs if ledger.latest(name)), "segment")
    if report:
        state.settings, state.finished = report["settings"], True
        state.objects = list(range(1, report["objects"] + 1))
        state.failed = {each["image"]: each["error"] for each in report["failed"]}
    return state
