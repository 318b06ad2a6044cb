"""`coseg.export`: a run's masks in other tools' formats."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from coseg.core.errors import UsageError
from coseg.exports.options import ExportOptions
from coseg.reading.clips import open_clip
from coseg.reading.sources import Collection, PathLike, Source
from coseg.tasks.run import Run
from coseg.workspace.collection import joined
from coseg.workspace.ledger import Ledger, find_place
from coseg.workspace.masks import MaskStore
from coseg.workspace.state import read_state


def export(
    output: PathLike,
    formats: str | Sequence[str],
    options: ExportOptions | None = None,
    *,
    images: PathLike | None = None,
    progress: bool = False,
) -> dict[str, str]:
    """Add formats to a finished run, without segmenting again. Masks edited by hand are used.

    `images` is the folder of pictures or the video, if it has moved.
    Returns the files that could not be read or written, and why.
    """
    ledger = Ledger(Path(output))
    state, entries = read_state(ledger), MaskStore(ledger).entries()
    if not (state.finished and state.command and entries):
        raise UsageError(f"{output} holds no finished run. Run coseg segment first, or again.")
    old_root = find_place(ledger.root, state.inputs)
    root = old_root if images is None else Path(images).absolute()
    if root is None or not root.exists():
        raise UsageError(f"Cannot find the pictures of {output}. Name their folder with `images=`.")
    with ExitStack() as stack:
        collection = Collection([Source(name, root / name) for name in entries], root)
        if root.is_file() or state.command == "track":
            collection = stack.enter_context(closing(open_clip(root)))
        for source in collection.sources if state.command == "summarize" else ():
            source.moment = source.moment and replace(source.moment, shot=0)  # They are no track.
        digests = {name: entry["image_sha256"] for name, entry in entries.items()}
        if not joined(collection, old_root, digests, is_clip=False):
            raise UsageError(f"{root} does not hold the pictures that {output} was made from.")
        run = Run(
            state.command,
            collection,
            output,
            export=formats,
            export_options=options,
            progress=progress,
        )
        with run.started() as map_:
            run.finish(map_)
    return run.failures
