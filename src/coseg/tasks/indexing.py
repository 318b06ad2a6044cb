"""Bringing an index up to date with its folder."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from coseg.core.errors import ReadError, UsageError
from coseg.core.picture import OVERVIEW_PIXELS
from coseg.core.progress import Progress
from coseg.core.workers import Map
from coseg.networks.backbone import Backbone
from coseg.reading.sources import Source, collect
from coseg.search.ask import overview
from coseg.search.describe import Description
from coseg.workspace.index import Entry, IndexFolder, Update, stamp_of

_PER_COMMIT = 32


@dataclass(frozen=True)
class Changes:
    added: int
    """Pictures that were new, had changed or were repaired."""
    removed: int
    failures: dict[str, str]
    """The files that could not be read, and why."""
    repaired: int = 0
    """Those of the added pictures that were described again because the index was damaged."""


def update_index(
    folder: Path, output: Path, backbone: Backbone, progress: Progress, map_: Map
) -> Changes:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    sources = collect(folder).sources
    index = IndexFolder.create(output, folder, backbone.identity, backbone.width)
    check_model(index, backbone)
    if index.images not in (None, folder.resolve()) and not _shares_names(index, sources):
        raise UsageError(f"{output} is the index of {index.images}. Choose another output folder.")

    failures: dict[str, str] = {}
    with index.updating(folder.resolve()) as update:
        damaged = {entry.name for entry in update.damaged}
        before = damaged | {entry.name for entry in update.entries.values()}
        fresh = _keep_unchanged(update, sources, failures)
        described = map_(partial(_describe, backbone), fresh)
        results = progress.track(zip(fresh.items(), described), len(fresh), "Indexing")
        while batch := list(islice(results, _PER_COMMIT)):
            failures |= {s.name: str(got) for (s, _), got in batch if isinstance(got, ReadError)}
            update.add([(e, got) for (_, e), got in batch if isinstance(got, Description)])
    added = {source.name for source in fresh} - failures.keys()
    removed = before - {source.name for source in sources}
    return Changes(len(added), len(removed), failures, len(added & damaged))


def check_model(index: IndexFolder, backbone: Backbone) -> None:
    if index.model != backbone.identity:
        raise UsageError("The index was made with another model. Pass the same `model=` as then.")


def _shares_names(index: IndexFolder, sources: list[Source]) -> bool:
    """Whether this is the same collection in a new place, such as a copy of it with its index."""
    names = {entry.name for entry in index.entries().values()}
    return 2 * sum(source.name in names for source in sources) >= len(names)


def _keep_unchanged(
    update: Update, sources: list[Source], failures: dict[str, str]
) -> dict[Source, Entry]:
    """Delete what is outdated, follow renamed files, and return what must be described."""
    by_name = {entry.name: entry for entry in update.entries.values()}
    by_content: dict[str, list[int]] = {}
    for row, entry in update.entries.items():
        by_content.setdefault(entry.sha256, []).append(row)
    kept, fresh = {}, {}
    for source in sources:
        try:
            stamp = stamp_of(Path(source.label))
            known = by_name.get(source.name)
            is_same = known and known.stamp == stamp
            entry = known if known and is_same else Entry(source.name, stamp, source.digest)
        except (OSError, ReadError) as error:
            failures[source.name] = str(error)
            continue
        if rows := by_content.get(entry.sha256):
            kept[rows.pop(0)] = entry
        else:
            fresh[source] = entry
    update.rename(kept)
    return fresh


def _describe(backbone: Backbone, source: Source) -> Description | ReadError:
    try:
        return Description.of(overview(source.read_pixels(OVERVIEW_PIXELS), backbone))
    except ReadError as error:
        return error.with_traceback(None)
