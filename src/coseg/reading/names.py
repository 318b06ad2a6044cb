"""Finding the image that a user means by a name."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np

from coseg.core.errors import UsageError
from coseg.reading.images import SUFFIXES
from coseg.reading.sources import Source, folded

_RENAMINGS = (
    re.compile(r"^$"),  # Only the extension has changed.
    re.compile(r"[-_. ](mask|masks|label|labels)$", re.IGNORECASE),
    re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$", re.IGNORECASE),  # Roboflow
    re.compile(r"^[0-9a-f]{8}(-|__)"),  # Label Studio
)


class Names:
    """Finds an image by its path, with or without folders and extension, or by its index."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._exact: dict[str, set[int]] = {}
        self._loose: dict[str, set[int]] = {}
        for index, source in enumerate(sources):
            for name in (source.name, source.stem):
                self._exact.setdefault(folded(name), set()).add(index)
                self._loose.setdefault(folded(PurePosixPath(name).name), set()).add(index)
            if source.stem.isdecimal():  # Frame numbers need no padding.
                self._loose.setdefault(source.stem.lstrip("0") or "0", set()).add(index)
            if isinstance(source.content, Path):
                self._loose.setdefault(folded(source.content.as_posix()), set()).add(index)

    def index(self, key: object, what: str) -> int:
        if (index := self.find(key, what)) is None:
            raise UsageError(
                f"{what} matches no image. Name it like its image, such as {self.sources[0].stem}."
            )
        return index

    def guess(self, name: str, what: str) -> int | None:
        """Also sees through the ways in which labelling tools rename files."""
        if (index := self.find(name, what)) is not None:
            return index
        path = PurePosixPath(unquote(name))
        stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
        for pattern in _RENAMINGS:
            stem = pattern.sub("", stem)
            plain = (path.parent / stem).as_posix()
            if stem and (index := self.find(plain, what)) is not None:
                return index
        slugs = self._slugs.get(_slug(stem), ()) if "/" not in name else ()
        return next(iter(slugs)) if len(slugs) == 1 and stem != path.stem else None

    @cached_property
    def _slugs(self) -> dict[str, set[int]]:
        slugs: dict[str, set[int]] = {}
        for index, source in enumerate(self.sources):
            slugs.setdefault(_slug(PurePosixPath(source.stem).name), set()).add(index)
        return slugs

    def find(self, key: object, what: str) -> int | None:
        if isinstance(key, int | np.integer) and 0 <= key < len(self.sources):
            return int(key)
        name = folded(PurePosixPath(str(key).replace("\\", "/")).as_posix())
        absolute = folded(Path(str(key)).absolute().as_posix())
        matches = self._exact.get(name) or self._loose.get(name) or self._loose.get(absolute)
        if not matches and name.isdecimal():
            matches = self._loose.get(name.lstrip("0") or "0")
        if not matches:  # Images in memory have no names, so theirs are their numbers.
            number = int(name) if name.isdecimal() and len(name) < 10 else len(self.sources)
            is_unnamed = number < len(self.sources) and not self.sources[number].path
            return number if is_unnamed else None
        if len(matches) > 1:
            both = " and ".join(self.sources[index].name for index in sorted(matches)[:2])
            raise UsageError(f"{what} matches both {both}. Give its subfolder too.")
        return next(iter(matches))


def _slug(name: str) -> str:
    """Uploads lose their spaces and punctuation."""
    return re.sub(r"[\W_]+", "", folded(name))
