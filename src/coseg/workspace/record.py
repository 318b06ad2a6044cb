"""A run's files in its output folder: writing them, and recognising them next time."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coseg.core.errors import ReadError
from coseg.core.files import write_atomically
from coseg.core.method import Learned
from coseg.reading.sources import Source, refuse_shared_names
from coseg.reports import page
from coseg.tasks.cutting import Cut
from coseg.tasks.result import Outcome
from coseg.workspace import report
from coseg.workspace.ledger import STATE, OutputFolder, find_place, places_of
from coseg.workspace.object_file import StoredObject, read_object

OBJECT, PAGE, TRANSFORMS, CROPS = "object.npz", "index.html", "transforms.json", "aligned/"
SUMMARY, MOVIES = "summary.png", ("overlay.mp4", "cutout.webm")
_ORIGIN = f"{STATE}/origin.json"
_FIGURES = "previews/figures/"


def mask_name(source: Source) -> str:
    return f"masks/{source.stem}.png"


def figure_name(number: int) -> str:
    return f"{_FIGURES}{number}.jpg"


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
        for name in (PAGE, TRANSFORMS, SUMMARY, *MOVIES, *folder.names(CROPS)):
            folder.discard(name)
        if folder.is_input(OBJECT):
            return
        if not (key and folder.recall(OBJECT, key)):
            for name in folder.names(_FIGURES):
                folder.discard(name)
        for number, figure in enumerate(learned.figures, 1):
            folder.write(figure_name(number), page.encode_preview(figure))
        folder.write(OBJECT, stored.encode(), key)

    def recall(self, source: Source, key: str) -> Outcome | None:
        name = mask_name(source)
        entry = self.folder.recall(name, key)
        if entry and self.folder.recall(page.preview_name(name), key):
            return Outcome(source, self.folder.root / name, entry["facts"])
        return None

    def keep(self, source: Source, cut: Cut, key: str) -> Outcome:
        name = mask_name(source)
        self.folder.write(page.preview_name(name), cut.preview or b"", key)
        self.folder.write(
            name, cut.png, key, facts=cut.facts, image=source.name, image_sha256=source.digest
        )
        return Outcome(source, self.folder.root / name, cut.facts)

    def finish(
        self,
        outcomes: Sequence[Outcome],
        failures: Mapping[str, str],
        stored: StoredObject,
        settings: Mapping[str, Any],
        exports: dict[str, Any],
        captions: Sequence[str],
    ) -> None:
        images, failed = [], [{"image": name, "error": why} for name, why in failures.items()]
        for outcome in sorted(outcomes, key=lambda outcome: outcome.source.name):
            source = outcome.source
            if isinstance(outcome.mask, ReadError):
                error = str(outcome.mask).replace(source.label, source.name)
                failed.append({"image": source.name, "error": error})
                self._discard_mask(mask_name(source))
            else:
                facts = dict(sorted(outcome.facts.items()))
                images.append({"image": source.name, "mask": mask_name(source), **facts})
        self._follow_inputs({outcome.source.name for outcome in outcomes})
        pick = stored.header["pick"]
        content = report.Report(
            images, failed, {**settings, "pick": pick}, stored.header["things"], exports
        )
        lead = next((name for name in (SUMMARY, MOVIES[0]) if self.folder.facts(name)), None)
        self.folder.write(PAGE, page.render_page(content, lead, *self._figures(captions, pick)))
        self.folder.write(report.NAME, content.encode())

    def _figures(self, captions: Sequence[str], pick: int) -> tuple[str, list[page.Figure]]:
        """A heading, and the method's figures. Those without captions show the runners-up."""
        names = sorted(name for name in self.folder.names(_FIGURES) if self.folder.facts(name))
        if captions:
            return "The group in its common window", list(zip(captions, names))
        uses = [
            "chosen" if n == pick else f"take it with --pick {n}" for n in range(1, len(names) + 1)
        ]
        captions = [f"Object {number}: {use}" for number, use in enumerate(uses, 1)]
        return "These pictures have more than one thing in common", list(zip(captions, names))

    def _follow_inputs(self, current: set[str]) -> None:
        """Note where the images are, and drop the masks of images since deleted from there."""
        root, output = self._root, self.folder.root
        if root is None:
            (output / _ORIGIN).unlink(missing_ok=True)
            return
        if root.is_file() or input_root(output) == root.resolve():
            for name in self.folder.names("masks/"):
                facts = self.folder.facts(name)
                if facts and facts["image"] not in current and not (root / facts["image"]).exists():
                    self._discard_mask(name)
        places = places_of(root, output)
        write_atomically(output / _ORIGIN, report.encode_json({"version": 1, "inputs": places}))

    def _discard_mask(self, name: str) -> None:
        self.folder.discard(name)
        self.folder.discard(page.preview_name(name))


def input_root(output: Path) -> Path | None:
    """The folder or video that the last run read, even if it has moved along with the output."""
    try:
        return find_place(output, json.loads((output / _ORIGIN).read_bytes())["inputs"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
