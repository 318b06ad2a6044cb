"""Both stages of a search, for one query."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from coseg.core.arrays import Array, Mask
from coseg.core.workers import Map
from coseg.search.describe import Words
from coseg.search.query import Query
from coseg.search.settings import SearchSettings
from coseg.search.shortlist import shortlist


@dataclass(frozen=True)
class Hit:
    image: str
    """Its path below the indexed folder."""
    score: float
    """Higher is closer. The same picture scores about 1."""
    region: Mask = field(repr=False, compare=False)
    """What it shares with the query, on a coarse grid that covers the picture."""


Fetch = Callable[[Iterable[int]], Mapping[int, tuple[str, Words]]]
"""The names and words of some rows, without the rows whose pictures are gone."""


def rank(
    query: Query,
    regions: Array,
    live: Array,
    fetch: Fetch,
    top: int,
    settings: SearchSettings,
    map_: Map,
) -> list[Hit]:
    """The best `top` of the `live` rows, best first."""
    count, share = max(top, settings.shortlist), settings.second_stage
    if not len(live):
        return []
    while True:
        rows, scores = shortlist(
            regions, live, query.vector, query.discounts, count, settings.neighbours, map_
        )
        first = dict(zip(rows.tolist(), scores.tolist()))
        fetched = fetch(first)
        if len(fetched) >= top or count >= len(live):
            break
        count *= 2
    hits = []
    for row, (name, words) in fetched.items():
        second, region = query.compare(words)
        hits.append(Hit(name, round((1 - share) * first[row] + share * second, 4), region))
    return sorted(hits, key=lambda hit: (-hit.score, hit.image))[:top]
