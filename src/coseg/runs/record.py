"""A run's files in its output folder: writing them, and recognising them next time."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coseg.arrays import Mask, Rgb
from coseg.errors import ReadError
from coseg.files import page, report
from coseg.files.atomic import write_atomically
from coseg.files.masks import encode_mask
from coseg.files.objects import StoredObject, read_object
from coseg.files.output import STATE, OutputFolder
from coseg.files.sources import Source, refuse_shared_names
from coseg.methods import Learned
from coseg.runs.result import Outcome

OBJECT, PAGE = "object.npz", "index.html"
_ORIGIN = f"{STATE}/origin.json"
_GLIMPSES = "previews/objects/"


def mask_name(source: Source) -> str:
    return f"masks/{source.stem}.png"


class Record:
    def __init__(
        self, output: Path, sources: Sequence[Source], root: Path | None, inputs: Sequence[Path]
    ) -> None:
        refuse_shared_names(sources, mask_name)
        self.folder = OutputFolder(output, inputs)
        self._root = root
        masks = [mask_name(source) for source in sources]
        self.folder.check([report.NAME, PAGE, *masks, *map(page.preview_name, masks)])
        if not self.folder.is_input(OBJECT):
            self.folder.check([OBJECT])

    def recall_object(self, key: str) -> StoredObject | None:
        return read_object(self.folder.root / OBJECT) if self.folder.recall(OBJECT, key) else None

    def begin(self, learned: Learned, stored: StoredObject, key: str | None) -> None:
        """Save the object. The old report goes, since its masks are about to be replaced."""
        folder = self.folder
        folder.discard(report.NAME)
        folder.discard(PAGE)
        if folder.is_input(OBJECT):
            return
        if not (key and folder.recall(OBJECT, key)):
            for name in folder.names(_GLIMPSES):
                folder.discard(name)
        for number, glimpses in enumerate(learned.glimpses, 1):
            strip = page.side_by_side([page.overlay(*glimpse) for glimpse in glimpses])
            folder.write(f"{_GLIMPSES}{number}.jpg", page.encode_preview(strip))
        folder.write(OBJECT, stored.encode(), key)

    def recall(self, source: Source, key: str) -> Outcome | None:
        name = mask_name(source)
        entry = self.folder.recall(name, key)
        if entry and self.folder.recall(page.preview_name(name), key):
            return Outcome(source, self.folder.root / name, entry["facts"])
        return None

    def keep(
        self, source: Source, image: Rgb, mask: Mask, key: str, facts: dict[str, Any]
    ) -> Outcome:
        name = mask_name(source)
        self.folder.write(page.preview_name(name), page.preview(image, mask), key)
        self.folder.write(
            name, encode_mask(mask), key, facts=facts, image=source.name, image_sha256=source.digest
        )
        return Outcome(source, self.folder.root / name, facts)

    def finish(
        self,
        outcomes: Sequence[Outcome],
        stored: StoredObject,
        settings: Mapping[str, Any],
        exports: dict[str, Any],
        figures: tuple[str, Sequence[page.Figure]] | None = None,
    ) -> None:
        images, failed = [], []
        for outcome in sorted(outcomes, key=lambda outcome: outcome.source.name):
            source = outcome.source
            if isinstance(outcome.mask, ReadError):
                error = str(outcome.mask).replace(source.label, source.name)
                failed.append({"image": source.name, "error": error})
                self._discard_mask(mask_name(source))
            else:
                facts = dict(sorted(outcome.facts.items()))
                images.append({"image": source.name, "mask": mask_name(source), **facts})
        self._follow_inputs()
        pick = stored.header["pick"]
        content = report.Report(
            images, failed, {**settings, "pick": pick}, stored.header["things"], exports
        )
        self.folder.write(PAGE, page.render_page(content, *(figures or self._runners_up(pick))))
        self.folder.write(report.NAME, content.encode())

    def _runners_up(self, pick: int) -> tuple[str, list[page.Figure]]:
        names = sorted(name for name in self.folder.names(_GLIMPSES) if self.folder.facts(name))
        return "These pictures have more than one thing in common", [
            (
                f"Object {number}: "
                + ("chosen" if number == pick else f"take it with --pick {number}"),
                name,
            )
            for number, name in enumerate(names, 1)
        ]

    def _follow_inputs(self) -> None:
        """Note where the images are, and drop the masks of images since deleted from there."""
        root, output = self._root, self.folder.root
        if root is None:
            (output / _ORIGIN).unlink(missing_ok=True)
            return
        if input_root(output) == root.resolve():
            for name in self.folder.names("masks/"):
                facts = self.folder.facts(name)
                if facts and not (root / facts["image"]).exists():
                    self._discard_mask(name)
        places = [str(root.resolve())]
        if root.resolve().anchor == output.resolve().anchor:
            places.append(os.path.relpath(root.resolve(), output.resolve()))
        write_atomically(output / _ORIGIN, report.encode_json({"version": 1, "inputs": places}))

    def _discard_mask(self, name: str) -> None:
        self.folder.discard(name)
        self.folder.discard(page.preview_name(name))


def input_root(output: Path) -> Path | None:
    """The folder that the last run read, even if it has been moved along with the output."""
    try:
        places = json.loads((output / _ORIGIN).read_bytes())["inputs"]
        return next(
            ((output / place).resolve() for place in places if (output / place).is_dir()), None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
