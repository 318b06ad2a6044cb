"""`report.json`: what a run found in each image."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NotRequired, TypedDict

from coseg.core.files import encode_json

VERSION = 1

InstanceEntry = TypedDict(
    "InstanceEntry",
    {
        "id": int,
        "class": str,
        "box": list[int],
        "area": int,
        "confidence": float,
        "transform": NotRequired[list[list[float]]],
    },
)


class ImageEntry(TypedDict):
    image: str
    mask: str
    present: bool
    score: float
    instances: list[InstanceEntry]
    given: NotRequired[list[int]]
    aligned: NotRequired[bool]
    transform: NotRequired[list[list[float]]]
    time: NotRequired[float]
    frame: NotRequired[int]
    shot: NotRequired[int]


@dataclass(frozen=True)
class Report:
    images: Sequence[ImageEntry]
    failed: Mapping[str, str]
    """The inputs that have no mask, and why."""
    settings: Mapping[str, Any]
    object_ids: Sequence[int]
    exports: Mapping[str, Mapping[str, Any]]
    """The options that each export was written with."""
    classes: Sequence[str]

    @property
    def tally(self) -> dict[str, tuple[int, int]]:
        """For each class, the number of its instances and of the pictures that hold any."""
        labels = [[each["class"] for each in image["instances"]] for image in self.images]
        instances, pictures = Counter(chain(*labels)), Counter(chain(*map(set, labels)))
        return {name: (instances[name], pictures[name]) for name in self.classes}

    def encode(self) -> bytes:
        return encode_json(
            {
                "version": VERSION,
                "images": self.images,
                "failed": [{"image": name, "error": why} for name, why in self.failed.items()],
                "settings": self.settings,
                "objects": len(self.object_ids),
                "object_ids": self.object_ids,
                "classes": self.classes,
                "exports": self.exports,
                "shared": bool(self.object_ids),
            }
        )
