"""What a search asks for, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from scrapix_scrapy.search.facets import Facets
from scrapix_scrapy.search.filters import Filter


@dataclass(frozen=True)
class SearchRequest:
    query: str
    limit: int = 20
    offset: int = 0
    filter: Filter | None = None
    facets: Sequence[str] = ()
    sort: Sequence[str] = ()


@dataclass(frozen=True)
class Hit:
    document: dict[str, Any]
    snippet: list[tuple[str, bool]]
    """A few words around the match, in pieces: each is plain text and whether it matched."""
    heading: str = ""
    """Of the section that matched best."""
    anchor: str | None = None
    coverage: float = 1
    """The share of the query, by weight, that the document has."""


@dataclass(frozen=True)
class Results:
    hits: list[Hit] = field(default_factory=list)
    total: int = 0
    """An estimate, which is more than `offset + limit` whenever there are further hits."""
    facets: Facets = field(default_factory=dict)


def hit_label(hit: dict[str, Any]) -> str:
    """For a hit of a reply: the page's title, and the section's heading if that adds to it."""
    title, heading = hit["_section"]["title"], hit["_section"]["heading"]
    return " > ".join(filter(None, [title, "" if heading in title else heading])) or "(no title)"
