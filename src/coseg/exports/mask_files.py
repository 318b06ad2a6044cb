"""Formats that are one black and white PNG for each image. They differ in names and grids."""

import json
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from coseg.core.errors import UsageError
from coseg.core.files import encode_json
from coseg.core.resize import resize_mask
from coseg.core.segmentation import Segmentation
from coseg.exports.base import Format, ReadOriginal, stored_mask
from coseg.exports.options import ExportOptions
from coseg.reading import images
from coseg.reading.masks import encode_mask
from coseg.reading.originals import upright_copy, upright_name
from coseg.reading.sources import Source


class Templated(Format):
    def names(self, source: Source) -> list[str]:
        path, template = PurePosixPath(source.name), self.options.template
        fields = {"folder": str(path.parent), "stem": path.stem, "name": path.name}
        try:
            name = PurePosixPath(template.replace("\\", "/").format(filename=path.stem, **fields))
        except (KeyError, IndexError, ValueError, AttributeError) as error:
            raise UsageError(
                f"The template {template!r} may use {{folder}}, {{stem}} and {{name}}."
            ) from error
        if (
            name.is_absolute()
            or ".." in name.parts
            or ":" in template
            or name.suffix.lower() != ".png"
        ):
            raise UsageError(
                f"The template {template!r} must give a relative name that ends in .png."
            )
        return [name.as_posix()]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        return [encode_mask(stored_mask(source, found) if self.options.stored_grid else found.mask)]


class Colmap(Format):
    def names(self, source: Source) -> list[str]:
        return [f"masks/{source.name}.png"]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        return [encode_mask(stored_mask(source, found))]


class Meshroom(Colmap):
    def names(self, source: Source) -> list[str]:
        return [f"masks/{PurePosixPath(source.name).stem}.png"]


class Kohya(Format):
    """The trainer ignores EXIF: `masks` fits the stored images, `upright` holds turned pairs."""

    def names(self, source: Source) -> list[str]:
        stem = PurePosixPath(source.name).stem
        image = PurePosixPath(upright_name(source)).name
        names = [f"masks/{stem}.png", f"upright/masks/{stem}.png", f"upright/images/{image}"]
        return names + [f"upright/images/{stem}{path.suffix}" for path in self.companions(source)]

    def companions(self, source: Source) -> list[Path]:
        """Its captions."""
        if not source.path:
            return []
        return [*filter(Path.is_file, map(source.path.with_suffix, (".txt", ".caption")))]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        pictures = [
            encode_mask(stored_mask(source, found)),
            encode_mask(found.mask),
            upright_copy(source),
        ]
        return pictures + [path.read_bytes() for path in self.companions(source)]


class Nerfstudio(Format):
    """Masks at every size that it trains on, and a copy of `transforms.json` that names them."""

    _FACTORS = (2, 4, 8)

    def __init__(self, options: ExportOptions, sources: Sequence[Source]) -> None:
        super().__init__(options, sources)
        first = sources[0].content
        folders = (
            list(first.parents)[: sources[0].name.count("/") + 2] if isinstance(first, Path) else []
        )
        found = (folder / "transforms.json" for folder in folders)
        self._file = next((path for path in found if path.is_file()), None)
        if self._file:
            self.shared_names = ("transforms.json",)
            self._transforms(sources)

    def names(self, source: Source) -> list[str]:
        name = PurePosixPath(source.name).stem
        return [f"masks/{name}.png", *(f"masks_{factor}/{name}.png" for factor in self._FACTORS)]

    def companions(self, source: Source) -> list[Path]:
        return [path for factor in self._FACTORS if (path := _downscaled(source, factor))]

    def files(self, source: Source, found: Segmentation, original: ReadOriginal) -> list[bytes]:
        mask = stored_mask(source, found)
        masks = [mask]
        for factor in self._FACTORS:
            shape = tuple(max(1, length // factor) for length in mask.shape)
            if smaller := _downscaled(source, factor):
                with images.opened(smaller) as image:
                    shape = image.size[::-1]
            masks.append(resize_mask(mask, shape))
        return [encode_mask(each) for each in masks]

    def shared_files(self, notes: Sequence[Any]) -> list[bytes]:
        return [encode_json(self._transforms(notes))] if self._file else []

    def _transforms(self, sources: Sequence[Source]) -> Any:
        """nerfstudio wants a mask for every frame, so frames without one are left out."""
        file = Path(self._file or "")
        masks = {Path(source.label).with_suffix(""): self.names(source)[0] for source in sources}
        try:
            content = json.loads(file.read_bytes())
            frames = []
            for frame in content["frames"]:
                path = Path(os.path.normpath(file.parent / frame["file_path"].replace("\\", "/")))
                if mask := masks.get(path.with_suffix("")) or masks.get(path):
                    frames.append({**frame, "mask_path": mask})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{file} is not nerfstudio's list of frames ({error!r}).") from error
        if sources and not frames:
            raise UsageError(
                f"{file} names none of these images. Segment the folder that it names."
            )
        return {**content, "frames": frames}


def _downscaled(source: Source, factor: int) -> Path | None:
    """nerfstudio's smaller copy of a picture, if there is one."""
    if not (path := source.path):
        return None
    smaller = path.parent.parent / f"{path.parent.name}_{factor}" / path.name
    return smaller if smaller.is_file() else None
