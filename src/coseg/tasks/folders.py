"""Learning an object for each subfolder. Those that have not changed keep the one that they had."""

from collections.abc import Sequence
from dataclasses import replace

from coseg.core.errors import ReadError
from coseg.core.files import code_digest, digest
from coseg.core.method import Earlier
from coseg.core.progress import Progress
from coseg.core.workers import Map
from coseg.objects.folders import FolderMethod, FolderObjects, folder_of
from coseg.objects.model import SharedObjects
from coseg.reading.sources import Source, natural_key
from coseg.tasks.run import Adopted, Run
from coseg.tasks.sample import Sample, in_content_order
from coseg.workspace.objects import saved_object


def subfolders(sources: Sequence[Source]) -> dict[str, list[Source]]:
    """The pictures of each class. Raises `UsageError` for one that lies in no subfolder."""
    groups: dict[str, list[Source]] = {}
    for source in sources:
        groups.setdefault(folder_of(source.name), []).append(source)
    return {name: groups[name] for name in sorted(groups, key=natural_key)}


def learn_folders(run: Run, method: FolderMethod, map_: Map) -> Adopted:
    saved = run.workspace and saved_object(run.workspace)
    backbone, own = str(method.settings["model"]), set(run.sources)
    old = saved.learned if saved and saved.learned.backbone == backbone else None
    held, keys = (old.groups, dict(old.keys)) if isinstance(old, FolderObjects) else ({}, {})
    members, groups = subfolders(run.pictures), {}
    for name, sources in run.progress.track(members.items(), len(members), "Learning"):
        queue = in_content_order(sources, map_)
        key = digest(code_digest(), method.settings, [source.key for source in queue])
        # As without subfolders, a run on part of a group keeps its object unless it is guided.
        is_partial = not own.issuperset(sources) and run.guided.isdisjoint(sources)
        if name in held and (is_partial or keys.get(name) == key):
            groups[name] = held[name]
            continue
        keys[name], sample = key, Sample()
        try:
            pictures, rest = sample.read(queue, method.sample_size, Progress(False), map_)
        except ReadError:  # Cutting names the broken files. The other subfolders go on.
            groups[name] = SharedObjects(backbone=backbone, ids=(), objects=())
        else:
            rest = replace(rest, map=run.batch_map or map_)
            groups[name] = method.learn(pictures, map_, Earlier(), rest)
        run.sample.errors += sample.errors
    if empty := [name for name, shared in groups.items() if not shared.ids]:
        run.progress.warn(
            f"The pictures within these subfolders have no object in common: {', '.join(empty)}."
        )
    ids = (1,) if len(empty) < len(groups) else ()
    keys = {name: keys.get(name, "") for name in groups}
    return Adopted(FolderObjects(backbone=backbone, ids=ids, groups=groups, keys=keys))
