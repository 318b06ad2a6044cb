"""Which method a call to segment means, given its options, its guidance and its output folder."""

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.method import NO_PICK
from coseg.reading.sources import PathLike
from coseg.tasks.folders import subfolders
from coseg.tasks.model import Model, given_object
from coseg.tasks.run import Run
from coseg.workspace.object_file import ObjectFile

_STORED_AS = {name: name for name in ("auto", "histogram", "each", "folders", "classes")}


def choose_method(
    run: Run,
    method: str | None,
    object: PathLike | Model | None,
    pick: int | None,
    *,
    each: bool = False,
    by_folder: bool = False,
) -> tuple[str, ObjectFile | None]:
    """The method's name in a `Recipe`, and the object to apply if none is to be learned."""
    check_choice("method", method or "auto", choices.SegmentMethod)
    given = given_object(object, _STORED_AS, method)
    name = given.learned.method if given else method or "auto"
    for is_asked, own in ((each, "each"), (by_folder, "folders")):
        if is_asked and name != own and (given or name != "auto"):
            raise UsageError(
                "`by_folder=True` does not go with `each=True`, `object=` or `method=`."
                if by_folder
                else "`each=True` learns nothing from the group, so it takes no `object=` or "
                "`method=`."
            )
        name = own if is_asked else name
    if name == "auto" and not given:
        name = run.held_method or name
    if name not in ("classes", "folders"):
        run.refuse_classes("this run")
    elif pick is not None:
        raise UsageError(NO_PICK)
    if name == "folders" and not given:
        subfolders(run.pictures)
    return name, given
