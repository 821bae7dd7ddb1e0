"""Taking a leased page through Scrapy's engine, from its request to its result."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Any

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from scrapix_scrapy._compat import wake_engine
from scrapix_scrapy.errors import PageRefusedError, ScrapixError, printable
from scrapix_scrapy.frontier.messages import GONE
from scrapix_scrapy.worker.fetch import credentials, requests
from scrapix_scrapy.worker.fetch.failures import Failures
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.results import (
    Archived,
    Extracted,
    Failed,
    Gone,
    PageDecided,
    Result,
    TransientFailure,
    Untouched,
)
from scrapix_scrapy.worker.page.skipping import skip_if_known
from scrapix_scrapy.worker.page.tracker import PageRun
from scrapix_scrapy.worker.spider.storing import RequestStore

if TYPE_CHECKING:
    from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

Download = Request | Response | Failure
Scrape = Callable[[Download], Awaitable[None]]
"""Scrapy's own handling of a download: the callback or errback, and then the pipelines."""

_NOT_THE_SPIDERS_META = {"depth", "is_start_request"}


class PageRunner:
    """Makes each page's request, and records its result once Scrapy has finished with it.

    A link that the job found is fetched with Scrapy's redirects, retries and status filter off,
    since `Responses` does that work. A spider's request gets Scrapy's own.
    """

    def __init__(self, worker: "Worker") -> None:
        self._worker, self._context, self._tracker = worker, worker.context, worker.tracker
        self._failures = Failures(worker.context)
        self.store = RequestStore(worker.spider, worker.context, self._read)
        self.spider_requests = 0
        connect = worker.crawler.signals.connect
        connect(self._on_spider_error, signals.spider_error)
        connect(self._on_item_error, signals.item_error)
        if worker.context.spec.kind != "generic":
            connect(self._on_raw_response, signals.response_downloaded)

    def start(self, page: PageContext) -> None:
        worker, engine = self._worker, self._worker.crawler.engine
        if page.task.if_due:
            worker.outcomes.record(page, skip_if_known(worker, page))
            return
        try:
            if page.task.kind == "item":
                worker.outcomes.record(page, worker.items.result_of_item_task(page))
                return
            run = self._run_for(page)
        except PageRefusedError as refusal:
            worker.outcomes.record(page, Failed(str(refusal)))
            return
        except (ValueError, TypeError) as error:
            worker.outcomes.record(page, Failed(f"cannot be requested: {error}"))
            return
        self._tracker.add(run)
        assert engine.scheduler is not None
        if page.task.request or page.task.start:
            # `request_scheduled` was sent when the spider gave it.
            engine.scheduler.enqueue_request(run.request)
            wake_engine(engine)
            return
        waiting = len(engine.scheduler)  # type: ignore[arg-type]
        engine.crawl(run.request)
        if len(engine.scheduler) == waiting:  # type: ignore[arg-type]
            self._tracker.discard(run.request)
            worker.outcomes.record(page, Untouched("skipped", "dropped at request_scheduled"))

    def _run_for(self, page: PageContext) -> PageRun:
        task, spec, items = page.task, self._context.spec, self._worker.items.new_items(page)
        if not task.capture and credentials.lacks_password(task.request):
            raise PageRefusedError("its password was not kept: run the spider again")
        if task.request is None or spec.kind == "generic" or self._is_status_probe(page):
            return PageRun(page, requests.for_page(page, self._read), items, False)
        request = self.store.loads(task)
        has_method = not request.callback and self._worker.callbacks.marked_for(task.url)
        if has_method or not (request.callback or spec.has_parse):
            if not (has_method or request.errback or request.meta.keys() - _NOT_THE_SPIDERS_META):
                return PageRun(page, requests.for_page(page, self._read), items, False)
            request.callback = self._read
        self.spider_requests += 1
        return PageRun(page, request, items, True)

    def _is_status_probe(self, page: PageContext) -> bool:
        """The spider did not ask for the page this time, so its callback must not get it."""
        is_spiders = self._context.spec.has_parse or requests.has_callback(page.task)
        return page.task.probe and is_spiders

    async def on_download(self, download: Download, request: Request, scrape: Scrape) -> None:
        """Everything that comes out of the downloader passes through here."""
        run = self._tracker.enter(request)
        if run is None:
            await scrape(download)
            return
        try:
            if request is not run.request:
                await self._handle_child(run, download, scrape)
            elif run.page.is_open:
                self._worker.client.free_slot(run.page)
                handle = self._handle_spider_request if run.is_spider_request else self._handle_link
                await handle(run, download, scrape)
            if run.unfinished == 1 and run.page.is_open:
                run.result = run.result or await self._result_of(run)
        except Exception as error:  # noqa: BLE001 - one bad page never stops a crawl
            self.on_error(run, error)
        run.unfinished -= 1
        if not run.unfinished:
            run.response = None
            if run.result:
                self._worker.outcomes.record(run.page, run.result)

    async def _handle_link(self, run: PageRun, download: Download, scrape: Scrape) -> None:
        worker, page = self._worker, run.page
        if isinstance(download, Request):
            self._tracker.replace_request(run, download)
            assert worker.crawler.engine.scheduler is not None
            worker.crawler.engine.scheduler.enqueue_request(download)
        elif isinstance(download, Failure):
            assert download.value
            run.result = self._failures.result_of(download.value)
        elif self._is_status_probe(page):
            page.download.http_status = status = download.status
            is_gone = status in GONE
            run.result = Gone("failed", f"HTTP {status}") if is_gone else Untouched("unchanged")
        else:
            is_wanted = worker.callbacks.handles_status(page, download.status)
            run.result = worker.responses.check(page, download, is_wanted=is_wanted)
            if run.result is None:
                await scrape(download)

    async def _handle_spider_request(
        self, run: PageRun, download: Download, scrape: Scrape
    ) -> None:
        if isinstance(download, Request):
            run.successor = download
            run.result = Untouched("skipped", f"leads to {download.url}, which was filtered")
        elif isinstance(download, Failure):
            assert download.value
            result = self._failures.result_of(download.value)
            run.result = Failed(result.reason) if isinstance(result, TransientFailure) else result
            if isinstance(download.value, PageDecided):
                is_forbidden = isinstance(result, Untouched) and result.is_unreached
                if not (isinstance(result, Failed) or is_forbidden):
                    return
                download = Failure(IgnoreRequest(getattr(result, "reason", "")))  # type: ignore[no-untyped-call]
        else:
            run.response, run.page.download.http_status = download, download.status
        if run.request.errback and not isinstance(download, Request):
            # The spider deals with a failure of this request, so that does not fail the job.
            run.page.counters["starts"] = int(bool(run.page.task.start))
        await scrape(download)

    async def _handle_child(self, run: PageRun, download: Download, scrape: Scrape) -> None:
        if isinstance(download, Failure) or (
            isinstance(download, Response) and download.status >= 500
        ):
            self._worker.client.pending.metadata["incomplete"] = run.page.task.url
        await scrape(download)

    def on_callback(self, response: Response) -> None:
        """The spider middlewares have let the response through."""
        run = self._tracker.current
        if run and run.is_spider_request and run.response is response:
            self._worker.responses.count(run.page, response)
            is_ours = run.request.callback == self._read
            run.archived = (
                Archived() if is_ours else self._worker.reader.archive(run.page, response)
            )

    async def _read(self, response: Response, **_: object) -> AsyncIterator[Any]:
        """The callback for pages that we read, or pass to a `@page` method."""
        run = self._tracker.current
        assert run, "only a leased request has this callback"
        try:
            result, outputs = await self._worker.reader.read(run, response)
        except (ScrapixError, PageDecided) as error:
            self.on_error(run, error)
            return
        if isinstance(result, Extracted):
            run.items.extracted = result
            for output in (*outputs, *result.documents):
                yield output
        else:
            run.result = result

    async def _result_of(self, run: PageRun) -> Result:
        if run.items.is_extracted:
            return run.items.result(self._context.job.id)
        if run.response is not None:
            return await self._worker.callback_results.result_of(run, run.response)
        return Failed("refused by a spider middleware")

    def on_error(self, run: PageRun, error: BaseException, *, is_logged: bool = False) -> None:
        """Fail the page, or stop the worker if the error is not the page's."""
        if isinstance(error, PageDecided):
            run.result = run.result or error.result
        elif isinstance(error, PageRefusedError):
            run.fail(str(error))
        elif isinstance(error, ScrapixError):
            self._worker.client.abandon(run.page)
            self._worker.abort(error)
        else:
            if not is_logged:
                logger.error("Error while reading %s", run.page.task.url, exc_info=error)
            run.fail(f"{type(error).__name__}: {error}")

    def _on_spider_error(self, failure: Failure, response: Response | None) -> None:
        if (run := self._tracker.current) and failure.value and response is not None:
            run.page.counters["callback_errors"] = 1
            if "callback_error" not in self._context.metadata:
                error = printable(f"{type(failure.value).__name__}: {failure.value}")[:200]
                self._worker.client.pending.metadata["callback_error"] = error
            self.on_error(run, failure.value, is_logged=True)

    def _on_item_error(self, failure: Failure) -> None:
        if (run := self._tracker.current) and failure.value:
            self.on_error(run, failure.value, is_logged=True)

    def _on_raw_response(self, response: Response, request: Request) -> None:
        """Before Scrapy's middlewares turn it into a retry or a redirect."""
        page = page_of(request)
        if page and not request.meta.get("dont_retry"):
            page.download.http_status = response.status
            if not self._context.spec.is_plain:
                page.download.retry_after = self._worker.responses.pace(page, response)
