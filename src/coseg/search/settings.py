"""The tuned constants of search. Those of describing are part of the index format."""

from dataclasses import dataclass

PATCHES = 500
WORDS = 32
"""Groups of similar patches that stand for a picture when it is compared closely."""
REGIONS = 8
"""Vectors for each picture in the first stage: one for the whole, and the rest for its parts."""


@dataclass(frozen=True)
class SearchSettings:
    shortlist: int = 20
    """At least so many results go on to the second stage."""
    part_discount: float = 0.1
    """With no guidance the whole picture is the query, so a match with a part counts less."""
    neighbours: int = 8
    """The query and each result are joined by so many, before the shortlist is put in order."""
    colour: float = 0.6
    """The weight of colour beside deep features in the second stage."""
    least_shared: float = 0.7
    """A word is shared if it matches this well, relative to the best match."""
    smoothness: float = 0.03
    second_stage: float = 0.6
    """Its share of the final score."""
