"""A clip: the frames of a video file, of a folder, or in memory, as sources with times."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from coseg.core.arrays import Shape
from coseg.core.errors import ReadError, UsageError
from coseg.core.files import digest
from coseg.core.picture import Picture
from coseg.reading.sources import Collection, ImageLike, Moment, Source, collect

if TYPE_CHECKING:
    from coseg.reading.video import Video

FOLDER_RATE = 25
_LEAST_DIGITS = 5
_NO_IMAGE = Image.new("RGB", (0, 0))


@dataclass(eq=False)
class Frame(Source):
    """A frame of a video file. It is decoded when asked for."""

    video: Video
    number: int

    @property
    def label(self) -> str:
        return f"frame {self.number} of {self.video.path}"

    @cached_property
    def digest(self) -> str:
        return digest(self.video.digest, self.number)

    @cached_property
    def shape(self) -> Shape:
        return self.video.shape

    def open(self) -> AbstractContextManager[Image.Image]:
        return nullcontext(Image.fromarray(self.video.frame(self.number)))

    def read_pixels(self, pixels: int | None = None) -> Picture:
        return Picture(self.video.frame(self.number))


@dataclass(frozen=True)
class Clip(Collection):
    """`root` is the video file, if there is one."""

    video: Video | None
    shape: Shape

    @property
    def times(self) -> list[float]:
        return (
            self.video.times if self.video else [n / FOLDER_RATE for n in range(len(self.sources))]
        )

    @property
    def rate(self) -> Fraction:
        """Frames a second. If that varies, it is the usual number."""
        return self.video.rate if self.video else Fraction(FOLDER_RATE)

    @property
    def pixel_aspect(self) -> Fraction | int:
        return self.video.pixel_aspect if self.video else 1

    @property
    def damage(self) -> dict[str, str]:
        """The video's name and what is wrong with it, if anything is."""
        if not (self.video and self.video.is_damaged):
            return {}
        name = self.video.path.name
        return {
            name: f"{name} is truncated or damaged, so frames may be missing or garbled. "
            f"The {len(self.sources)} that it has, up to {self.times[-1]:.1f} s, were used."
        }

    def close(self) -> None:
        if self.video:
            self.video.close()


def open_clip(clip: ImageLike | Iterable[ImageLike], skip: Sequence[Path] = ()) -> Clip:
    if isinstance(clip, str | os.PathLike) and Path(clip).is_file():
        from coseg.reading.video import Video

        video = Video(Path(clip).absolute())
        count = len(video.times)
        digits = max(_LEAST_DIGITS, len(str(count - 1)))
        frames: list[Source] = [
            Frame(f"{number:0{digits}}.png", _NO_IMAGE, video, number) for number in range(count)
        ]
        return _timed(Clip(frames, video.path, video, video.shape))

    found = collect(clip, skip)
    first_of: dict[Shape, Source] = {}
    for source in found.sources:
        with suppress(ReadError):  # The run names the broken frame and goes on.
            first_of.setdefault(source.shape, source)
    if not first_of:
        raise ReadError(f"None of the {len(found.sources)} frames can be opened.")
    if len(first_of) > 1:
        sizes = [f"{source.name} is {shape[1]}x{shape[0]}" for shape, source in first_of.items()]
        raise UsageError(
            f"Frames must have one size, but {sizes[0]} and {sizes[1]}. "
            "For separate photos, use coseg segment."
        )
    return _timed(
        Clip(found.sources, found.root, None, next(iter(first_of)), searched=found.searched)
    )


def _timed(clip: Clip) -> Clip:
    for number, (source, time) in enumerate(zip(clip.sources, clip.times)):
        source.moment = Moment(round(time, 6), number)
    return clip
