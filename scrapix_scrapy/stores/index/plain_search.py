"""Filters, facets and sections for a back end that has only `search` and `nearest`."""

from collections.abc import Callable, Sequence

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.search.candidates import with_sections
from scrapix_scrapy.search.facets import count_facets
from scrapix_scrapy.search.filters import parse_filter
from scrapix_scrapy.search.hits import Hit, Results, SearchRequest
from scrapix_scrapy.search.passages import page_id_of
from scrapix_scrapy.stores.index.base import Index

MAX_HITS_READ = 10_000


def find(index: Index, request: SearchRequest) -> Results:
    if (results := find_natively(index, request)) is not None:
        return results
    if request.sort:
        raise ConfigError("`sort` needs Meilisearch or another back end that supports it")
    end = request.offset + request.limit
    # One more than was asked for tells whether there is a next page.
    wanted = max(end + 1, MAX_HITS_READ if request.facets else 0)
    hits = _passing(lambda count: index.search(request.query, count), request, wanted)
    facets = count_facets((hit.document for hit in hits), request.facets)
    return Results(with_sections(request.query, hits[request.offset : end]), len(hits), facets)


def find_natively(index: Index, request: SearchRequest) -> Results | None:
    """In the service's own order."""
    asked = {"q": request.query, "limit": request.limit, "offset": request.offset}
    asked |= {"filter": request.filter, "sort": list(request.sort) or None}
    reply = index.native_search(
        asked | ({"facets": list(request.facets)} if request.facets else {})
    )
    if reply is None:
        return None
    if request.facets and "facetDistribution" not in reply:
        raise ConfigError(f"facets: {index.service} gives none")
    hits = with_sections(request.query, (Hit(each, []) for each in reply["hits"]))
    return Results(hits, reply["estimatedTotalHits"], reply.get("facetDistribution", {}))


def find_nearest(index: Index, vector: Sequence[float], request: SearchRequest) -> list[Hit]:
    hits = _passing(lambda count: index.nearest(vector, count), request, request.limit)
    return hits[: request.limit]


def _passing(best: Callable[[int], list[Hit]], request: SearchRequest, wanted: int) -> list[Hit]:
    """Asks for ever more hits, until enough pages have passed the filter."""
    passes, count = parse_filter(request.filter), wanted
    while True:
        found = best(count)
        pages: dict[str, Hit] = {}
        for hit in found:
            if passes(hit.document):
                pages.setdefault(page_id_of(hit.document), hit)
        if len(pages) >= wanted or len(found) < count or count >= MAX_HITS_READ:
            return list(pages.values())
        count = min(10 * count, MAX_HITS_READ)
