"""What every format gets, and what it has to provide."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coseg.core.arrays import Mask
from coseg.core.morphology import grown
from coseg.core.segmentation import Instance, Segmentation
from coseg.core.workers import Map
from coseg.exports.options import ExportOptions
from coseg.outlines.instances import conformed, split_instances
from coseg.reading import images
from coseg.reading.originals import Original
from coseg.reading.sources import Source

ReadOriginal = Callable[[bool], Original]
"""Decodes the picture once for all formats. The argument says whether to keep its location."""


class Format:
    """File names are relative to the format's own folder."""

    shared_names: Sequence[str] = ()
    """The files that describe all pictures."""
    streams = False
    """Whether it has `streamed_names`."""
    has_copies = False
    """Whether the folder also has the format `frames`, whose copies are then the pictures."""

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        self.options = options
        self.classes = {options.label: 0}
        """The number of each class, from 0."""
        self.is_track = any(each.moment and each.moment.shot is None for each in sources[:1])
        """Whether the pictures are a clip's frames, in which an instance keeps its number."""

    def names(self, source: Source) -> list[str]:
        """The files for one picture. They are checked before any work."""
        return []

    def companions(self, source: Source) -> list[Path]:
        """The user's other files that those are made from."""
        return []

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        """The contents for `names`, in the same order."""
        return []

    def note(self, source: Source, found: Segmentation) -> Any:
        """What the shared files need to know of one picture."""
        return source

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        return []

    def streamed_names(self, notes: Sequence[Any]) -> list[str]:
        """The files that describe all pictures, and are too large to hold in memory."""
        return []

    def stream(self, notes: Sequence[Any], paths: Mapping[str, Path], map_: Map) -> Generator[None]:
        """Write those. Gives something after each picture."""
        yield from ()


def adjusted(found: Segmentation, options: ExportOptions) -> Segmentation:
    """Without the doubtful instances, and after growing and inverting."""
    sure = tuple(each for each in found.instances if each.confidence >= options.min_confidence)
    found = replace(found, instances=sure)
    if not (options.grow or options.invert):
        return found
    mask = grown(found.mask, options.grow)
    if options.invert:
        pieces = split_instances(~mask)
        sure = tuple(replace(i, label=options.label, confidence=found.score) for i in pieces)
        return Segmentation(found.shape, sure, found.score)
    return Segmentation(found.shape, conformed(sure, mask, options.label), found.score)


def origin_of(instance: Instance) -> str:
    return "given" if instance.given else "coseg"


def stored_mask(source: Source, found: Segmentation) -> Mask:
    """On the grid of pixels in the file, for tools that ignore the orientation."""
    with source.open() as image:
        return images.stored_orientation(image).stored(found.mask)
