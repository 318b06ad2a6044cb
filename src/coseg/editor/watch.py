"""Pictures may be rotated, replaced or deleted while the editor runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from coseg.core.errors import ReadError
from coseg.reading.guidance import LazyGuidance, guidance_of
from coseg.reading.sources import Source
from coseg.tasks.run import Run
from coseg.tasks.sample import Sample
from coseg.workspace.marks import Owners


class Watch:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._stamps = {source: _stamp(source) for source in run.pictures}
        self._shapes = {
            source: source.shape for source in run.pictures if source.is_guided and source.key
        }
        """The sizes that the call's guidance fits."""

    def changed(self, only: Sequence[Source] | None = None) -> list[Source]:
        sources = self._stamps if only is None else only
        return [source for source in sources if _stamp(source) != self._stamps[source]]

    def refresh(self, source: Source) -> str:
        """Forget all that was known of a file. Returns what to tell the user."""
        workspace, had_marks = self._run.workspace, bool(source.marks)
        assert workspace
        self._stamps[source], self._run.sample = _stamp(source), Sample()
        for cached in ("shape", "digest"):
            vars(source).pop(cached, None)
        # It is a new object in any case, so that answers for the old file are not kept.
        source.guidance = replace(guidance_of(source))
        with suppress(ReadError):
            if source.shape != self._shapes.get(source, source.shape):
                source.guidance = LazyGuidance()
        workspace.owners = Owners(workspace.pictures)
        workspace.owners.attach(workspace.journal, workspace.pictures)
        if self._stamps[source] is None:
            return f"{source.name} is no longer on the disk. The others go on without it."
        if had_marks and not source.marks:
            return f"{source.name} has changed on the disk, so its marks are set aside."
        return f"{source.name} has changed on the disk, and was read again."


def _stamp(source: Source) -> tuple[int, ...] | None:
    try:
        status = source.path and source.path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()
