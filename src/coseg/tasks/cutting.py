"""The work on one picture, which is the same on this machine and on a cluster's worker."""

from typing import Any

from coseg.core.errors import ReadError
from coseg.core.method import Learned, Method
from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.reading.sources import Source
from coseg.workspace.masks import MaskFiles

Answer = Segmentation | ReadError
"""What was found in a picture, or why it could not be read."""


def cut(
    method: Method[Any],
    learned: Learned,
    with_files: bool,
    source: Source,
    pixels: Picture | None = None,
) -> tuple[Answer, MaskFiles | None]:
    """`pixels` is the picture without its guidance, if it is already decoded."""
    try:
        picture = source.guide(pixels or source.read_pixels())
    except ReadError as error:
        return error.with_traceback(None), None
    found = method.predict(learned.about(source.name), picture)
    return found, MaskFiles.of(picture, found) if with_files else None
