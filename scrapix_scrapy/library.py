"""Crawling from Python, with no knowledge of Scrapy."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner, Crawler

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import ConfigSource, LoadedConfig, load_config
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.jobs import background, results
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.launch import Launch, base_settings, error_of, job_of
from scrapix_scrapy.search.filters import Filter
from scrapix_scrapy.search.hits import SearchRequest
from scrapix_scrapy.stores.index import open_index
from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.spec import ItemConsumer

logger = logging.getLogger(__name__)

Document = dict[str, Any]
Extract = Callable[[str, str], Document | Awaitable[Document | None] | None]
Progress = Callable[[dict[str, Any]], object]

_PROGRESS_SECONDS = 0.5
_DOCUMENTS_AHEAD = 200


@dataclass(frozen=True)
class CrawlResult:
    status: dict[str, Any]
    """The job's status object."""
    _config: CrawlConfig = field(repr=False)

    def documents(self) -> Iterator[Document]:
        """Stream all the site's documents from the index."""
        return results.documents(self._config)


def crawl(
    config: ConfigSource,
    *,
    extract: Extract | None = None,
    progress: Progress | None = None,
    **options: bool | Sequence[str],
) -> CrawlResult:
    """Run a job to its end, or raise ScrapixError. `config` is a dict, a path, JSON text or a URL.

    `extract(html, url)` gives further fields for a page's documents, or raises DropItem to skip
    the page. It runs in the crawler's thread. `progress(status)` is called twice a second and at
    the end, in the caller's. Either may be async, and is then awaited on the crawler's event loop.
    `options` are resume, retry_failed, fresh, force, dry_run, changes_only, and only: some URLs.
    """
    run = _Run(config, extract, progress, options)

    def tell_progress() -> None:
        if inspect.isawaitable(telling := run.tell_progress()):
            background.submit(_awaited(telling)).result()

    try:
        while not wait([run.ended], _PROGRESS_SECONDS).done:
            tell_progress()
    finally:
        run.stop()
        wait([run.ended])
    run.ended.result()
    tell_progress()
    return run.result()


async def crawl_documents(
    config: ConfigSource,
    *,
    extract: Extract | None = None,
    progress: Progress | None = None,
    **options: bool | Sequence[str],
) -> AsyncIterator[Document]:
    """Like `crawl`, but give each document as it is made, those of unchanged pages too.

    The crawl waits for a slow reader. Closing the iterator stops the job, ready to resume.
    An async `extract` or `progress` is awaited on the caller's event loop.
    """
    loop = asyncio.get_running_loop()
    waiting: asyncio.Queue[Document | None] = asyncio.Queue()

    def on_item(item: Document) -> None:
        loop.call_soon_threadsafe(waiting.put_nowait, dict(item))

    def is_behind() -> bool:
        return waiting.qsize() > _DOCUMENTS_AHEAD

    run = _Run(config, extract, progress, options, on_item, is_behind, loop)
    ended = asyncio.wrap_future(run.ended)
    ended.add_done_callback(lambda _: waiting.put_nowait(None))
    told_at = loop.time()
    try:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PROGRESS_SECONDS):
                    document = await waiting.get()
                if document is None:
                    break
                yield document
            if loop.time() - told_at >= _PROGRESS_SECONDS:
                told_at = loop.time()
                await _awaited(run.tell_progress())
    finally:
        run.stop()
        await asyncio.wait([ended])
    run.ended.result()
    await _awaited(run.tell_progress())
    run.result()


def search_index(
    config: ConfigSource,
    query: str,
    *,
    limit: int = 20,
    offset: int = 0,
    filter: Filter | None = None,
    facets: Sequence[str] = (),
    hybrid: bool = False,
) -> dict[str, Any]:
    """Search the index that `crawl(config)` writes. Gives the reply of the API's `POST /search`."""
    from scrapix_scrapy.search import run

    loaded = _loaded(config).config
    request = SearchRequest(
        query, limit, offset, filter, [facets] if isinstance(facets, str) else facets
    )
    with closing(open_index(loaded, Environment.read().state_dir)) as index:
        if not index.exists():
            raise ScrapixError(f"there is no index {loaded.index!r} yet: crawl first")
        return run.search(index, request, hybrid=loaded if hybrid else None)


def _loaded(source: ConfigSource) -> LoadedConfig:
    is_url = isinstance(source, str) and source.startswith(("http://", "https://"))
    return load_config({"start_urls": [source]} if is_url else source)


async def _awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


async def _extracted(
    extract: Extract, loop: asyncio.AbstractEventLoop | None, html: str, url: str
) -> Document | None:
    """Runs on the crawler's event loop. `loop` is the one for an async `extract`, if another."""
    fields = extract(html, url)
    if loop and inspect.isawaitable(fields):
        fields = _on_loop(loop, fields)
    fields = await _awaited(fields)
    if fields and not is_item(fields):
        raise PageRefusedError(f"extract gave a {type(fields).__name__}, not a dict or None")
    return ItemAdapter(fields).asdict() if fields else None


async def _on_loop(loop: asyncio.AbstractEventLoop, work: Awaitable[Any]) -> Any:
    running = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(work), loop))
    try:
        await asyncio.wait([running])
        if running.cancelled():
            # As when `asyncio.run` ends. The page is not at fault, and is read again on a resume.
            raise ScrapixError("stopped, because a call of extract was cancelled")
        return running.result()
    finally:
        running.cancel()


class _Run:
    def __init__(
        self,
        source: ConfigSource,
        extract: Extract | None,
        progress: Progress | None,
        options: dict[str, Any],
        on_item: Callable[[Document], None] | None = None,
        is_behind: Callable[[], bool] = lambda: False,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        loaded = _loaded(source)
        for warning in loaded.warnings:
            logger.warning("%s", warning)
        self._launch, self._progress = Launch(loaded.config, JobOptions(**options)), progress
        self._crawler: Crawler | None = None
        self._is_stopping = False
        consumer = ItemConsumer(
            extract and partial(_extracted, extract, loop), bool(on_item), is_behind
        )
        self.ended = background.submit(self._crawl(consumer, on_item))

    async def _crawl(
        self, consumer: ItemConsumer, on_item: Callable[[Document], None] | None
    ) -> None:
        runner = AsyncCrawlerRunner(base_settings())
        self._crawler = runner.create_crawler(self._launch.spider)
        if on_item:
            self._crawler.signals.connect(on_item, signals.item_scraped)
        crawling = runner.crawl(self._crawler, **self._launch.arguments, _consumer=consumer)
        while not (await asyncio.wait([crawling], timeout=0.1))[0]:
            if self._is_stopping:
                await runner.stop()
        await crawling

    def tell_progress(self) -> object:
        """Returns what `progress` does, which may have to be awaited."""
        if self._progress and self._crawler and (job := job_of(self._crawler)):
            return self._progress(job.status())
        return None

    def stop(self) -> None:
        self._is_stopping = True

    def result(self) -> CrawlResult:
        assert self._crawler
        if error := error_of(self._crawler):
            raise error
        worker = worker_of(self._crawler)
        assert worker
        with closing(worker.context.state), closing(worker.context.index):
            return CrawlResult(worker.context.job.status(), self._launch.config)
