"""Objects that a caller brings along: opening them, and choosing one of their things."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from coseg.core.errors import UsageError
from coseg.reading.sources import PathLike
from coseg.workspace.object_file import StoredObject, read_object


def saved_object(
    given: PathLike | StoredObject | None, stored_as: Mapping[str, str], method: str | None
) -> StoredObject | None:
    """`stored_as` gives the name in an object's header for each method of the command."""
    if given is None:
        return None
    stored = given if isinstance(given, StoredObject) else read_object(Path(given))
    methods = [
        name for name, stored_name in stored_as.items() if stored_name == stored.header["method"]
    ]
    if not methods:
        raise UsageError("An object works with the command that learned it: segment or align.")
    if method not in (None, *methods):
        raise UsageError(f"The object was learned by --method {methods[0]}, not {method}.")
    return stored


def picked(stored: StoredObject, pick: int | None) -> StoredObject:
    """The object with one of its things chosen, counting from 1."""
    pick = stored.header.get("pick", 1) if pick is None else pick
    count = stored.header["things"]
    if not 1 <= pick <= max(count, 1):
        held = {0: "no object", 1: "one object"}.get(count, f"{count} objects")
        raise UsageError(f"Cannot pick number {pick}: these pictures have {held} in common.")
    return replace(stored, header={**stored.header, "pick": pick})


@contextmanager
def using_object() -> Iterator[None]:
    """Whatever is wrong with a saved object becomes a clear error."""
    try:
        yield
    except UsageError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UsageError(f"The saved object is damaged ({error!r}). Learn it again.") from error
