"""The worker: it builds the stages, and takes each response through them."""

import logging
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from twisted.python.failure import Failure

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import requests
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.failures import Failures
from scrapix_scrapy.worker.fetch.pacing import Pacer
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.fetch.robots import Robots
from scrapix_scrapy.worker.fetch.sitemaps import Sitemaps
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.callbacks import Callbacks, child_of
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.enrichment import Enrichment
from scrapix_scrapy.worker.page.files import FileHandler
from scrapix_scrapy.worker.page.handler import PageHandler
from scrapix_scrapy.worker.page.items import ItemTracker, PageItems
from scrapix_scrapy.worker.page.outcomes import Outcomes
from scrapix_scrapy.worker.page.reader import ItemConsumer, ResponseReader
from scrapix_scrapy.worker.page.results import Extracted, Failed, PageDecided

logger = logging.getLogger(__name__)


class Worker:
    """One crawler's part in a job. The scheduler, middlewares and pipelines all call into it."""

    def __init__(
        self, crawler: Crawler, context: JobContext, pool: ParserPool, consumer: ItemConsumer
    ) -> None:
        assert crawler.spider
        self.crawler, self.spider, self.context, self.pool = crawler, crawler.spider, context, pool
        self._consumer = consumer
        self.error: ScrapixError | None = None
        """What stopped this worker. The job is left as it was, ready to resume."""
        self.client = client = FrontierClient(context, crawler.signals)
        self.robots = Robots(context)
        self.pacer = Pacer(context.config.rate_limit, client)
        self.admission = admission = LinkAdmission(context, client, self.robots)
        self.committer = Committer(context, client, crawler.signals, self.abort)
        self.outcomes = Outcomes(context, client, admission, self.committer, crawler.signals)
        self.responses = Responses(context, client, admission, self.pacer)
        self.items = ItemTracker(crawler, context.is_indexed, self._on_items_done, self.on_error)
        self.enrichment = Enrichment(context, client, crawler, lambda: bool(self.error))
        files = FileHandler(context, pool, self.enrichment)
        self.handler = PageHandler(context, admission, self.responses, pool, files)
        self.callbacks = Callbacks(context, self.spider, self.handler, pool)
        sitemaps = Sitemaps(client, admission, routes=context.config.keeps_routes)
        self.reader = ResponseReader(context, sitemaps, self.handler, self.callbacks, consumer)
        self._failures = Failures(context)

    @property
    def has_room(self) -> bool:
        """Whether all that comes after a fetch can take more pages."""
        engine = self.crawler.engine
        is_full = self.committer.batcher.is_full or engine.paused or engine.needs_backout()
        return not (self.error or is_full or self._consumer.is_behind())

    def abort(self, error: BaseException) -> None:
        """Stop this worker. Only the first error is kept."""
        if self.error is None:
            if not isinstance(error, ScrapixError):
                logger.error("Internal error in the worker", exc_info=error)
            self.error = error if isinstance(error, ScrapixError) else ScrapixError(repr(error))
        self.client.wake()

    def on_error(self, page: PageContext, error: BaseException) -> None:
        """Fail the page, or stop the worker if the error is not the page's."""
        if isinstance(error, PageDecided):
            self.outcomes.record(page, error.result)
        elif isinstance(error, PageRefusedError):
            self.outcomes.record(page, Failed(str(error)))
        elif isinstance(error, ScrapixError):
            self.client.abandon(page)
            self.abort(error)
        else:
            logger.error("Error while reading %s", page.task.url, exc_info=error)
            self.outcomes.record(page, Failed(f"{type(error).__name__}: {error}"))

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
        """OutputMiddleware passes on what this gives, and reports what it raises."""
        page = page_of(response.request)
        assert page
        if not page.is_open:
            return
        if refused := self.responses.check(page, response):
            if (finished := self.outcomes.record(page, refused)) and finished.status == "failed":
                failure = Failure(HttpError(response, finished.reason))  # type: ignore[no-untyped-call]
                await self._call_errback(page, failure, response.request)
            return
        result, children = await self.reader.read(page, response)
        if isinstance(result, Extracted):
            self.items.begin(page, result)
            for output in (*children, *result.documents):
                yield output
        else:
            self.outcomes.record(page, result)

    def _on_items_done(self, items: PageItems) -> None:
        if items.page.is_open:
            self.outcomes.record(items.page, items.result(self.context.job.id))

    async def _on_failure(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        page = page_of(request)
        assert page and failure.value
        try:
            finished = self.outcomes.record(page, self._failures.result_of(failure.value))
            if finished and finished.status == "failed":
                await self._call_errback(page, failure, request)
        except Exception as error:  # noqa: BLE001 - one bad page never stops a crawl
            self.on_error(page, error)

    async def _call_errback(
        self, page: PageContext, failure: Failure, request: Request | None
    ) -> None:
        failure.request = request  # type: ignore[attr-defined]
        for child in await self.callbacks.run_errback(page, failure):
            self.enqueue(child_of(page, child))
