"""The work on one image, which is the same on this machine and on a cluster's worker."""

from dataclasses import dataclass
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.guidance import Found, Picture
from coseg.core.method import Finder, Method
from coseg.reading.guidance import Guided
from coseg.reading.masks import encode_mask
from coseg.reports import page
from coseg.workspace.object_file import StoredObject


@dataclass(frozen=True)
class Cut:
    """What was found in one image, packed small."""

    png: bytes
    preview: bytes | None
    facts: dict[str, Any]

    @classmethod
    def of(cls, picture: Picture, found: Found, *, preview: bool) -> "Cut":
        facts = {"present": bool(found.mask.any()), "score": round(float(found.score), 4)}
        jpeg = page.preview(picture.rgb, found.mask) if preview else None
        return cls(encode_mask(found.mask), jpeg, facts | found.facts)


@dataclass
class Cutter:
    method: Method
    stored: StoredObject
    preview: bool
    finder: Finder | None = None
    """It does not pickle, so a worker makes its own."""

    def __call__(self, item: Guided) -> Cut | ReadError:
        try:
            picture = item.read()
        except ReadError as error:
            return error.with_traceback(None)
        finder = self.finder or self.method.finder(self.stored)
        return Cut.of(picture, finder(picture), preview=self.preview)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cutter, (self.method, self.stored, self.preview)
