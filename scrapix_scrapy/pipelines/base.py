"""What the pipelines share."""

import asyncio
import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeVar

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config, placeholder_keys, read_config
from scrapix_scrapy.errors import EXIT_CODE_STAT, PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.pipelines.chain import Chain
from scrapix_scrapy.pipelines.derived import derived_at
from scrapix_scrapy.pipelines.item_view import ItemView
from scrapix_scrapy.stores.outage import retry_during_outage
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.attachment import make_pool, worker_of
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.page.item_fields import ItemFields

logger = logging.getLogger(__name__)
T = TypeVar("T")

_STANDARD_NAMES = ItemFields()


class Pipeline:
    """In a job, `worker` stores what the pipeline hands it. Standalone, it stores it itself."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler, self.worker = crawler, worker_of(crawler)
        self._closing: asyncio.Task[None] | None = None
        self._chain = Chain.of(crawler)
        # Scrapy builds the pipelines in the order in which they run.
        self._chain.length += 1
        self._position = self._chain.length

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        if self.worker is None:
            try:
                _ = self._chain.names
                self.open_standalone()
            except ScrapixError as error:
                self._record(error)
                raise CloseSpider("failed") from None

    def open_standalone(self) -> None:
        """Check and open what the pipeline needs when there is no job."""

    @cached_property
    def config(self) -> CrawlConfig:
        """SCRAPIX_CONFIG, in which the spider's name stands in for `index_uid` and `source`."""
        assert self.crawler.spider
        name = self.crawler.spider.name
        given = read_config(self.crawler.settings["SCRAPIX_CONFIG"] or {})
        loaded = load_config(given if "start_urls" in given else placeholder_keys(name) | given)
        for warning in loaded.warnings:
            logger.warning("SCRAPIX_CONFIG: %s", warning)
        return loaded.config

    @cached_property
    def environment(self) -> Environment:
        return Environment.read()

    @cached_property
    def pool(self) -> ParserPool:
        assert self.crawler.spider
        if self.worker:
            return self.worker.pool
        if self._chain.pool is None:
            self._chain.pool = make_pool(self.crawler.spider, self.config, self.crawler.settings)
            self.crawler.signals.connect(self._chain.pool.close, signals.spider_closed)
        return self._chain.pool

    def _view(self, item: Any) -> ItemView:
        """Call it once for each item."""
        chain, names = self._chain, self._chain.names
        if names != _STANDARD_NAMES:
            # The documents that we extract have the standard names, whatever the project's are.
            if self.worker and self.worker.items.of(item).extracted.documents:
                names = _STANDARD_NAMES
            else:
                chain.note_names(item)
        return ItemView(item, names, derived_at(chain, self._position), chain)

    def _url(self, view: ItemView) -> str:
        """The item's URL, which in a job defaults to its page's. Empty if it has no one URL."""
        try:
            url = view.names.url_of(view.item)
        except PageRefusedError:
            return ""  # IndexPipeline reports it.
        if not self.worker or url.startswith(("http://", "https://")):
            return url
        page_url = self.worker.items.of(view.item).page.task.url
        url = resolve(page_url, url) or page_url
        return url and self.worker.context.config.rewriter.public(url)

    async def _convert(self, view: ItemView, html: str) -> tuple[str, str]:
        """The markdown and the text, made once however many pipelines ask."""
        source, known = (html, self._url(view)), view.derived.conversions
        if source not in known:
            known[source] = await self.pool.run(Parser.convert, *source)
        return known[source]

    def batcher(self, write: Callable[[list[T]], Any], max_count: int) -> Batcher[T]:
        settings = self.crawler.settings
        outage_seconds = settings.getfloat("SCRAPIX_OUTAGE_SECONDS", 60)

        async def write_off_the_loop(batch: list[T]) -> None:
            await asyncio.to_thread(retry_during_outage, lambda: write(batch), outage_seconds)

        return Batcher(
            write_off_the_loop, self._stop, max_count, settings.getfloat("SCRAPIX_FLUSH_SECONDS", 2)
        )

    def _stop(self, error: Exception) -> None:
        self._record(error)
        if self._closing is None:
            self._closing = asyncio.ensure_future(
                self.crawler.engine.close_spider_async(reason="failed")
            )

    def _record(self, error: Exception) -> None:
        if self._chain.is_first_time(str(error)):
            exc_info = None if isinstance(error, ScrapixError) else error
            logger.error("%s: %s", type(self).__name__, error, exc_info=exc_info)
        self.crawler.stats.set_value(EXIT_CODE_STAT, getattr(error, "exit_code", 1))
