"""A run's object: brought by the caller, kept from the last run, or learned."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.files import code_digest, digest
from coseg.core.method import Earlier, Landmark, Learned, Method, Rest
from coseg.core.picture import Picture
from coseg.core.workers import Map
from coseg.objects.classes.method import ClassMethod
from coseg.objects.folders import FolderMethod
from coseg.reading.guidance import guidance_of
from coseg.reading.sources import Source
from coseg.tasks.folders import learn_folders
from coseg.tasks.recipe import Recipe
from coseg.tasks.run import Adopted, Run
from coseg.tasks.sample import in_content_order
from coseg.workspace.journal import Journal
from coseg.workspace.object_file import ObjectFile
from coseg.workspace.objects import earlier_learning, landmark, saved_object

_ENOUGH_FINISHED = 8


def obtain_object(
    run: Run,
    method: Method[Any],
    map_: Map,
    given: ObjectFile | None = None,
    pick: int | None = None,
) -> Adopted:
    """A run on part of a folder's pictures keeps the folder's object, unless it brings guidance."""
    workspace = run.workspace
    if not method.sample_size:
        return applied(ObjectFile(method.learn([], map_, Earlier())), method, pick)
    if given is None and isinstance(method, ClassMethod):
        return _learn_classes(run, method, map_)
    if given is None and isinstance(method, FolderMethod):
        return learn_folders(run, method, map_)
    if given is None and workspace and workspace.others and not run.guided:
        old = saved_object(workspace)
        is_alike = all(
            workspace.state.settings.get(name) == method.settings.get(name)
            for name in ("method", "model", "features")
        )
        if old and old.learned.ids and is_alike:
            run.progress.say(f"Using the object that {workspace.root} already holds")
            given = old
    return applied(given, method, pick) if given else learn_from_sample(run, method, map_, pick)


def keeping_picks(recipe: Recipe, run: Run, pick: int | None = None) -> Recipe:
    """A pick means something to one network alone, so a folder that has one stays with that."""
    workspace = run.workspace
    if workspace is None or workspace.replaces:
        return recipe
    if held := Journal(workspace.root).pick:
        return replace(recipe, network=held.model)
    old = saved_object(workspace)
    is_kept = old and (pick is not None or old.learned.chosen > 1 or workspace.others)
    return replace(recipe, network=old.learned.backbone) if old and is_kept else recipe


def applied(given: ObjectFile, method: Method[Any], pick: int | None) -> Adopted:
    method.check(given.learned)
    if pick is None:
        return Adopted(given.learned, label=given.label)
    return Adopted(
        given.learned.choosing(pick), picked=landmark(given.learned, pick), label=given.label
    )


def learn_from_sample(run: Run, method: Method[Any], map_: Map, pick: int | None = None) -> Adopted:
    # Copies, since the editor may change their guidance meanwhile.
    queue = [copy(source) for source in in_content_order(run.pictures, map_)]

    def spread(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterable[Any]:
        batches = list(batches)
        return run.progress.track(
            (run.batch_map or map_)(function, batches), len(batches), "Learning"
        )

    def pictures() -> tuple[list[Picture], Rest]:
        sample, rest = run.sample.read(queue, method.sample_size, run.progress, map_)
        return sample, replace(rest, map=spread)

    return learn_from(pictures, [source.key for source in queue], run, method, map_, pick)


def _learn_classes(run: Run, method: ClassMethod, map_: Map) -> Adopted:
    queue = in_content_order(run.pictures, map_)

    def pictures() -> tuple[list[Picture], Rest]:
        guided = [source for source in queue if source.is_guided]
        labellings = [each for source in guided if (each := guidance_of(source).labelling)]
        # Pictures without guidance show what background is like, until enough finished ones do.
        finished = sum(all(map(each.closes, method.classes)) for each in labellings)
        plain = [s for s in queue if finished < _ENOUGH_FINISHED and not s.is_guided]
        sample = map_(lambda s: (p := _whole(s, None)) and p.overview, plain[: method.sample_size])
        overviews = [*filter(None, sample)]
        return overviews, Rest(guided=[partial(_whole, source) for source in guided])

    return learn_from(pictures, (method.classes, [s.key for s in queue]), run, method, map_, None)


def _whole(source: Source, pixels: int | None) -> Picture | None:
    with suppress(ReadError):  # Cutting names the file.
        return source.read()
    return None


def learn_from(
    read: Callable[[], tuple[Sequence[Picture], Rest]],
    inputs: object,
    run: Run,
    method: Method[Any],
    map_: Map,
    pick: int | None,
) -> Adopted:
    """`inputs` identifies the pictures. They are not read if the folder has their object."""

    @cache
    def pictures() -> tuple[Sequence[Picture], Rest]:
        found = read()
        run.progress.say("Looking for the object")
        return found

    def learn(earlier: Earlier) -> Learned:
        sample, rest = pictures()
        return method.learn(sample, map_, earlier, rest)

    earlier = earlier_learning(run.workspace) if run.workspace else Earlier()
    if pick is not None:
        # The number is one that the folder's report shows. Without a report, learn to get numbers.
        known = tuple(o for o in earlier.objects if o.backbone == method.settings.get("model"))
        picked = _numbered(pick, (earlier.picked, *known) if _numbered(pick, known) else ())
        if picked is None:
            first = learn(Earlier(known))
            if not (picked := landmark(first, pick)):
                return Adopted(first)
            known = first.landmarks
        earlier = Earlier(known, picked, is_firm=True)

    choice = earlier.picked and (earlier.picked.weights.tolist(), earlier.is_firm)
    key = digest(code_digest(), method.settings, inputs, choice)
    saved = run.workspace and saved_object(run.workspace, key)
    learned = saved.learned if saved else learn(earlier)
    return Adopted(learned, key, None if pick is None else earlier.picked)


def _numbered(pick: int, objects: Sequence[Landmark | None]) -> Landmark | None:
    return next((each for each in objects if each and each.id == pick), None)
