"""A document's vector, and searching by it."""

from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import islice
from typing import Any

from scrapix_scrapy.stores.index.base import Document, Hit, Index
from scrapix_scrapy.stores.index.text import columns, group
from scrapix_scrapy.stores.index.words import query_words, snippet

EMBEDDER = "default"

_CANDIDATES = 50


def with_vector(document: Document, vector: list[float] | None) -> Document:
    return document | {"_vectors": {EMBEDDER: vector}}


def vector_of(document: Document) -> list[float] | None:
    """In any of the forms that Meilisearch has had."""
    value: Any = document.get("_vectors")
    value = value.get(EMBEDDER) if isinstance(value, dict) else value
    value = value.get("embeddings") if isinstance(value, dict) else value
    if isinstance(value, list) and value and isinstance(value[0], list):
        value = value[0]
    return value if isinstance(value, list) and value and type(value[0]) in (int, float) else None


def nearest_by_scan(index: Index, vector: Sequence[float], limit: int) -> list[Hit]:
    """By cosine, over every document."""
    import numpy as np

    query = np.asarray(vector)
    best: dict[str, tuple[float, str]] = {}
    for document in index.scan():
        if (own := vector_of(document)) and len(own) == len(query):
            found = np.asarray(own)
            score = float(found @ query / (np.linalg.norm(found) or 1)), document["uid"]
            name = group(document)
            best[name] = max(score, best.get(name, score))
    uids = [uid for _, uid in nlargest(limit, best.values())]
    return [Hit(each, snippet(str(each.get("content") or ""))) for each in index.get(uids)]


def hybrid_search(
    index: Index, query: str, vector: Sequence[float], limit: int, offset: int
) -> list[Hit]:
    """Reciprocal rank fusion of the hits by words and those by meaning."""
    count = max(_CANDIDATES, offset + limit)
    by_words, words = index.search(query, count), query_words(query)
    # A hit may lack some of the words, and one that matches only "the" should count for little.
    weights = [max(_share_of(words, hit.document) ** 2, 0.01) for hit in by_words]
    by_meaning = index.nearest(vector, count)
    scores: dict[str, float] = {}
    hits: dict[str, tuple[float, Hit]] = {}
    for ranking, weighted in ((by_words, weights), (by_meaning, [1.0] * len(by_meaning))):
        for rank, (hit, weight) in enumerate(zip(ranking, weighted, strict=True), 2):
            name, score = group(hit.document), weight / rank
            scores[name] = scores.get(name, 0) + score
            if name not in hits or score > hits[name][0]:
                hits[name] = score, hit
    ranked: Iterable[str] = sorted(scores, key=scores.__getitem__, reverse=True)
    return [hits[name][1] for name in islice(ranked, offset, offset + limit)]


def _share_of(words: list[str], document: Document) -> float:
    text = " ".join(columns(document)).replace("\x1f", "").casefold()
    return sum(word.casefold().strip("?!.,:;") in text for word in words) / len(words)
