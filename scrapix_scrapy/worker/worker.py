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
from scrapix_scrapy.worker import media, requests
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.enrichment import Enrichment
from scrapix_scrapy.worker.failures import Failures
from scrapix_scrapy.worker.files import Files
from scrapix_scrapy.worker.intake import Intake
from scrapix_scrapy.worker.items import Items
from scrapix_scrapy.worker.methods import Method, Methods, child_of, outputs_of
from scrapix_scrapy.worker.pacing import Pacer
from scrapix_scrapy.worker.pages import Pages
from scrapix_scrapy.worker.pool import Pool
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.responses import Responses
from scrapix_scrapy.worker.robots import Robots
from scrapix_scrapy.worker.sitemaps import Sitemaps
from scrapix_scrapy.worker.verdicts import Verdicts
from scrapix_scrapy.worker.visit import Visit, visit_of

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
    def __init__(self, crawl: Crawl, spider: Spider, pool: Pool, hooks: Hooks) -> None:
        self.crawl, self.spider, self.pool, self._hooks = crawl, spider, pool, hooks
        self.error: ScrapixError | None = None
        """What stopped this worker. The job is left as it was, ready to resume."""
        self.pump = pump = Pump(crawl)
        self.robots = Robots(crawl)
        self.pacer = Pacer(crawl.config.rate_limit, pump)
        self.intake = intake = Intake(crawl, pump, self.robots)
        self.committer = Committer(crawl, pump, self.abort)
        self.verdicts = verdicts = Verdicts(crawl, pump, intake, self.committer)
        self.responses = Responses(crawl, pump, intake, self.pacer, verdicts)
        self.items = Items(spider.crawler, verdicts.conclude, self.on_error)
        self.on_page: Callable[[Visit, Response], None] | None = None
        """The archive pipeline's way to see every page, those that give no item too."""
        self._failures = Failures(crawl, pump, verdicts)
        self._sitemaps = Sitemaps(pump, intake, verdicts, routes=crawl.config.keeps_routes)
        self.enrichment = Enrichment(crawl, pump, spider.crawler, lambda: bool(self.error))
        files = Files(crawl, pool, self.enrichment)
        self._pages = Pages(crawl, intake, self.responses, verdicts, pool, files)
        self._methods = Methods(crawl, self._pages, pool)
        self._method_seconds = crawl.settings.getfloat("SCRAPIX_PAGE_SECONDS")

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
        self.pump.wake()

    def on_error(self, visit: Visit, error: BaseException) -> None:
        """Something went wrong with a page after it was fetched."""
        if isinstance(error, PageRefusedError):
            self.verdicts.fail(visit, str(error))
        elif isinstance(error, ScrapixError):
            visit.void = True
            self.abort(error)
        else:
            logger.error("Error while reading %s", visit.task.url, exc_info=error)
            self.verdicts.fail(visit, f"{type(error).__name__}: {error}")

    def enqueue(self, request: Request) -> bool:
        """Admit a request that the spider made. Raises PageRefusedError if it cannot be stored."""
        if self.crawl.from_archive:
            return False
        address = requests.address_of(request, routes=self.crawl.config.keeps_routes)
        url = self.intake.crawled(address)
        task, scope = requests.to_task(request, self.spider, url), self.crawl.scope
        refusal = None
        if not task.start and not request.dont_filter:
            # The spider asked for it, so neither the start directory nor `include` confines it.
            is_on_site = scope.is_on_site(url) or scope.was_configured(url)
            refusal = (
                scope.pattern_refusal(url, needs_include=False) if is_on_site else "off the site"
            )
        self.pump.wake()
        return self.intake.offer(task, refusal)

    def request_for(self, visit: Visit) -> Request:
        return requests.for_visit(visit, self._on_response, self._on_failure)

    async def _on_response(self, response: Response, **_: object) -> AsyncIterator[Any]:
        """The output middleware settles the visit, whatever this gives or raises."""
        visit = visit_of(response.request)
        assert visit
        if not (visit.void or visit.settled):
            for output in await self._read(visit, response):
                yield output

    async def _read(self, visit: Visit, response: Response) -> list[Any]:
        if not self.responses.has_body_to_read(visit, response):
            if visit.status == "failed":
                failure = Failure(HttpError(response, visit.reason))  # type: ignore[no-untyped-call]
                await self._tell_errback(visit, failure, response.request)
            return []
        if visit.task.kind != "page":
            await self._sitemaps.read(visit, response.body)
            return []
        if response.status == 304:
            echoes = self._hooks.wants_unchanged and not self.crawl.options.changes_only
            return await self._pages.not_modified(visit, response, echoes=echoes)
        if self.on_page:
            self.on_page(visit, response)
        if method := self._method_for(visit):
            try:
                async with asyncio.timeout(self._method_seconds):
                    return await self._methods.run(method, visit, response)
            except TimeoutError:
                raise PageRefusedError(f"took over {self._method_seconds:g} s to read") from None
        documents = await self._pages.documents(visit, response)
        if self._hooks.extract and documents and visit.entry:
            visit.entry.recipe = ""
            _, text = html_to_unicode(media.header(response, "Content-Type"), response.body)
            extra = self._hooks.extract(text, documents[0]["url"]) or {}
            return [document | extra | {"uid": document["uid"]} for document in documents]
        return documents

    def _method_for(self, visit: Visit) -> Method | None:
        if name := requests.details(visit.task).get("callback"):
            return Method(self._spider_method(name), follows=False)
        return self._hooks.method_for(visit.task.url)

    def takes_validators(self, visit: Visit) -> bool:
        """Whether the page would give what it gave last time, if it has not changed."""
        task, is_fresh = visit.task, self.crawl.job.record.fresh
        if visit.previous.recipe != self.crawl.recipe or is_fresh or task.second_look:
            return False
        return not (self._hooks.extract or self._method_for(visit))

    def _spider_method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] | None = getattr(self.spider, name, None)
        if not callable(method):
            raise PageRefusedError(f"the spider has no method {name!r} any more")
        return method

    async def _on_failure(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        visit = visit_of(request)
        assert visit and failure.value
        try:
            self._failures.settle(visit, failure.value)
            if visit.status == "failed":
                await self._tell_errback(visit, failure, request)
        except Exception as error:  # noqa: BLE001 - one bad page never stops a crawl
            self.on_error(visit, error)

    async def _tell_errback(self, visit: Visit, failure: Failure, request: Request | None) -> None:
        if name := requests.details(visit.task).get("errback"):
            failure.request = request  # type: ignore[attr-defined]
            for output in await outputs_of(self._spider_method(name), failure):
                if isinstance(output, Request):
                    self.enqueue(child_of(visit, output))
                else:
                    logger.error("%s gave a document, and an errback may give only requests", name)
