"""The work on one picture, which is the same on this machine and on a cluster's worker."""

from dataclasses import replace
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.method import Learned, Method
from coseg.core.picture import Picture
from coseg.core.segmentation import DEFAULT_LABEL, Segmentation
from coseg.reading.guidance import guidance_of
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
    learned = learned.about(source.name)
    if guidance_of(source).edited:
        return replay(learned.classes, with_files, source, pixels)
    try:
        picture = source.guide(pixels or source.read_pixels())
    except ReadError as error:
        return error.with_traceback(None), None
    found = method.predict(learned, picture)
    return found, MaskFiles.of(picture, found, learned.classes) if with_files else None


def replay(
    classes: tuple[str, ...], with_files: bool, source: Source, pixels: Picture | None = None
) -> tuple[Answer, MaskFiles | None]:
    """The same for a picture that was edited. Its marks alone decide its answer."""
    edited = guidance_of(source).edited
    assert edited
    try:
        picture = pixels or source.read_pixels()
    except ReadError as error:
        return error.with_traceback(None), None
    found = _among(classes, edited.answer(picture))
    return found, MaskFiles.of(picture, found, classes) if with_files else None


def _among(classes: tuple[str, ...], found: Segmentation) -> Segmentation:
    """A picture may have been edited before the folder had classes, or while it still had."""
    if not classes:
        unnamed = (replace(each, label=DEFAULT_LABEL) for each in found.instances)
        return replace(found, instances=tuple(unnamed))
    return found if DEFAULT_LABEL in classes else found.labelled(classes[0])
