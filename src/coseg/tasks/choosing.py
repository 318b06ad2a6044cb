"""Which method a call to segment means, given its options, its guidance and its output folder."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError
from coseg.core.method import NO_PICK
from coseg.core.segmentation import DEFAULT_LABEL
from coseg.objects.crowd.find import CrowdSettings, is_crowd
from coseg.reading.classes import NamedGuidance, given_instances
from coseg.reading.guidance import guidance_of
from coseg.reading.sources import PathLike
from coseg.tasks.folders import subfolders
from coseg.tasks.model import Model, given_object
from coseg.tasks.run import Run
from coseg.workspace.journal import Journal
from coseg.workspace.object_file import ObjectFile
from coseg.workspace.objects import saved_object

_STORED_AS = {name: name for name in ("auto", "histogram", "each", "folders", "classes")}
_ENOUGH_EXAMPLES = 8
_OPTION = {"histogram": "`method='histogram'`", "each": "`each=True`", "auto": "this object"}


class Plan(NamedTuple):
    method: str
    """Its name in a `Recipe`."""
    given: ObjectFile | None = None
    """The object to apply, if none is to be learned."""
    classes: tuple[str, ...] = ()


def plan(
    run: Run,
    guidance: NamedGuidance,
    method: str | None,
    object: PathLike | Model | None,
    pick: int | None,
    *,
    each: bool = False,
    by_folder: bool = False,
) -> Plan:
    """Also gives the pictures their guidance, in the form that the method takes."""
    check_choice("method", method or "auto", choices.SegmentMethod)
    given = given_object(object, _STORED_AS, method)
    name = given.learned.method if given else method or "auto"
    if each and name != "each" and (given or name != "auto"):
        raise UsageError(
            "`each=True` learns nothing from the group, so it takes no `object=` or `method=`."
        )
    if by_folder and (each or (name != "folders" and (given or name != "auto"))):
        raise UsageError("`by_folder=True` does not go with `each=True`, `object=` or `method=`.")
    name = "each" if each else "folders" if by_folder else name
    if name == "auto" and not given:
        name = run.held_method or ("classes" if _needs_classes(run, guidance, pick) else "auto")
    if name in ("classes", "folders") and pick is not None:
        raise UsageError(NO_PICK)

    if name == "classes":
        chosen = _with_classes(run, guidance, given)
    elif name == "folders":
        if guidance.classes:
            raise UsageError(
                "With `by_folder=True`, subfolders name the classes, so guidance must name none."
            )
        subfolders([] if given else run.pictures)
        chosen = Plan(name, given)
    else:
        run.refuse_classes(_OPTION[name])
        run.suggest_label(guidance.attach_as_one(_OPTION[name], run.progress.warn))
        chosen = Plan(name, given)
    run.note_guidance(guidance.files)
    return chosen


def _needs_classes(run: Run, guidance: NamedGuidance, pick: int | None) -> bool:
    """One name before a few masks or hints only labels the object of the default method."""
    if guidance.data_sets or len(guidance.classes) > 1:
        return True
    return pick is None and _shows_crowd(guidance)


def _shows_crowd(guidance: NamedGuidance) -> bool:
    examples = filter(None, map(given_instances, guidance.of_class(*guidance.classes[:1])))
    return is_crowd(islice(examples, _ENOUGH_EXAMPLES), CrowdSettings())


def _names(file: ObjectFile) -> tuple[str, ...]:
    return file.learned.classes or (DEFAULT_LABEL,)


def _with_classes(run: Run, guidance: NamedGuidance, given: ObjectFile | None) -> Plan:
    held = saved_object(run.workspace) if run.workspace and run.held_method else None
    old, named = _names(held) if held else (), guidance.classes
    is_whole = bool(guidance.data_sets) or len(named) >= max(len(old), 2)
    if held and not given and not is_whole and not (len(old) == 1 and _shows_crowd(guidance)):
        run.progress.say("Using the classes that the output folder already holds")
        given, run.keeps_given = held, True
    if given:
        guidance.check_classes(named := _names(given))
    elif run.held_method and not (named or _shows_crowd(guidance)):
        raise UsageError(
            "The output folder holds classes, but its object.npz is missing or was changed. Give "
            "their guidance again, or pass `overwrite=True`."
        )
    classes: Sequence[str] = named or (DEFAULT_LABEL,)
    if run.workspace and not (given or run.workspace.replaces):
        classes = tuple(dict.fromkeys([*classes, *Journal(run.workspace.root).classes]))
    guidance.attach_classes(run.pictures, classes, run.progress.warn)
    labellings = (guidance_of(source).labelling for source in run.pictures)
    if not (given or any(each and each.labels for each in labellings)):
        raise UsageError("The guidance marks no object in these pictures.")
    return Plan("classes", given, tuple(classes))
