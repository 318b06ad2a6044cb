"""What every format gets, and what it has to provide."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core.arrays import Mask
from coseg.core.segmentation import Segmentation
from coseg.exports.options import ExportOptions
from coseg.outlines.instances import split_instances
from coseg.outlines.matte import grown
from coseg.reading import images
from coseg.reading.originals import Original
from coseg.reading.sources import Source

ReadOriginal = Callable[[bool], Original]
"""Decodes the picture once for all formats. The argument says whether to keep its location."""


class Format:
    """File names are relative to the format's own folder."""

    shared_names: Sequence[str] = ()
    """The files that describe all pictures."""
    has_copies = False
    """Whether the folder also has the format `frames`, whose copies are then the pictures."""

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        self.options = options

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


def adjusted(found: Segmentation, options: ExportOptions) -> Segmentation:
    """After growing and inverting. Pieces may join or part then, so instances are found anew."""
    if not (options.grow or options.invert):
        return found
    mask = grown(found.mask, options.grow)
    ids = found.ids

    def confidence(window: tuple[slice, slice], crop: Mask) -> float:
        under = np.unique(ids[window][crop])
        return max((i.confidence for i in found.instances if i.id in under), default=found.score)

    instances = tuple(
        replace(each, label=options.label, confidence=confidence(each.window, each.crop))
        for each in split_instances(~mask if options.invert else mask)
    )
    return Segmentation(found.shape, instances, found.score)


def stored_mask(source: Source, found: Segmentation) -> Mask:
    """On the grid of pixels in the file, for tools that ignore the orientation."""
    with source.open() as image:
        return images.stored_orientation(image).stored(found.mask)
