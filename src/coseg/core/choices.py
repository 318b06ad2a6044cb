"""The values that options take, shared by the functions and the command."""

from typing import Any, Literal, get_args

from coseg.core.errors import UsageError

SegmentMethod = Literal["auto", "histogram"]
AlignMethod = Literal["auto", "entropy"]
Instances = Literal["best", "each"]
Features = Literal["deep", "colour", "chromaticity", "texton"]
Quality = Literal["fast", "balanced", "best"]
Solver = Literal["auto", "trgc", "ssp"]
Ordering = Literal["distance", "random"]
Divergence = Literal["l1", "js"]
Part = Literal["subject", "background"]


class Repeated(list[str]):
    """The values of an option that was given several times, as opposed to one for each image."""


def check_choice(option: str, value: object, choices: Any) -> None:
    """Refuse a value that is not in a `Literal` type."""
    if value not in get_args(choices):
        allowed = ", ".join(map(str, get_args(choices)))
        raise UsageError(f"`{option}=` must be one of {allowed}; got {value!r}.")
