"""Reading an index."""

import logging
from contextlib import closing
from typing import Annotated, Any, Literal, Self

from fastapi import Query, Request
from pydantic import Field, model_validator

from scrapix_scrapy.api import models
from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.config.fields import HttpUrl, IndexUid
from scrapix_scrapy.config.scraping import Options
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.jobs.pages import indexed_page
from scrapix_scrapy.search import hits, run
from scrapix_scrapy.stores.index import Index
from scrapix_scrapy.stores.index.meilisearch.server import RefusalError

logger = logging.getLogger(__name__)
router = new_router("search")

_SEARCH_KEY_LIMITS = {"q": 500, "limit": 50, "offset": 1000, "facets": 10}
_FORBIDDEN: dict[int | str, dict[str, Any]] = {
    403: {"model": models.Error, "description": "A search key does not allow that"}
}


class Hybrid(Options):
    semanticRatio: Annotated[float, Field(ge=0, le=1)] = 0.5
    """From 0, by words alone, to 1, by meaning alone."""
    embedder: Literal["default"] = "default"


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
    """In Meilisearch's syntax, on every back end."""
    facets: Annotated[tuple[str, ...], Field(max_length=100)] = ()
    """Fields whose values are counted over the hits, in `facetDistribution`."""
    sort: list[str] | None = None
    hybrid: bool | Hybrid = False
    """Search by meaning too, with the model of the index's latest job that made vectors."""
    snippets: bool = False
    """Give each hit `_snippet`: plain text in pieces, `{text, match}`."""
    fields: list[str] | None = None
    """The fields of each document to return, besides `_section` and `_snippet`. Unset is all."""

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


@router.post("/search", response_model=models.Hits, responses=_FORBIDDEN)
def search(service: Served, asked: SearchRequest, request: Request) -> dict[str, Any]:
    if (indexes := request.state.searchable_indexes) is None:
        return _search(service, asked)
    _check_search_key(asked, indexes)
    try:
        return _search(service, asked)
    except ConfigError:
        raise
    except ScrapixError as error:
        # Its text may name the index's server, and this caller may be anyone.
        if isinstance(error, RefusalError) and error.code.startswith("invalid_search_"):
            raise ApiError(400, error.reason) from None
        logger.warning("A search of %s failed: %s", asked.index_uid, error)
        raise ApiError(503, "the index is not available", "queue_error") from None


def _check_search_key(asked: SearchRequest, indexes: tuple[str, ...]) -> None:
    if asked.job_id or asked.index_uid not in indexes:
        raise ApiError(403, "a search key needs `index_uid`, naming one of its own indexes")
    if asked.hybrid:
        raise ApiError(403, "a search key cannot use `hybrid`, which may call a paid model")
    for name, most in _SEARCH_KEY_LIMITS.items():
        value = getattr(asked, name)
        if (value if isinstance(value, int) else len(value)) > most:
            raise ApiError(403, f"a search key allows a `{name}` of at most {most}")


def _search(service: Service, asked: SearchRequest) -> dict[str, Any]:
    uid, index = _open(service, asked.job_id, asked.index_uid, asked.url)
    with closing(index):
        if not index.exists():
            raise ApiError(400, f"there is no index {uid!r} yet: crawl first")
        request = hits.SearchRequest(
            asked.q, asked.limit, asked.offset, asked.filter, asked.facets, asked.sort or ()
        )
        return run.search(
            index,
            request,
            hybrid=_embedding_config(service, uid, asked.job_id) if asked.hybrid else None,
            semantic_ratio=asked.hybrid.semanticRatio if isinstance(asked.hybrid, Hybrid) else 0.5,
            snippets=asked.snippets,
            fields=asked.fields,
        )


def _embedding_config(service: Service, uid: str, job_id: str | None) -> CrawlConfig:
    """A stand-in with the model of that job, or else of the index's latest job that had one."""
    for job in [service.job(job_id)] if job_id else service.state.jobs():
        options = (job.record.config.get("features") or {}).get("embeddings")
        if job.record.index_uid == uid and options is not None:
            keys = {"start_urls": ["http://localhost/"], "features": {"embeddings": options}}
            if is_on((config := CrawlConfig.model_validate(keys)).features.embeddings):
                return config
    raise ConfigError(f"hybrid: no job that this server knows of has written vectors to {uid!r}")


@router.get("/page", response_model=models.Page)
def read_page(
    service: Served,
    url: Annotated[HttpUrl, Query()],
    index_uid: Annotated[IndexUid | None, Query()] = None,
    job_id: str | None = None,
    anchor: Annotated[str | None, Query(max_length=2000, description="Only this section")] = None,
) -> dict[str, Any]:
    """One page as the index has it, with no fetch. Give `index_uid` or `job_id`."""
    if not (index_uid or job_id):
        raise ConfigError("give `index_uid` or `job_id`")
    uid, index = _open(service, job_id, index_uid, None)
    with closing(index):
        if page := indexed_page(service.state, index, uid, url.partition("#")[0], anchor):
            return page
    raise ApiError(404, f"the index {uid!r} has no page {url}")
