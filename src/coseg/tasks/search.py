"""`coseg.Index`: find the pictures that hold the same object as a query."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coseg.core.arrays import Mask, Rgb
from coseg.core.errors import ReadError, UnreadableWarning, UsageError
from coseg.core.guidance import Box, Map, Picture
from coseg.core.progress import Progress
from coseg.core.resize import shrink
from coseg.core.workers import batch_map, parallel_map
from coseg.objects.method import DeepMethod
from coseg.objects.settings import Settings
from coseg.outlines.colour import cut_outline
from coseg.reading.guidance import Boxes, Guided, PerImage, attach_guidance
from coseg.reading.sources import ImageLike, PathLike, Source, collect
from coseg.reports import page
from coseg.search.ask import picture_query
from coseg.search.query import ObjectQuery, Query
from coseg.search.settings import SearchSettings
from coseg.search.shortlist import shortlist
from coseg.tasks.configure import backbone
from coseg.tasks.indexing import Changes, check_model, update_index
from coseg.tasks.job import named_paths
from coseg.tasks.objects import picked, saved_object, using_object
from coseg.workspace.index import IndexFolder
from coseg.workspace.ledger import OutputFolder
from coseg.workspace.object_file import StoredObject

PAGE = "search.html"
_PREVIEW_PIXELS = 120_000


@dataclass(frozen=True)
class Hit:
    image: str
    """Its path below the indexed folder."""
    score: float
    """Higher is closer. The same picture scores about 1."""
    region: Mask = field(repr=False, compare=False)
    """What it shares with the query, on a coarse grid that covers the picture."""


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
        self._deep = DeepMethod(backbone(model, device, Progress(False)), Settings())
        self._settings = SearchSettings()
        check_model(self._folder, self._deep.backbone)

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
    ) -> "Index":
        """Index the pictures below `folder`. Only new, changed and deleted files are touched."""
        bars = Progress(progress)
        # The index is its own cache.
        network = backbone(model, device, bars).remembering(None)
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
        object: PathLike | StoredObject | None = None,
        pick: int | None = None,
    ) -> list[Hit]:
        """The `top` pictures for one query, best first.

        example, strokes, box: a mask, strokes or (x0, y0, x1, y1) that says which object is meant.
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
        object: PathLike | StoredObject | None = None,
        pick: int | None = None,
        output: PathLike | None = None,
    ) -> list[Answer]:
        """Several queries, with guidance as for `cosegment`. `output` gets `search.html`."""
        queries = list(queries)
        if top < 1:
            raise UsageError(f"top must be at least 1; got {top}.")
        if not queries and (object is None or examples or strokes or box):
            raise UsageError("Give a picture to search for, or --object by itself.")
        sources = collect(queries, named_paths(examples, strokes)).sources if queries else []
        items = attach_guidance(sources, examples, strokes, box)
        folder = None if output is None else OutputFolder(Path(output))
        if folder:
            folder.check([PAGE])
        with parallel_map() as map_:
            # One query spreads its scan over the cores; several take a core each.
            outer, inner = (map_, map) if len(items) > 1 else (map, map_)
            answers = list(outer(lambda item: self._answer(item, top, inner, bool(folder)), items))
            if stored := saved_object(object, {"auto": "auto", "align": "align"}, None):
                name = "object" if isinstance(object, StoredObject) else Path(str(object)).name
                answers.append(
                    Answer(name, self._rank(self._object_query(stored, pick), top, map_))
                )
            if folder:
                with folder.writing():
                    folder.write(PAGE, self._page(answers, map_))
        return answers

    def _answer(self, item: Guided, top: int, map_: Map, with_preview: bool) -> Answer:
        picture, mask = item.read(), None
        if item.has_guidance:
            mask = self._meant(picture)
            if not mask.any():
                raise UsageError(f"The guidance for {item.source.name} marks no object.")
        elif (opaque := picture.guidance.opaque) is not None and opaque.any():
            mask = opaque
        query = picture_query(picture, mask, self._deep.backbone, self._settings)
        preview = _preview(picture.rgb, mask) if with_preview else None
        return Answer(item.source.name, self._rank(query, top, map_), preview)

    def _meant(self, picture: Picture) -> Mask:
        if picture.guidance.example is not None:
            return picture.guidance.enforce(np.zeros(picture.shape, bool), True, False)
        deep = DeepMethod(self._deep.backbone, Settings())
        return deep.finder_of(deep.learn([picture.shrunk()], map).object.arrays)(picture).mask

    def _object_query(self, stored: StoredObject, pick: int | None) -> Query:
        with using_object():
            self._deep.check_model(stored)
            thing = self._deep.thing(stored.arrays, picked(stored, pick).header["pick"])
        if thing is None:
            raise UsageError("That file holds no object: its pictures had none in common.")
        return ObjectQuery(thing.classifier, self._folder.width, self._settings)

    def _rank(self, query: Query, top: int, map_: Map) -> list[Hit]:
        if not len(self):
            return []
        settings, share = self._settings, self._settings.second_stage
        count = max(top, settings.shortlist)
        rows, scores = shortlist(
            self._regions,
            self._live,
            query.vector,
            query.discounts,
            count,
            settings.neighbours,
            map_,
        )
        first = dict(zip(rows.tolist(), scores.tolist()))
        hits = []
        for row, (entry, words) in self._folder.read(first).items():
            second, region = query.compare(words)
            hits.append(
                Hit(entry.name, round((1 - share) * first[row] + share * second, 4), region)
            )
        return sorted(hits, key=lambda hit: (-hit.score, hit.image))[:top]

    def _page(self, answers: Sequence[Answer], map_: Map) -> bytes:
        def card(hit: Hit) -> page.Result:
            try:
                picture = Source(hit.image, (self._folder.images or Path()) / hit.image).read()
            except ReadError:
                return hit.image, hit.score, None
            picture = picture.shrunk(_PREVIEW_PIXELS)
            mask = cut_outline(picture, np.where(hit.region, 1.0, -1.0), Settings())
            return hit.image, hit.score, _preview(picture.rgb, mask)

        return page.render_search([(a.query, a.preview, list(map_(card, a.hits))) for a in answers])


def _preview(image: Rgb, mask: Mask | None) -> bytes:
    if mask is None:
        return page.encode_preview(shrink(image, _PREVIEW_PIXELS))
    return page.preview(image, mask, _PREVIEW_PIXELS)
