"""`coseg.Index`: find the pictures that hold the same object as a query."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coseg.alignment.model import CommonPose
from coseg.core.errors import ReadError, UnreadableWarning, UsageError
from coseg.core.progress import Progress
from coseg.core.resize import Box
from coseg.core.workers import Map, batch_map, parallel_map
from coseg.objects.model import SharedObjects
from coseg.reading.classes import NamedGuidance
from coseg.reading.guidance import Boxes, PerImage, Point, Points
from coseg.reading.masks import encode_mask
from coseg.reading.sources import ImageLike, PathLike, Source, collect
from coseg.reports.page import Card, render_search, way_to
from coseg.reports.previews import preview
from coseg.search.ask import meant_region, picture_query
from coseg.search.describe import Words
from coseg.search.query import ObjectQuery, Query
from coseg.search.rank import Hit, rank
from coseg.search.settings import SearchSettings
from coseg.tasks.indexing import Changes, check_model, update_index
from coseg.tasks.model import Model, given_object
from coseg.tasks.recipe import Recipe, colour_outliner
from coseg.workspace.index import IndexFolder
from coseg.workspace.ledger import Ledger
from coseg.workspace.object_file import ObjectFile

PAGE = "search.html"
_PREVIEW_PIXELS = 120_000


@dataclass(frozen=True)
class Answer:
    query: str
    hits: list[Hit]
    preview: bytes | None = field(default=None, repr=False)


class Index:
    """A searchable collection. `Index(path)` opens one, and `Index.build` makes or updates one."""

    changes: Changes
    """What `build` did."""

    def __init__(self, path: PathLike, *, model: PathLike | None = None, device: str = "cpu"):
        self._folder = IndexFolder(Path(path))
        self._regions, self._live = self._folder.regions()
        self._recipe = Recipe(model=model, device=device)
        self._backbone = self._recipe.backbone(Progress(False))
        self._settings = SearchSettings()
        check_model(self._folder, self._backbone)

    @classmethod
    def build(
        cls,
        folder: PathLike,
        output: PathLike,
        *,
        model: PathLike | None = None,
        device: str = "cpu",
        scheduler: str | Executor | None = None,
        progress: bool = False,
    ) -> Index:
        """Index the pictures below `folder`. Only new, changed and deleted files are touched."""
        bars = Progress(progress)
        # The index is its own cache.
        network = Recipe(model=model, device=device).backbone(bars).remembering(None)
        with parallel_map() as local, batch_map(scheduler, local) as map_:
            changes = update_index(Path(folder), Path(output), network, bars, map_)
        for message in changes.failures.values():
            warnings.warn(message, UnreadableWarning, stacklevel=2)
        index = cls(output, model=model, device=device)
        index.changes = changes
        return index

    def __len__(self) -> int:
        return len(self._live)

    def search(
        self,
        query: ImageLike | None = None,
        *,
        top: int = 10,
        example: ImageLike | None = None,
        strokes: ImageLike | None = None,
        box: Box | None = None,
        point: Point | Sequence[Point] | None = None,
        object: PathLike | Model | None = None,
        pick: int | None = None,
    ) -> list[Hit]:
        """The `top` pictures for one query, best first.

        example, strokes, box, point: guidance that says which object is meant.
        object, pick: an object.npz, or `result.object`, in place of a picture.
        """
        if (query is None) == (object is None):
            raise UsageError("Search for one thing: a picture, or an object.")
        answers = self.search_each(
            [] if query is None else [query],
            top=top,
            examples=None if example is None else {0: example},
            strokes=None if strokes is None else {0: strokes},
            box=None if box is None else {0: box},
            point=None if point is None else {0: point},
            object=object,
            pick=pick,
        )
        return answers[0].hits

    def search_each(
        self,
        queries: Iterable[ImageLike],
        *,
        top: int = 10,
        examples: PerImage | None = None,
        strokes: PerImage | None = None,
        box: Boxes | None = None,
        point: Points | None = None,
        object: PathLike | Model | None = None,
        pick: int | None = None,
        output: PathLike | None = None,
    ) -> list[Answer]:
        """Several queries, with guidance as for `cosegment`. `output` gets `search.html`."""
        queries = list(queries)
        if top < 1:
            raise UsageError(f"`top=` must be at least 1; got {top}.")
        if not queries and (object is None or examples or strokes or box or point):
            raise UsageError("Give a picture to search for, or `object=` by itself.")
        guidance = NamedGuidance(examples, strokes, box, point)
        sources = collect(queries, guidance.skipped).sources if queries else []
        guidance.sort(sources)
        guidance.attach_as_one("a search", Progress(False).warn)
        ledger = None if output is None else Ledger(Path(output))
        if ledger:
            ledger.check([PAGE])
        with parallel_map() as map_:
            # One query spreads its scan over the cores; several take a core each.
            outer, inner = (map_, map) if len(sources) > 1 else (map, map_)
            answers = list(outer(lambda s: self._answer(s, top, inner, bool(ledger)), sources))
            if file := given_object(object, {"auto": "auto", "align": "align"}, None):
                name = "object" if isinstance(object, Model) else Path(str(object)).name
                answers.append(Answer(name, self._rank(self._object_query(file, pick), top, map_)))
            if ledger:
                with ledger.writing():
                    ledger.write(PAGE, self._page(answers, ledger.root, map_))
                if ledger.blocked:
                    raise UsageError(ledger.blocked[PAGE])
        return answers

    def _answer(self, source: Source, top: int, map_: Map, with_preview: bool) -> Answer:
        picture = source.read()
        mask = meant_region(picture, lambda: self._recipe.object_method(Progress(False)))
        if mask is not None and not mask.any():
            raise UsageError(f"The guidance for {source.name} marks no object.")
        hits = self._rank(picture_query(picture, mask, self._backbone, self._settings), top, map_)
        shown = preview(picture.rgb, mask, _PREVIEW_PIXELS) if with_preview else None
        return Answer(source.name, hits, shown)

    def _object_query(self, file: ObjectFile, pick: int | None) -> Query:
        learned = file.learned if pick is None else file.learned.choosing(pick)
        learned.check_backbone(self._backbone.identity)
        objects = learned.objects if isinstance(learned, CommonPose) else learned
        if not (isinstance(objects, SharedObjects) and objects.model):
            raise UsageError("That file holds no object: its pictures had none in common.")
        objects.check_width(self._backbone.width)
        return ObjectQuery(objects.model.classifier, self._folder.width, self._settings)

    def _rank(self, query: Query, top: int, map_: Map) -> list[Hit]:
        return rank(query, self._regions, self._live, self._fetch, top, self._settings, map_)

    def _fetch(self, rows: Iterable[int]) -> dict[int, tuple[str, Words]]:
        """Pictures that were deleted or replaced since they were indexed are no hits."""
        found = self._folder.read(rows).items()
        return {
            row: (entry.name, words)
            for row, (entry, words) in found
            if self._folder.is_current(entry)
        }

    def _page(self, answers: Sequence[Answer], output: Path, map_: Map) -> bytes:
        def card(hit: Hit) -> Card:
            source = Source(hit.image, (self._folder.images or Path()) / hit.image)
            try:
                small = source.read_pixels(_PREVIEW_PIXELS).shrunk(_PREVIEW_PIXELS)
            except ReadError:
                return Card(hit.image, hit.score, None)
            scores = np.where(hit.region, 1.0, -1.0)
            mask = colour_outliner().prepare(small.rgb).cut(scores, small.guidance)
            photo = way_to(source.path, output) if source.path else None
            return Card(hit.image, hit.score, preview(small.rgb, mask), photo, encode_mask(mask))

        return render_search(
            [(Card(a.query, 1, a.preview), list(map_(card, a.hits))) for a in answers],
            self._folder.root.resolve().name,
        )
