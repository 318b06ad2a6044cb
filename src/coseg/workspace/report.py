"""`report.json`: what a run found in each image."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coseg.core.errors import UsageError

NAME = "report.json"
VERSION = 1


@dataclass(frozen=True)
class Report:
    images: list[dict[str, Any]]
    """Each has `image`, `mask`, `present` and `score`."""
    failed: list[dict[str, str]]
    """Each has `image` and `error`."""
    settings: dict[str, Any]
    objects: int
    """How many things the group has in common: none, one, or one with runners-up."""
    exports: dict[str, Any] = field(default_factory=dict)
    """The options that each export was written with."""

    def encode(self) -> bytes:
        return encode_json({"version": VERSION, **vars(self), "shared": self.objects > 0})


def encode_json(value: Any) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()


def read_report(folder: Path) -> Report:
    try:
        content = json.loads((folder / NAME).read_bytes())
        if content["version"] > VERSION:
            raise UsageError(f"{folder / NAME} was written by a newer coseg. Upgrade to use it.")
        return Report(*(content[name] for name in Report.__annotations__))
    except UsageError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{folder} holds no finished run: its {NAME} is missing or damaged. "
            "Run coseg segment first."
        ) from error
