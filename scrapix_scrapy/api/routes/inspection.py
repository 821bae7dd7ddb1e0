"""Why a URL is not indexed, and which pages hold a broken link."""

from contextlib import closing
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import Query
from fastapi.concurrency import run_in_threadpool

from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.models import Answer, OutcomeName, Page
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.fields import IndexUid
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.inspection.broken_links import broken_links
from scrapix_scrapy.inspection.explain import explain, locate
from scrapix_scrapy.inspection.live import fetch_now
from scrapix_scrapy.inspection.matching import TextFilter
from scrapix_scrapy.inspection.sites import Site, site_of_job, sites_of_index

router = new_router("inspection")

MostPages = Annotated[
    int | None, Query(ge=0, le=10**9, description="The most pages in a `linked_from`; unset is all")
]
InspectedOutcome = OutcomeName | Literal["queued", "unseen"]


class InspectedTarget(Answer):
    url: str
    indexed: bool
    """Whether the index has documents for it now, whatever the outcome."""
    outcome: InspectedOutcome
    """A job's, or `queued` if it was found and not fetched, or `unseen` if it was not found."""
    reason: str


class LivePage(Answer):
    url: str
    """After redirects."""
    http_status: int | None = None
    would_index: bool
    reason: str
    rule: str | None = None
    advice: str | None = None
    title: str | None = None
    markdown: str | None = None
    """What is kept."""
    dropped: list[str] | None = None
    """Runs of the page's other text, with a line for each block."""
    document_count: int | None = None
    diff: str | None = None
    """Unified, from the stored markdown. Empty if they are the same."""
    warning: str | None = None


class Inspection(InspectedTarget):
    rule: str | None = None
    """The config key, with its value, or the rule behind the reason."""
    advice: str | None = None
    http_status: int | None = None
    job_id: str | None = None
    """The job that the outcome is from."""
    owner: str | None = None
    target: InspectedTarget | None = None
    """Where its redirects end, its canonical URL, or the page that it duplicates."""
    similar: list[str] | None = None
    """Indexed URLs that differ only by a slash, case, scheme, `www.`, `index.html` or query."""
    linked_from: list[str]
    linked_from_total: int
    sitemap: str | None = None
    """The one in which the job found it."""
    page: Page | None = None
    documents: list[dict[str, Any]]
    """As they are stored, without their vectors."""
    live: LivePage | None = None
    """With `fetch`."""


class BrokenLink(Answer):
    url: str
    outcome: OutcomeName
    reason: str
    http_status: int
    """At the end of its redirects."""
    redirects_to: str | None = None
    linked_from: list[str]
    linked_from_total: int
    sitemap: str | None = None


class BrokenLinks(Answer):
    links: list[BrokenLink]
    """In the order of their URLs."""
    total: int
    next: str | None


@router.get("/inspect", response_model=Inspection)
async def inspect_url(
    service: Served,
    url: Annotated[str, Query(description="As it was pasted, or a path on the site")],
    index_uid: Annotated[IndexUid | None, Query()] = None,
    job_id: Annotated[str | None, Query(description="Any job of the site")] = None,
    fetch: Annotated[bool, Query(description="Fetch it now too, with the site's config")] = False,
    linked_from_limit: MostPages = None,
) -> dict[str, Any]:
    """Why a URL is or is not indexed. Give `index_uid` or `job_id`."""

    def stored() -> tuple[Site, str, dict[str, Any]]:
        site, address = locate(_sites(service, index_uid, job_id), url)
        assert site.job
        with closing(service.index(site.job.record.index_uid, site.job)) as index:
            return site, address, explain(site, address, index, linked_from_limit)

    def live() -> dict[str, Any]:
        service.admission.check_urls("url", [address])
        config = _whole_config(service, site)
        if (config or site.config).crawler_type != "http":
            service.admission.check_browser()
        return fetch_now(site, address, config, service.settings, answer.get("page"))

    site, address, answer = await run_in_threadpool(stored)
    if fetch:
        # As a map does, it runs a crawler and parsers of its own.
        async with service.map_turns:
            answer["live"] = await run_in_threadpool(live)
    return answer


def _sites(service: Service, index_uid: str | None, job_id: str | None) -> list[Site]:
    if job_id:
        return [site_of_job(service.state, service.job(job_id))]
    if not index_uid:
        raise ConfigError("give `index_uid` or `job_id`")
    if sites := sites_of_index(service.state, index_uid):
        return sites
    raise ApiError(404, f"no job that this server knows of has written the index {index_uid!r}")


def _whole_config(service: Service, site: Site) -> CrawlConfig | None:
    """Only a saved config keeps its secrets once its job has ended."""
    for saved in service.saved_configs.all():
        if saved.site == site.id:
            submitted, _ = service.admission.submitted(saved.given, probes=False)
            # It may have been edited since, to crawl another site.
            if site_id(config := submitted.config(service.settings)) == site.id:
                return config
    return None


@router.get("/job/{job_id}/broken-links", response_model=BrokenLinks)
def job_broken_links(
    service: Served,
    job_id: str,
    search: Annotated[str, Query(description="A part of the link, its reason or a page")] = "",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    cursor: str = "",
    linked_from_limit: MostPages = None,
) -> dict[str, Any]:
    """The links that led to a 404 or a 410, redirects included, and the pages that hold each."""
    wanted = TextFilter(search)
    with broken_links(service.state, service.job(job_id)) as found:
        keys = [key for key in found if found.matches(key, wanted)]
        shown = list(islice((key for key in keys if found.position(key) > cursor), limit + 1))
        return {
            "links": [found.row(key, linked_from_limit) for key in shown[:limit]],
            "total": len(keys),
            "next": found.position(shown[limit - 1]) if shown[limit:] else None,
        }
