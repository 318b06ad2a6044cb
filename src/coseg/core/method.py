"""The ways to learn an object and apply it, behind the one interface that a run drives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from coseg.core.arrays import Rgb
from coseg.core.files import digest
from coseg.core.guidance import Found, Map, Picture
from coseg.workspace.object_file import StoredObject

Finder = Callable[[Picture], Found]


@dataclass(frozen=True)
class Learned:
    object: StoredObject
    """Its header has `things`: how many objects the group shares, from 0 up."""
    figures: list[Rgb] = field(default_factory=list)
    """For the report."""


class Method(Protocol):
    settings: dict[str, Any]
    """Everything that decides the result, for the report and for resuming."""
    sample_size: int

    def learn(self, pictures: Sequence[Picture], map_: Map) -> Learned: ...

    def finder(self, stored: StoredObject) -> Finder:
        """Raises KeyError or ValueError if the stored object is damaged."""


def pixel_digest(picture: Picture) -> str:
    """Recognises a picture with its guidance, whatever file it came from."""
    layers = (picture.rgb, picture.pose, picture.prior, *vars(picture.guidance).values())
    parts = [
        None if layer is None else digest(np.ascontiguousarray(layer).data) for layer in layers
    ]
    return digest(picture.shape, parts)
