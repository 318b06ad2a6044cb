"""The images of a run, whether they are files, arrays or PIL images."""

import os
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from coseg.core.arrays import Array, Shape
from coseg.core.errors import ReadError, UsageError
from coseg.core.files import digest, file_digest
from coseg.core.guidance import Guidance, Marks
from coseg.core.picture import Picture
from coseg.reading import images
from coseg.reading.memory import snapshot
from coseg.reading.written import written_files

if TYPE_CHECKING:
    from coseg.reading.guidance import LazyGuidance

PathLike = str | os.PathLike[str]
ImageLike = PathLike | Array | Image.Image
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True)
class Moment:
    """Where a frame lies in its clip."""

    time: float
    frame: int | None = None
    shot: int | None = None


@dataclass(eq=False)
class Source:
    """An image and its guidance, neither of which is in memory until it is read."""

    name: str
    """A POSIX path below the input folder, or a numbered name for an image in memory."""
    content: Path | Image.Image
    guidance: LazyGuidance | None = field(default=None, kw_only=True)
    moment: Moment | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, image: ImageLike, name: str, *, is_mask: bool = False) -> Source:
        if isinstance(image, str | os.PathLike):
            return cls(name, Path(image))
        return cls(name, snapshot(image, name, is_mask=is_mask))

    @property
    def path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    @property
    def is_guided(self) -> bool:
        return self.guidance is not None and self.guidance.given

    @property
    def marks(self) -> Marks:
        return self.guidance.marks if self.guidance else Marks()

    @property
    def key(self) -> str | None:
        """Identifies the image with its guidance. None if a file cannot be read."""
        try:
            return digest(self.digest, self.guidance.key if self.guidance else None)
        except ReadError:
            return None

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
        return self.guide(self.read_pixels())

    def read_pixels(self, pixels: int | None = None) -> Picture:
        """Without the guidance. If only so many `pixels` are needed, it may be decoded smaller."""
        with self.open() as image:
            rgb, opaque = images.as_displayed(image, pixels)
        if pixels is None:
            self.shape = rgb.shape[:2]
        return Picture(rgb, Guidance(opaque=opaque))

    def guide(self, picture: Picture) -> Picture:
        """Add the guidance to what `read_pixels` gave."""
        return self.guidance.applied_to(picture, self.shape) if self.guidance else picture


@dataclass(frozen=True)
class Collection:
    sources: list[Source]
    root: Path | None
    """The folder that the files lie below."""
    searched: Sequence[Path] = field(default=(), kw_only=True)
    """The folders that were read in full."""


def collect(inputs: ImageLike | Iterable[ImageLike], skip: Sequence[Path] = ()) -> Collection:
    """The images in the order given, with folders in natural order."""
    single = isinstance(inputs, str | os.PathLike | Image.Image) or (
        isinstance(inputs, np.ndarray) and inputs.ndim < 4
    )
    items: list[Path | Image.Image] = []
    folders, searched = [], []
    for item in [inputs] if single else inputs:  # type: ignore[union-attr]
        if not isinstance(item, str | os.PathLike):
            # Copied at once, since an iterator may fill the same buffer again.
            items.append(snapshot(item, f"Image {len(items)}"))
            continue
        path = Path(os.path.abspath(item))  # noqa: PTH100 (links keep their own names)
        if not path.exists():
            raise UsageError(f"{item} does not exist.")
        folders.append(path if path.is_dir() else path.parent)
        searched += [path] * path.is_dir()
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
        else Source(f"image-{index:0{digits}}.png", item)
        for index, item in enumerate(items)
    ]
    return Collection(sources, root, searched=searched)


def find_images(folder: Path, skip: Sequence[Path] = ()) -> list[Path]:
    return find_files(folder, images.SUFFIXES, skip)


def find_files(folder: Path, suffixes: Container[str], skip: Sequence[Path] = ()) -> list[Path]:
    """Files below a folder, without hidden files and without what coseg itself wrote there."""
    visited = {path.resolve() for path in skip} - {folder.resolve()}
    files = {path for path in visited if path.suffix.lower() in suffixes}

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
            elif path.suffix.lower() in suffixes and not (files and path.resolve() in files):
                yield path

    return list(walk(folder, frozenset()))


def named_paths(*arguments: object) -> list[Path]:
    """Those of some arguments that are paths."""
    return [Path(each) for each in arguments if isinstance(each, str | os.PathLike)]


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
