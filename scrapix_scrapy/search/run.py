"""The one search path: the CLI, the API (and so MCP and the console) and Python all call it."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Embeddings
from scrapix_scrapy.config.needs import require_embeddings
from scrapix_scrapy.content.split.anchors import link_to
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.search.hits import Hit, Results, SearchRequest
from scrapix_scrapy.search.passages import page_url_of, text_in
from scrapix_scrapy.search.query import query_words
from scrapix_scrapy.stores.index import Document, Index
from scrapix_scrapy.stores.index.hybrid import hybrid_search

if TYPE_CHECKING:
    from scrapix_scrapy.ai.local import LocalModel

_NOT_SHOWN = ("_vectors", "_outline", "_prose", "_chunks", "_headings", "_schema_counts")


def search(
    index: Index,
    request: SearchRequest,
    *,
    hybrid: CrawlConfig | None = None,
    semantic_ratio: float = 0.5,
    snippets: bool = True,
    fields: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The reply of `POST /search`. `hybrid` is the config whose model made the index's vectors."""
    began = time.monotonic()
    if min(request.limit, request.offset) < 0:
        raise ConfigError("`limit` and `offset` cannot be negative")
    if hybrid and request.sort:
        raise ConfigError("`sort` cannot be combined with `hybrid`")
    if hybrid:
        vector = _embedded(" ".join(query_words(request.query)), hybrid)
        results = hybrid_search(index, request, vector, semantic_ratio) if vector else Results()
    else:
        results = index.find(request)
    facets = {name: results.facets.get(name, {}) for name in request.facets if name != "*"}
    return {
        "hits": [_shown(hit, snippets, fields) for hit in results.hits],
        "query": request.query,
        "limit": request.limit,
        "offset": request.offset,
        "estimatedTotalHits": results.total,
        **({"facetDistribution": results.facets | facets} if request.facets else {}),
        "processingTimeMs": round(1000 * (time.monotonic() - began)),
    }


def _shown(hit: Hit, snippets: bool, fields: Sequence[str] | None) -> Document:
    document = hit.document
    shown = {name: value for name, value in document.items() if name not in _NOT_SHOWN}
    if fields is not None and "*" not in fields:
        shown = _selected(shown, fields)
    shown["_section"] = {
        "title": _page_title(document),
        "heading": hit.heading,
        "anchor": hit.anchor,
        "url": link_to(page_url_of(document), hit.anchor),
    }
    if snippets:
        shown["_snippet"] = [{"text": text, "match": match} for text, match in hit.snippet]
    return shown


def _selected(values: Document, fields: Sequence[str]) -> Document:
    """A dotted name, such as `custom.price`, keeps that part of its field."""
    kept = {}
    for name, value in values.items():
        if name in fields:
            kept[name] = value
        elif inner := [it[len(name) + 1 :] for it in fields if it.startswith(f"{name}.")]:
            if isinstance(value, dict) and (part := _selected(value, inner)):
                kept[name] = part
            elif isinstance(value, list):
                kept[name] = [_selected(it, inner) for it in value if isinstance(it, dict)]
    return kept


def _page_title(document: Document) -> str:
    """A block's or chunk's `title` ends with its heading."""
    title = text_in(document.get("title") or document.get("hierarchy_lvl1"))
    headings = filter(None, (document.get(f"h{level}") for level in range(6, 0, -1)))
    return title.removesuffix(f" - {next(headings, '')}") if "block_url" in document else title


def _embedded(query: str, config: CrawlConfig) -> list[float]:
    from scrapix_scrapy.ai.embedder import Embedder
    from scrapix_scrapy.ai.models import Models

    options, environment = config.features.embeddings, Environment.read()
    if not (options and options.enabled):
        raise ConfigError("a hybrid search needs a config with features.embeddings, for its model")
    require_embeddings(options, environment)

    async def embed() -> list[float]:
        models = Models.without_job(config.ai, environment)
        try:
            local = _local_model(options.model_dump_json())
            return await Embedder(options, models, local).of_query(query)
        finally:
            await models.close()

    # In a thread of its own, as the caller's may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: asyncio.run(embed())).result() if query else []


@lru_cache(maxsize=2)
def _local_model(options: str) -> "LocalModel | None":
    from scrapix_scrapy.ai import local_model

    return local_model(Embeddings.model_validate_json(options))
