"""Merges the hits by words with those by meaning."""

from collections.abc import Sequence
from dataclasses import replace

from scrapix_scrapy.search.analysis import fold
from scrapix_scrapy.search.candidates import with_sections
from scrapix_scrapy.search.facets import count_facets
from scrapix_scrapy.search.hits import Hit, Results, SearchRequest
from scrapix_scrapy.search.passages import other_text, page_id_of, text_in
from scrapix_scrapy.search.query import identifiers_in
from scrapix_scrapy.stores.index.base import Index

_CANDIDATES = 50


def hybrid_search(
    index: Index, request: SearchRequest, vector: Sequence[float], semantic_ratio: float = 0.5
) -> Results:
    """Reciprocal rank fusion. Facets count the merged hits, as every page is somewhat near."""
    end = request.offset + request.limit
    wide = replace(request, limit=max(_CANDIDATES, end + 1), offset=0, facets=())
    by_words = index.find(wide).hits if semantic_ratio < 1 else []
    by_meaning = index.find_nearest(vector, wide) if semantic_ratio > 0 else []
    # A hit that has only a part of the query counts for little.
    weights = [(1 - semantic_ratio) * max(hit.coverage**2, 0.01) for hit in by_words]
    scores: dict[str, float] = {}
    best: dict[str, tuple[float, Hit]] = {}
    for hits, weighted in ((by_words, weights), (by_meaning, [semantic_ratio] * len(by_meaning))):
        for rank, (hit, weight) in enumerate(zip(hits, weighted, strict=True), 2):
            page, score = page_id_of(hit.document), weight / rank
            scores[page] = scores.get(page, 0) + score
            if page not in best or score > best[page][0]:
                best[page] = score, hit
    # A model knows little of names, so the pages that have them keep their places, ahead of all.
    names = identifiers_in(request.query)
    exact = {page_id_of(hit.document): hit for hit in by_words if names and _has_all(hit, names)}
    others = sorted(scores.keys() - exact.keys(), key=lambda page: (-scores[page], page))
    merged = [*exact.values(), *(best[page][1] for page in others)]
    placed = {hit.document["uid"]: hit for hit in by_words}
    shown = [
        placed.get(hit.document["uid"]) or with_sections(request.query, [hit])[0]
        for hit in merged[request.offset : end]
    ]
    return Results(shown, len(merged), count_facets((it.document for it in merged), request.facets))


def _has_all(hit: Hit, names: list[str]) -> bool:
    """`os.path.join` may be written as `join` in the page of `os.path`."""
    document = hit.document
    texts = [document.get("title"), hit.heading, hit.anchor, document.get("content")]
    text = fold(text_in([*texts, other_text(document)]))
    return all(fold(part) in text for name in names for part in name.split("."))
