"""Reading an index."""

import time
from contextlib import closing
from typing import Annotated, Any, Self

from fastapi import Query
from pydantic import Field, model_validator

from scrapix_scrapy.api import models
from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.fields import HttpUrl, IndexUid
from scrapix_scrapy.config.scraping import Options
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.pages import indexed_page
from scrapix_scrapy.stores.index import Index

router = new_router("search")


class SearchRequest(Options):
    q: Annotated[str, Field(min_length=1, max_length=10_000)]
    url: HttpUrl | None = None
    """The index is the one that a crawl from this URL makes by default."""
    index_uid: IndexUid | None = None
    job_id: str | None = None
    """The index that this job writes, on whichever back end that is."""
    limit: Annotated[int, Field(ge=0, le=1000)] = 20
    offset: Annotated[int, Field(ge=0, le=10**6)] = 0
    filter: str | list[str | list[str]] | None = None
    sort: list[str] | None = None
    snippets: bool = False
    """Give each hit `_snippet`: plain text in pieces, `{text, match}`. Not with filter or sort."""

    @model_validator(mode="after")
    def _names_an_index(self) -> Self:
        if not (self.url or self.index_uid or self.job_id):
            raise ValueError("give `url`, `index_uid` or `job_id`")
        return self


def _open(
    service: Service, job_id: str | None, uid: str | None, url: str | None
) -> tuple[str, Index]:
    job = service.job(job_id) if job_id else None
    uid = job.record.index_uid if job else uid or CrawlConfig(start_urls=[url or ""]).index
    return uid, service.index(uid, job)


@router.post("/search", response_model=models.Hits)
def search(service: Served, asked: SearchRequest) -> dict[str, Any]:
    uid, index = _open(service, asked.job_id, asked.index_uid, asked.url)
    with closing(index):
        request = asked.model_dump(include={"q", "limit", "offset", "filter", "sort"})
        if not asked.snippets and (reply := index.native_search(request)) is not None:
            return reply
        if asked.filter or asked.sort:
            raise ConfigError(
                "`filter` and `sort` need Meilisearch or another back end that supports them, "
                "and cannot be combined with `snippets`"
            )
        if not index.exists():
            raise ApiError(400, f"there is no index {uid!r} yet: crawl first")
        return _search_words(index, asked)


def _search_words(index: Index, asked: SearchRequest) -> dict[str, Any]:
    began = time.monotonic()
    # One more than was asked for tells whether there is a next page.
    found = index.search(asked.q, asked.limit + 1, asked.offset)
    hits = []
    for hit in found[: asked.limit]:
        hit.document.pop("_vectors", None)
        pieces = [{"text": text, "match": match} for text, match in hit.snippet]
        hits.append(hit.document | ({"_snippet": pieces} if asked.snippets else {}))
    return {
        "hits": hits,
        "query": asked.q,
        "limit": asked.limit,
        "offset": asked.offset,
        "estimatedTotalHits": asked.offset + len(found) if found else 0,
        "processingTimeMs": round(1000 * (time.monotonic() - began)),
    }


@router.get("/page", response_model=models.Page)
def read_page(
    service: Served,
    url: Annotated[HttpUrl, Query()],
    index_uid: Annotated[IndexUid | None, Query()] = None,
    job_id: str | None = None,
) -> dict[str, Any]:
    """One page as the index has it, with no fetch. Give `index_uid` or `job_id`."""
    if not (index_uid or job_id):
        raise ConfigError("give `index_uid` or `job_id`")
    uid, index = _open(service, job_id, index_uid, None)
    with closing(index):
        if page := indexed_page(service.state, index, uid, url.partition("#")[0]):
            return page
    raise ApiError(404, f"the index {uid!r} has no page {url}")
