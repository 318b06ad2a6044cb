"""The object that an output folder holds, and the user's pick among its runners-up."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from coseg.core.errors import UsageError
from coseg.core.files import digest
from coseg.core.method import Earlier, Landmark, Learned
from coseg.reading.sources import Source
from coseg.reports.previews import encode_preview
from coseg.workspace import layout
from coseg.workspace.folder import Workspace
from coseg.workspace.object_file import ObjectFile, read_object


def saved_object(workspace: Workspace, key: str | None = None) -> ObjectFile | None:
    """The folder's object, if there is one, and it was learned from `key` if that is given."""
    if not workspace.replaces and workspace.ledger.own(layout.OBJECT, key):
        with suppress(UsageError):
            return read_object(workspace.root / layout.OBJECT)
    return None


def save_object(workspace: Workspace, file: ObjectFile, key: str | None) -> None:
    """`key` identifies all that it was learned from."""
    ledger, learned = workspace.ledger, file.learned
    workspace.state.objects = list(learned.ids)
    if ledger.is_input(layout.OBJECT):
        return
    old = saved_object(workspace)
    if learned.figures or not (old and old.digest == file.digest):
        workspace.state.rivals = list(learned.rivals)
        workspace.state.save(workspace.root)  # A run that resumes does not learn them again.
        figures = {layout.figure_name(n): figure for n, figure in learned.figures.items()}
        for name in set(ledger.names(layout.FIGURES)) - figures.keys():
            ledger.discard(name)
        for name, figure in figures.items():
            ledger.write(name, encode_preview(figure))
    else:
        key = key or ledger.latest(layout.OBJECT)["key"]
    ledger.write(layout.OBJECT, file.encode(), key)


def relabel(workspace: Workspace, label: str) -> None:
    workspace.state.label = label
    if (old := saved_object(workspace)) and old.label != label:
        save_object(workspace, replace(old, label=label), None)


def earlier_learning(workspace: Workspace) -> Earlier:
    """The objects that the folder's report shows, and the pick that still holds."""
    old, journal = saved_object(workspace), workspace.journal
    objects = old.learned.landmarks if old else ()
    if workspace.replaces or not (pick := journal.pick):
        return Earlier(objects)
    picked = Landmark(pick.id, pick.model, np.array(pick.weights, np.float32), pick.bias)
    return Earlier(objects, picked, pick.guidance == _guidance_key(workspace.pictures))


def migrate_pick(workspace: Workspace) -> None:
    """Version 1 noted a command's pick in the object alone."""
    old = saved_object(workspace) if workspace.state.version == 1 else None
    if old and old.learned.chosen > 1 and not workspace.journal.pick:
        hold_pick(workspace, landmark(old.learned, old.learned.chosen))


def hold_pick(workspace: Workspace, picked: Landmark | None) -> None:
    """Note a pick in the journal, or that there is none any more."""
    journal, guidance = workspace.journal, _guidance_key(workspace.pictures)
    old = journal.pick
    if picked is None:
        if old:
            journal.record(kind="unpick")
        return
    fields = {
        "id": picked.id,
        "model": picked.backbone,
        "weights": picked.weights.tolist(),
        "bias": picked.bias,
        "guidance": guidance,
    }
    if not old or old.model_dump(exclude={"kind"}) != fields:
        journal.record(kind="pick", **fields)


def landmark(learned: Learned, pick: int) -> Landmark | None:
    """Raises `UsageError` if there is no such object. Only the default method has landmarks."""
    return next((each for each in learned.choosing(pick).landmarks if each.id == pick), None)


def _guidance_key(sources: Iterable[Source]) -> str:
    return digest(sorted(str(source.key) for source in sources if source.is_guided))
