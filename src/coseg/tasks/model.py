"""`coseg.Model` and `coseg.load`: a learned object, to apply to one picture at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from coseg.core import choices
from coseg.core.arrays import Array, Mask
from coseg.core.errors import ReadError, UsageError
from coseg.core.files import write_atomically
from coseg.core.method import Method
from coseg.core.progress import Progress
from coseg.core.resize import Box
from coseg.core.segmentation import Segmentation
from coseg.core.workers import repeatable, working
from coseg.outlines.matte.edge import soft_edge
from coseg.reading.classes import name_guidance
from coseg.reading.guidance import Point, attach_guidance
from coseg.reading.sources import ImageLike, PathLike, Source
from coseg.tasks.recipe import Recipe
from coseg.workspace.object_file import ObjectFile, read_object


class Model:
    """What was learned from a group. It comes from `learn`, `load` or a result's `object`."""

    def __init__(self, file: ObjectFile, recipe: Recipe) -> None:
        self.file, self._recipe = file, recipe

    @property
    def objects(self) -> tuple[int, ...]:
        """The numbers of the objects that the group has in common. There may be none."""
        return self.file.learned.ids

    @property
    def chosen(self) -> int:
        """The number of the object that `predict` finds."""
        return self.file.learned.chosen

    @property
    def label(self) -> str:
        """The class name that its instances get."""
        return self.file.label

    @property
    def classes(self) -> tuple[str, ...]:
        """All class names that its instances can get."""
        return self.file.learned.classes or (self.label,)

    def pick(self, number: int) -> Model:
        """The model for another of its `objects`."""
        return Model(replace(self.file, learned=self.file.learned.choosing(number)), self._recipe)

    def predict(
        self,
        image: ImageLike,
        *,
        example: ImageLike | None = None,
        strokes: ImageLike | None = None,
        box: Box | Sequence[Box] | None = None,
        point: Point | Sequence[Point] | None = None,
        label: str | None = None,
    ) -> Segmentation:
        """Find the object in a file, an RGB array or a PIL image. Threads may share a model.

        example, strokes, box, point: guidance for this picture alone. The model does not change.
        label: the class that this guidance is about, if the model has several.
        """
        source = Source.of(image, "the image")
        boxes, points = (None if given is None else {0: given} for given in (box, point))
        attach_guidance([source], [example], [strokes], boxes, points)  # type: ignore[arg-type]
        if self.file.learned.method == "classes" and source.is_guided:
            name_guidance(source, self._class_meant(label))
        with repeatable(), working():  # As in a run, so that the masks are the same.
            found = self._method.predict(self.file.learned, source.read())
        return presented(found, source, self.label, self.classes)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it for `coseg.load`, or for the `object` option of any command."""
        path, content = Path(path), self.file.encode()
        if path.exists() and not overwrite and path.read_bytes() != content:
            raise ExistsError(f"{path} exists. Pass `overwrite=True` to replace it.")
        write_atomically(path, content)

    def __repr__(self) -> str:
        if self.file.learned.classes:
            return f"<coseg model of {', '.join(map(repr, self.classes))}>"
        return f"<coseg model of {self.label!r}: number {self.chosen} of {list(self.objects)}>"

    def _class_meant(self, label: str | None) -> str:
        if label not in self.classes and (label or self.classes[1:]):
            raise UsageError(
                f"Say which class the guidance is about with `label=`: {', '.join(self.classes)}."
            )
        return label or self.classes[0]

    @cached_property
    def _method(self) -> Method[Any]:
        method = self._recipe.build(Progress(False))
        method.check(self.file.learned)
        return method


class ExistsError(UsageError, FileExistsError):
    """A file is in the way."""


def load(
    path: PathLike,
    *,
    quality: choices.Quality | None = None,
    model: PathLike | None = None,
    device: str = "cpu",
) -> Model:
    """Open a saved model, or a run's `object.npz`.

    quality: the default is the one that it was learned with.
    model, device: as for `cosegment`.
    """
    file = read_object(Path(path))
    options: dict[str, Any] = {**file.options, **({"quality": quality} if quality else {})}
    try:
        recipe = Recipe(file.learned.method, model=model, device=device, **options)
    except TypeError as error:
        raise UsageError(f"{path} is damaged ({error}).") from error
    return Model(file, recipe.applying(file.learned))


def given_object(
    given: PathLike | Model | None, stored_as: Mapping[str, str], method: str | None
) -> ObjectFile | None:
    """Open a call's `object`. `stored_as` gives the stored name of each method of the command."""
    if given is None:
        return None
    file = given.file if isinstance(given, Model) else read_object(Path(given))
    own = next((name for name in stored_as if stored_as[name] == file.learned.method), None)
    if own is None and file.learned.method in ("classes", "folders"):
        raise UsageError("That object holds classes, which only coseg segment can apply.")
    if own is None:
        raise UsageError("An object works with the command that learned it: segment or align.")
    if method not in (None, own) and not (method == "auto" and own in ("classes", "folders")):
        raise UsageError(f"The object was learned by `method='{own}'`, not {method}.")
    return file


def presented(
    found: Segmentation, source: Source, label: str, classes: tuple[str, ...]
) -> Segmentation:
    """As a caller gets it: with its class name, and able to give its alpha."""
    return replace(found.labelled(label), matte=partial(_alpha, source), classes=classes)


def _alpha(source: Source, mask: Mask) -> Array:
    image = source.read_pixels().rgb
    if image.shape[:2] != mask.shape:
        raise ReadError(f"{source.label} has changed since it was segmented.")
    return soft_edge(image, mask)[1] / np.float32(255)
