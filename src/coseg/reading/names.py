"""Finding the image that a user means by a name."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from coseg.core.errors import UsageError
from coseg.reading.sources import Source, folded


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
        if isinstance(key, int | np.integer) and 0 <= key < len(self.sources):
            return int(key)
        name = folded(PurePosixPath(str(key).replace("\\", "/")).as_posix())
        absolute = folded(Path(str(key)).absolute().as_posix())
        matches = self._exact.get(name) or self._loose.get(name) or self._loose.get(absolute)
        if not matches and name.isdecimal():
            matches = self._loose.get(name.lstrip("0") or "0")
        if not matches:
            raise UsageError(
                f"{what} matches no image. Name it like its image, such as {self.sources[0].stem}."
            )
        if len(matches) > 1:
            both = " and ".join(self.sources[index].name for index in sorted(matches)[:2])
            raise UsageError(f"{what} matches both {both}. Give its subfolder too.")
        return next(iter(matches))
