"""The images of a run, whether they are files, arrays or PIL images."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from coseg.arrays import Array, Shape
from coseg.errors import ReadError, UsageError
from coseg.files import images
from coseg.files.atomic import digest, file_digest
from coseg.files.output import written_files
from coseg.guidance import Guidance, Picture

PathLike = str | os.PathLike[str]
ImageLike = PathLike | Array | Image.Image
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    """A POSIX path below the input folder, or a numbered name for an image in memory."""
    content: Path | Image.Image

    @classmethod
    def of(cls, image: ImageLike, name: str) -> "Source":
        if isinstance(image, str | os.PathLike):
            return cls(name, Path(image))
        return cls(name, image if isinstance(image, Image.Image) else _from_array(image, name))

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).with_suffix("").as_posix()

    @property
    def label(self) -> str:
        """How messages refer to it."""
        return str(self.content) if isinstance(self.content, Path) else self.name

    @cached_property
    def digest(self) -> str:
        if isinstance(self.content, Image.Image):
            image = self.content
            context = (image.mode, image.size, image.getpalette(), images.Orientation.of(image))
            return digest(digest(image.tobytes()), context)
        try:
            return file_digest(self.content)
        except OSError as error:
            raise ReadError(f"{self.content} cannot be read: {error.strerror}") from error

    def open(self) -> AbstractContextManager[Image.Image]:
        content = self.content
        return images.opened(content) if isinstance(content, Path) else nullcontext(content)

    @cached_property
    def shape(self) -> Shape:
        with self.open() as image:
            return images.upright_shape(image)

    def read(self) -> Picture:
        with self.open() as image:
            rgb, opaque = images.as_displayed(image)
        return Picture(rgb, Guidance(opaque=opaque))


@dataclass(frozen=True)
class Collection:
    sources: list[Source]
    root: Path | None
    """The folder that the files lie below."""


def collect(inputs: ImageLike | Iterable[ImageLike], skip: Sequence[Path] = ()) -> Collection:
    """The images in the order given, with folders in natural order."""
    single = isinstance(inputs, str | os.PathLike | Image.Image) or (
        isinstance(inputs, np.ndarray) and inputs.ndim < 4
    )
    items: list[ImageLike] = []
    folders = []
    for item in [inputs] if single else inputs:  # type: ignore[union-attr]
        if not isinstance(item, str | os.PathLike):
            items.append(item)  # type: ignore[arg-type]
            continue
        path = Path(os.path.abspath(item))  # noqa: PTH100 (links keep their own names)
        if not path.exists():
            raise UsageError(f"{item} does not exist.")
        folders.append(path if path.is_dir() else path.parent)
        items.extend(find_images(path, skip) if path.is_dir() else [path])
    if not items:
        where = " in " + ", ".join(map(str, folders)) if folders else ""
        raise UsageError(f"Found no images{where}. coseg reads {' '.join(sorted(images.SUFFIXES))}")
    try:
        root = Path(os.path.commonpath(folders)) if folders else None
    except ValueError as error:
        raise UsageError("The inputs lie on different drives. Gather them on one.") from error

    digits = len(str(len(items) - 1))
    sources = [
        Source(item.relative_to(root).as_posix(), item)
        if isinstance(item, Path) and root
        else Source.of(item, f"image-{index:0{digits}}.png")
        for index, item in enumerate(items)
    ]
    return Collection(sources, root)


def find_images(folder: Path, skip: Sequence[Path] = ()) -> list[Path]:
    """Images below a folder, without hidden files and without what coseg itself wrote there."""
    visited = {path.resolve() for path in skip} - {folder.resolve()}

    def walk(directory: Path, outputs: frozenset[Path]) -> Iterator[Path]:
        if directory.resolve() in visited:
            return
        visited.add(directory.resolve())
        outputs |= written_files(directory)
        try:
            entries = sorted(directory.iterdir(), key=lambda path: natural_key(path.name))
        except OSError as error:
            raise UsageError(f"{directory} cannot be listed: {error.strerror}") from error
        for path in entries:
            if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS or path in outputs:
                continue
            if path.is_dir():
                yield from walk(path, outputs)
            elif path.suffix.lower() in images.SUFFIXES:
                yield path

    return list(walk(folder, frozenset()))


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts f2 before f10."""
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def folded(name: str) -> str:
    """Names that are equal in this form are one file on macOS or Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def refuse_shared_names(sources: Iterable[Source], target: Callable[[Source], str]) -> None:
    taken: dict[str, Source] = {}
    for source in sources:
        other = taken.setdefault(folded(target(source)), source)
        if other is not source:
            raise UsageError(
                f"{other.name} and {source.name} would both be written as {target(source)}. "
                "Rename one, or leave it out."
            )


def _from_array(image: object, name: str) -> Image.Image:
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not is_image or not pixels.size or pixels.dtype.kind not in "buif":
        raise UsageError(
            f"{name} is {pixels.dtype} of shape {pixels.shape}. Expected a path, a PIL image, or "
            "numbers of shape (height, width), (height, width, 3) or (height, width, 4)."
        )
    if pixels.dtype.kind in "if" and pixels.min() >= 0 and pixels.max() <= 255:
        is_fraction = pixels.dtype.kind == "f" and pixels.max() <= 1
        pixels = np.rint(pixels * (255 if is_fraction else 1)).astype(np.uint8)
    elif pixels.dtype not in (np.uint8, bool):
        pixels = images.to_8_bits(pixels)
    return Image.fromarray(pixels)
