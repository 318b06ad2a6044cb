"""What the user did to a folder: `marks/journal.jsonl`, one action to a line, never rewritten."""

import base64
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coseg.core.errors import UsageError
from coseg.core.files import digest, file_digest, write_atomically
from coseg.core.segmentation import Instance, Segmentation

if TYPE_CHECKING:
    from coseg.workspace.actions import Action, Pick

VERSION = 3
FOLDER = "marks"
_START = b'{"version": '
_SHOWN_VERSION = 1


@dataclass
class Step:
    """The actions that are undone together."""

    id: str
    taken: int
    """The revision at which it was first taken."""
    tab: str
    """The page that last did, undid or redid it."""
    revision: int
    """When that was."""
    actions: list[Action]


class Journal:
    def __init__(self, output: Path) -> None:
        self.path = output / FOLDER / "journal.jsonl"
        self.steps: dict[str, Step] = {}
        self.undone: dict[str, Step] = {}
        """Both are by id, in their order."""
        self.ids: set[str] = set()
        """Of all steps ever taken, undoing and redoing included."""
        self.revision = 0
        """The number of lines so far."""
        self._stamp: dict[str, str] = {}
        self.skipped: list[int] = []
        """The numbers of lines that were cut short, though later ones follow."""
        content = self.path.read_bytes() if self.path.is_file() else b""
        lines = content.rstrip().split(b"\n")
        # A crash can tear the last line. That action was never confirmed, so it is dropped.
        self._end = None
        if _is_cut_short(lines[-1]):
            self._end = max(len(content.rstrip()) - len(lines.pop()) - 1, 0)
        for number, (line, following) in enumerate(zip(lines, [*lines[1:], _START + b"1"]), 1):
            # Version 1 left torn lines in place, and they cannot be told from damage.
            if _is_cut_short(line) and following.startswith(_START + b"1"):
                self.skipped.append(number)
            elif line.strip():
                self._replay(line, number)

    @property
    def done(self) -> list[Action]:
        return [action for step in list(self.steps.values()) for action in step.actions]

    @contextmanager
    def step(self, id_: str, tab: str) -> Iterator[None]:
        """All that is recorded meanwhile is one step, taken by this page."""
        self._stamp = {"step": id_, "tab": tab}
        try:
            yield
        finally:
            self._stamp = {}

    def record(self, **fields: Any) -> None:
        """Validate and apply an action. It is on the disk when this returns."""
        self.record_all([fields])

    def record_all(self, entries: Sequence[Mapping[str, Any]]) -> None:
        from coseg.workspace.actions import parse_action

        actions, head = list(map(parse_action, entries)), {"version": VERSION, **self._stamp}
        lines = "".join(
            "\n" + json.dumps({**head, "kind": each.kind, **each.model_dump(exclude_defaults=True)})
            for each in actions
        )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            # If this write fails halfway, the next one starts from here again.
            self._end = file.tell() if self._end is None else file.truncate(self._end)
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())
        self._end = None
        for action in actions:
            self._apply(action, self._stamp)

    def keep_mask(self, content: bytes) -> str:
        path = self._mask_path(sha256 := digest(content))
        write_atomically(path, content)
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return sha256

    def keep_shown(self, found: Segmentation) -> str:
        """Keep the instances that the editor showed, as a mask is kept."""
        instances = [
            {**asdict(each), "packed": base64.b64encode(each.packed).decode()}
            for each in found.instances
        ]
        shown = {"shape": found.shape, "score": found.score, "instances": instances}
        return self.keep_mask(json.dumps({"version": _SHOWN_VERSION, **shown}).encode())

    def mask_path(self, sha256: str) -> Path:
        """The file of a kept mask, checked against its name."""
        path = self._mask_path(sha256)
        if not path.is_file() or file_digest(path) != sha256:
            raise UsageError(
                f"{path} is missing or damaged. Restore it, or delete the lines of {self.path} "
                "that name it."
            )
        return path

    @property
    def pick(self) -> Pick | None:
        for action in reversed(self.done):
            if action.kind in ("pick", "unpick"):
                return action if action.kind == "pick" else None
        return None

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that were last listed in the editor."""
        return next((each.names for each in reversed(self.done) if each.kind == "classes"), ())

    def _mask_path(self, sha256: str) -> Path:
        # Not .png, or an output folder inside the input would offer it as a picture.
        return self.path.parent / f"{sha256}.mask"

    def _replay(self, line: bytes, number: int) -> None:
        from coseg.workspace.actions import parse_action

        place = f"{self.path}, line {number},"
        try:
            fields = json.loads(line)
            action = parse_action(fields) if fields["version"] in range(1, VERSION + 1) else None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise UsageError(f"{place} is damaged. Mend or delete that line. {error}") from error
        if action is None:
            raise UsageError(f"{place} was saved by a newer coseg. Upgrade to use it.")
        self._apply(action, fields)

    def _apply(self, action: Action, stamp: Mapping[str, Any]) -> None:
        now = self.revision + 1
        id_, tab = str(stamp.get("step", now)), str(stamp.get("tab", ""))
        self.ids.add(id_)
        if action.kind == "undo" or action.kind == "redo":
            old, new = (self.steps, self.undone)[:: 1 if action.kind == "undo" else -1]
            if step := old.pop(action.of or next(reversed(old), ""), None):
                step.tab, step.revision, new[step.id] = tab, now, step
        else:
            self.steps.setdefault(id_, Step(id_, now, tab, now, [])).actions.append(action)
            # What another page has undone is still there for that page to redo.
            self.undone = {k: step for k, step in self.undone.items() if step.tab != tab}
        self.revision = now  # Last, since other threads take it as the sign of a new state.


@lru_cache(256)
def read_shown(path: Path) -> Segmentation:
    """What `keep_shown` wrote. Its name is its digest, so it never changes."""
    shown = json.loads(path.read_bytes())
    shape = tuple(shown["shape"])
    instances = (
        each
        | {"box": tuple(each["box"]), "shape": shape, "packed": base64.b64decode(each["packed"])}
        for each in shown["instances"]
    )
    return Segmentation(shape, tuple(Instance(**each) for each in instances), shown["score"])


def _is_cut_short(line: bytes) -> bool:
    """Whether a line starts as an action does, and lacks its end. A crash may leave zeros."""
    text = line.rstrip(b"\0\r")
    return bool(line.strip()) and _START.startswith(text[: len(_START)]) and b"}" not in text[-1:]
