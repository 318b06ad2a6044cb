"""One change that the editor makes to a picture's instances."""

from dataclasses import dataclass
from typing import Literal

from coseg.core.resize import Box

Tool = Literal["click", "stroke", "box", "split", "merge", "relabel", "rename"]


@dataclass(frozen=True)
class Edit:
    """It holds the region that a gesture was taken to mean, so that replaying needs no network."""

    tool: Tool
    mark: str = ""
    """Names it, so that it can be erased or replaced."""
    label: str | None = None
    """The class that it gives. None is the background."""
    into: int = 1
    """The instance that gets its region. For a split, the first of the new ones."""
    instances: tuple[int, ...] = ()
    """Those to split, merge or relabel."""
    was: str | None = None
    """The class to rename."""
    points: tuple[tuple[float, float], ...] = ()
    """(x, y) in full-size pixels, from the picture's top left corner."""
    radius: float = 0
    box: Box | None = None
    is_exclusive: bool = False
    """For a box: whether what was found outside all boxes is to go."""
    region: str | None = None
    """A PNG in base 64, at working size."""
    window: Box | None = None
    """The part of the picture that the region covers."""
