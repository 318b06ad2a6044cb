"""`coseg.export`: a run's masks in other tools' formats."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coseg.core.errors import ReadError, UsageError
from coseg.core.guidance import Map
from coseg.core.progress import Progress
from coseg.core.workers import parallel_map
from coseg.exports.base import Format, Item
from coseg.exports.options import ExportOptions
from coseg.exports.registry import FORMAT_CLASSES
from coseg.outlines.matte import grown
from coseg.reading.clips import open_clip
from coseg.reading.masks import read_mask
from coseg.reading.sources import PathLike, Source, refuse_shared_names
from coseg.workspace import report
from coseg.workspace.ledger import OutputFolder
from coseg.workspace.record import input_root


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
    Returns the images that failed, and why.
    """
    run = report.read_report(Path(output))
    root = input_root(Path(output)) if images is None else Path(images).absolute()
    if root is None or not root.exists():
        raise UsageError(f"Cannot find the pictures of {output}. Name their folder with --images.")
    frames = {frame.name: frame for frame in open_clip(root).sources} if root.is_file() else {}
    names = [image["image"] for image in run.images]
    sources = [frames.get(name) or Source(name, root / name) for name in names]
    if not sources:
        raise UsageError(f"{output} holds no masks.")
    folder = OutputFolder(Path(output), [root, *(root / name for name in names)])
    folder.check([report.NAME])
    exports = Exports(folder, sources, formats, options)
    masks = {source: image["mask"] for source, image in zip(sources, run.images)}
    with parallel_map() as map_, folder.writing():
        failures = exports.write(masks, Progress(progress), map_)
        folder.write(report.NAME, replace(run, exports={**run.exports, **exports.options}).encode())
    return failures


class Exports:
    """Checks names and options on creation, so that a wrong call is refused before any work."""

    def __init__(
        self,
        folder: OutputFolder,
        sources: Sequence[Source],
        names: str | Sequence[str],
        options: ExportOptions | None,
        *,
        refresh: bool = False,
    ) -> None:
        """With `refresh`, the formats that are already in the folder are kept up to date too."""
        wanted = {}
        for name in FORMAT_CLASSES if refresh else ():
            files = (folder.facts(file) for file in folder.names(f"exports/{name}/"))
            if facts := next(filter(None, files), None):
                wanted[name] = ExportOptions(**facts["options"])
        for name in [names] if isinstance(names, str) else names:
            if name not in FORMAT_CLASSES:
                raise UsageError(
                    f"There is no format {name!r}. Choose from {', '.join(FORMAT_CLASSES)}."
                )
            wanted[name] = options or ExportOptions()
        self._folder = folder
        self._formats = {
            name: FORMAT_CLASSES[name](wanted[name], sources) for name in sorted(wanted)
        }
        self.options = {name: asdict(wanted[name]) for name in self._formats}
        for name, form in self._formats.items():
            self._check(name, form, sources)

    def _check(self, name: str, form: Format, sources: Sequence[Source]) -> None:
        if form.names(sources[0]):
            refuse_shared_names(sources, lambda source: f"exports/{name}/{form.names(source)[0]}")
        files = [file for source in sources for file in form.names(source)]
        self._folder.check(f"exports/{name}/{file}" for file in (*files, *form.shared_names))

    def write(self, masks: dict[Source, str], progress: Progress, map_: Map) -> dict[str, str]:
        """Export these images, given their masks' names. Returns those that failed, and why."""
        failures: dict[str, str] = {}
        for name, form in self._formats.items():
            failures |= self._write_format(name, form, masks, progress, map_)
        return failures

    def _write_format(
        self, name: str, form: Format, masks: dict[Source, str], progress: Progress, map_: Map
    ) -> dict[str, str]:
        stale = set(self._folder.names(f"exports/{name}/"))
        failures = {}

        def write(files: Sequence[str], contents: Sequence[bytes]) -> None:
            for file, content in zip(files, contents):
                self._folder.write(f"exports/{name}/{file}", content, options=self.options[name])
                stale.discard(f"exports/{name}/{file}")

        def export_one(source: Source) -> Any:
            try:
                item = self._item(source, masks[source], form.options)
                write(form.names(source), form.files(item))
                return form.note(item)
            except ReadError as error:
                failures[source.name] = f"{source.name} was not exported as {name}. {error}"
                return None

        sources = sorted(masks, key=lambda source: source.name)
        notes = list(progress.track(map_(export_one, sources), len(sources), f"{name:8}"))
        write(form.shared_names, form.shared_files([note for note in notes if note is not None]))
        for file in stale:
            self._folder.discard(file)
        return failures

    def _item(self, source: Source, mask_name: str, options: ExportOptions) -> Item:
        mask = read_mask(self._folder.root / mask_name)
        if (
            self._folder.made_from(mask_name) not in (None, source.digest)
            or mask.shape != source.shape
        ):
            raise ReadError("It has changed since its mask was made. Run coseg segment again.")
        mask = grown(mask, options.grow)
        return Item(source, ~mask if options.invert else mask)
