"""What the user did to a folder: `marks/journal.jsonl`, one action to a line, never rewritten."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coseg.core.errors import UsageError
from coseg.core.files import digest, file_digest, write_atomically

if TYPE_CHECKING:
    from coseg.workspace.actions import Action, Pick

VERSION = 2
FOLDER = "marks"
_START = b'{"version": '


class Journal:
    def __init__(self, output: Path) -> None:
        self.path = output / FOLDER / "journal.jsonl"
        self.done: list[Action] = []
        self.undone: list[Action] = []
        self.revision = 0
        """The number of actions ever taken, undoing and redoing included."""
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

    def record(self, **fields: Any) -> None:
        """Validate and apply an action. It is on the disk when this returns."""
        from coseg.workspace.actions import parse_action

        action = parse_action(fields)
        line = "\n" + json.dumps({"version": VERSION, "kind": action.kind, **action.model_dump()})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            # If this write fails halfway, the next one starts from here again.
            self._end = file.tell() if self._end is None else file.truncate(self._end)
            file.write(line.encode())
            file.flush()
            os.fsync(file.fileno())
        self._end = None
        self._apply(action)

    def keep_mask(self, content: bytes) -> str:
        path = self._mask_path(sha256 := digest(content))
        write_atomically(path, content)
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return sha256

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
    def pick(self) -> "Pick | None":
        for action in reversed(self.done):
            if action.kind in ("pick", "unpick"):
                return action if action.kind == "pick" else None
        return None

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
        self._apply(action)

    def _apply(self, action: "Action") -> None:
        self.revision += 1
        if action.kind == "undo":
            self.undone += [self.done.pop()] if self.done else []
        elif action.kind == "redo":
            self.done += [self.undone.pop()] if self.undone else []
        else:
            self.done.append(action)
            self.undone = []


def _is_cut_short(line: bytes) -> bool:
    """Whether a line starts as an action does, and lacks its end. A crash may leave zeros."""
    text = line.rstrip(b"\0\r")
    return bool(line.strip()) and _START.startswith(text[: len(_START)]) and b"}" not in text[-1:]
