"""The files that follow from the masks: exports, aligned crops, movies and the poster.

They are written in one pass, so that a video is decoded once for all of them.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache

import numpy as np

from coseg.core.arrays import Rgb
from coseg.core.errors import ReadError
from coseg.core.files import code_digest, digest
from coseg.core.progress import Progress
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map
from coseg.reading.clips import Clip
from coseg.reading.images import encode
from coseg.reading.sources import Collection, Source
from coseg.reports.crops import crop_file
from coseg.reports.poster import poster_of
from coseg.workspace import layout
from coseg.workspace.exporting import Exports
from coseg.workspace.filming import film, stale_movies
from coseg.workspace.folder import Workspace

Step = Callable[[Source, Callable[[], Segmentation]], None]


def write_derived(
    workspace: Workspace,
    collection: Collection,
    exports: Exports,
    found: Mapping[Source, Segmentation],
    progress: Progress,
    map_: Map,
) -> Rgb | None:
    """Returns the poster, if one was drawn.

    `found` has the answers that are in memory. The others are read from the folder.
    """
    ledger, entries, command = workspace.ledger, workspace.masks.current(), workspace.state.command
    sources = [source for source in workspace.pictures if source.name in entries]
    key = digest(
        code_digest(),
        [[entries[s.name][part] for part in ("sha256", "image_sha256", "key")] for s in sources],
    )

    def reader(source: Source) -> Callable[[], Segmentation]:
        return cache(lambda: found.get(source) or workspace.masks.read(entries[source.name]))

    def export(source: Source, read: Callable[[], Segmentation]) -> None:
        exports.add(source, entries[source.name], read)

    def crop(source: Source, read: Callable[[], Segmentation]) -> None:
        facts = entries[source.name]["facts"]
        wanted = {layout.crop_name(source.name): facts}
        if workspace.state.settings.get("instances") == "each":
            listed = facts.get("instances", ())
            wanted |= {layout.instance_crop_name(source.name, e["id"]): e for e in listed}
        for name, owner in wanted.items():
            if "transform" in owner and not ledger.own(name):
                with suppress(ReadError):  # It is not part of this run, and has gone.
                    ledger.write(name, crop_file(source, np.array(owner["transform"])))

    steps: list[Step] = [export] if exports else []
    steps += [crop] if command == "align" else []

    def process(source: Source, read: Callable[[], Segmentation]) -> None:
        for step in steps:
            step(source, read)

    done: Iterable[object] = ()
    if command == "track" and isinstance(collection, Clip) and stale_movies(ledger, key):
        done = film(ledger, key, collection, sources, reader, process, map_)
    elif steps:
        done = map_(lambda source: process(source, reader(source)), sources)
    for _ in progress.track(done, len(sources), "Writing ") if done else ():
        pass
    exports.close(progress, map_)
    if command == "summarize" and sources and not ledger.own(layout.SUMMARY, key):
        poster = poster_of([(source, reader(source)()) for source in sources])
        ledger.write(layout.SUMMARY, encode(poster, ".png"), key)
        return poster
    return None
