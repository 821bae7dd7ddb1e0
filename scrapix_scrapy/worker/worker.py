"""The worker: it puts the parts together, and takes each response through them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from twisted.python.failure import Failure
from w3lib.encoding import html_to_unicode

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media, requests
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.failures import Failures
from scrapix_scrapy.worker.fetch.pacing import Pacer
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.fetch.robots import Robots
from scrapix_scrapy.worker.fetch.sitemaps import Sitemaps
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.callbacks import Method, Methods, child_of, outputs_of
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.enrichment import Enrichment
from scrapix_scrapy.worker.page.files import Files
from scrapix_scrapy.worker.page.handler import Pages
from scrapix_scrapy.worker.page.items import Items
from scrapix_scrapy.worker.page.outcomes import Outcomes

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hooks:
    """What the spider adds to the crawl."""

    method_for: Callable[[str], Method | None]
    extract: Callable[[str, str], dict[str, Any] | None] | None
    """Further fields for a page's documents, from its text and URL."""
    wants_unchanged: bool
    """Somebody reads the items, so pages that answer 304 must give theirs too."""
    is_behind: Callable[[], bool] | None
    """Whether that reader needs the crawl to wait."""


class Worker:
    def __init__(self, context: JobContext, spider: Spider, pool: ParserPool, hooks: Hooks) -> None:
        self.context, self.spider, self.pool, self._hooks = context, spider, pool, hooks
        self.error: ScrapixError | None = None
        """What stopped this worker. The job is left as it was, ready to resume."""
        self.client = client = FrontierClient(context)
        self.robots = Robots(context)
        self.pacer = Pacer(context.config.rate_limit, client)
        self.admission = admission = LinkAdmission(context, client, self.robots)
        self.committer = Committer(context, client, self.abort)
        self.outcomes = outcomes = Outcomes(context, client, admission, self.committer)
        self.responses = Responses(context, client, admission, self.pacer, outcomes)
        self.items = Items(spider.crawler, outcomes.conclude, self.on_error)
        self.on_page: Callable[[PageContext, Response], None] | None = None
        """The archive pipeline's way to see every page, those that give no item too."""
        self._failures = Failures(context, client, outcomes)
        self._sitemaps = Sitemaps(client, admission, outcomes, routes=context.config.keeps_routes)
        self.enrichment = Enrichment(context, client, spider.crawler, lambda: bool(self.error))
        files = Files(context, pool, self.enrichment)
        self._pages = Pages(context, admission, self.responses, outcomes, pool, files)
        self._methods = Methods(context, self._pages, pool)
        self._method_seconds = context.settings.getfloat("SCRAPIX_PAGE_SECONDS")

    @property
    def has_room(self) -> bool:
        """Whether all that comes after a fetch can take more pages."""
        engine, is_behind = self.spider.crawler.engine, self._hooks.is_behind
        is_full = self.committer.batcher.is_full or engine.paused or engine.needs_backout()
        return not (self.error or is_full or (is_behind and is_behind()))

    def abort(self, error: BaseException) -> None:
        if self.error is None:
            if not isinstance(error, ScrapixError):
                logger.error("The worker met a fault of its own", exc_info=error)
            self.error = error if isinstance(error, ScrapixError) else ScrapixError(repr(error))
        self.client.wake()

    def on_error(self, page: PageContext, error: BaseException) -> None:
        """Something went wrong with a page after it was fetched."""
        if isinstance(error, PageRefusedError):
            self.outcomes.fail(page, str(error))
        elif isinstance(error, ScrapixError):
            page.lease_lost = True
            self.abort(error)
        else:
            logger.error("Error while reading %s", page.task.url, exc_info=error)
            self.outcomes.fail(page, f"{type(error).__name__}: {error}")

    def enqueue(self, request: Request) -> bool:
        """Admit a request that the spider made. Raises PageRefusedError if it cannot be stored."""
        if self.context.from_archive:
            return False
        address = requests.address_of(request, routes=self.context.config.keeps_routes)
        url = self.admission.crawled(address)
        task, scope = requests.to_task(request, self.spider, url), self.context.scope
        refusal = None
        if not task.start and not request.dont_filter:
            # The spider asked for it, so neither the start directory nor `include` confines it.
            is_on_site = scope.is_on_site(url) or scope.was_configured(url)
            refusal = (
                scope.pattern_refusal(url, needs_include=False) if is_on_site else "off the site"
            )
        self.client.wake()
        return self.admission.offer(task, refusal)

    def request_for(self, page: PageContext) -> Request:
        return requests.for_page(page, self._on_response, self._on_failure)

    async def _on_response(self, response: Response, **_: object) -> AsyncIterator[Any]:
        """The output middleware settles the visit, whatever this gives or raises."""
        page = page_of(response.request)
        assert page
        if not (page.lease_lost or page.settled):
            for output in await self._read(page, response):
                yield output

    async def _read(self, page: PageContext, response: Response) -> list[Any]:
        if not self.responses.has_body_to_read(page, response):
            if page.status == "failed":
                failure = Failure(HttpError(response, page.reason))  # type: ignore[no-untyped-call]
                await self._tell_errback(page, failure, response.request)
            return []
        if page.task.kind != "page":
            await self._sitemaps.read(page, response.body)
            return []
        if response.status == 304:
            echoes = self._hooks.wants_unchanged and not self.context.options.changes_only
            return await self._pages.not_modified(page, response, echoes=echoes)
        if self.on_page:
            self.on_page(page, response)
        if method := self._method_for(page):
            try:
                async with asyncio.timeout(self._method_seconds):
                    return await self._methods.run(method, page, response)
            except TimeoutError:
                raise PageRefusedError(f"took over {self._method_seconds:g} s to read") from None
        documents = await self._pages.documents(page, response)
        if self._hooks.extract and documents and page.entry:
            page.entry.extraction_hash = ""
            _, text = html_to_unicode(media.header(response, "Content-Type"), response.body)
            extra = self._hooks.extract(text, documents[0]["url"]) or {}
            return [document | extra | {"uid": document["uid"]} for document in documents]
        return documents

    def _method_for(self, page: PageContext) -> Method | None:
        if name := requests.details(page.task).get("callback"):
            return Method(self._spider_method(name), follows=False)
        return self._hooks.method_for(page.task.url)

    def takes_validators(self, page: PageContext) -> bool:
        """Whether the page would give what it gave last time, if it has not changed."""
        task, is_fresh = page.task, self.context.job.record.fresh
        if (
            page.previous.extraction_hash != self.context.extraction_hash
            or is_fresh
            or task.recheck
        ):
            return False
        return not (self._hooks.extract or self._method_for(page))

    def _spider_method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] | None = getattr(self.spider, name, None)
        if not callable(method):
            raise PageRefusedError(f"the spider has no method {name!r} any more")
        return method

    async def _on_failure(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        page = page_of(request)
        assert page and failure.value
        try:
            self._failures.settle(page, failure.value)
            if page.status == "failed":
                await self._tell_errback(page, failure, request)
        except Exception as error:  # noqa: BLE001 - one bad page never stops a crawl
            self.on_error(page, error)

    async def _tell_errback(
        self, page: PageContext, failure: Failure, request: Request | None
    ) -> None:
        if name := requests.details(page.task).get("errback"):
            failure.request = request  # type: ignore[attr-defined]
            for output in await outputs_of(self._spider_method(name), failure):
                if isinstance(output, Request):
                    self.enqueue(child_of(page, output))
                else:
                    logger.error("%s gave a document, and an errback may give only requests", name)
