"""A document's vector, and searching by it."""

from collections.abc import Sequence
from heapq import nlargest
from typing import Any

from scrapix_scrapy.search.filters import Predicate
from scrapix_scrapy.stores.index.base import Document, Hit, Index
from scrapix_scrapy.stores.index.text import group
from scrapix_scrapy.stores.index.words import snippet

EMBEDDER = "default"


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


def nearest_by_scan(
    index: Index, vector: Sequence[float], limit: int, passes: Predicate = bool
) -> list[Hit]:
    """By cosine, over every document that passes."""
    import numpy as np

    query = np.asarray(vector)
    best: dict[str, tuple[float, str]] = {}
    for document in index.scan():
        if (own := vector_of(document)) and len(own) == len(query) and passes(document):
            found = np.asarray(own)
            score = float(found @ query / (np.linalg.norm(found) or 1)), document["uid"]
            name = group(document)
            best[name] = max(score, best.get(name, score))
    uids = [uid for _, uid in nlargest(limit, best.values())]
    return [Hit(each, snippet(str(each.get("content") or ""))) for each in index.get(uids)]
