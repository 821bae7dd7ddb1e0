"""Dropping exact and near duplicates."""

import asyncio
import logging
from functools import partial
from typing import Any

from scrapy.exceptions import DropItem

from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.pipelines.base import Pipeline
from scrapix_scrapy.stores.duplicates import Duplicates, KeptPage
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.urls.identity import page_url, short_hash
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

_DROPPED_STAT = "scrapix/duplicates_dropped"


class DedupPipeline(Pipeline):
    """Standalone, it compares an item's text and `title` with the earlier ones of the run."""

    def open_standalone(self) -> None:
        self._store = SqliteStore(None)
        self._duplicates = Duplicates(
            self._store.buckets(""), self.config.features.dedup, self.config
        )
        self._checked = 0

    async def close_spider(self) -> None:
        if dropped := self.crawler.stats.get_value(_DROPPED_STAT):
            logger.warning(
                "Dropped %d item(s) with the text of an earlier one. To keep them, give each a "
                "`key`, or turn features.dedup off in SCRAPIX_CONFIG",
                dropped,
            )

    async def process_item(self, item: Any) -> Any:
        kept = await (_check_page(self.worker, item) if self.worker else self._check_item(item))
        if kept:
            raise DropItem(f"duplicate of {kept.url or 'an earlier item'}", log_level="DEBUG")
        return item

    async def _check_item(self, item: Any) -> KeptPage | None:
        view = self._view(item)
        if view.names.key_of(item) is not None or not self.config.features.dedup.enabled:
            return None
        text = view.text("content")
        if not text and (html := view.names.html_of(item)):
            _, text = await self._convert(view, html)
        if not (text := text or view.text("markdown")).strip():
            return None
        fingerprint = await self.pool.run(Parser.fingerprint, text, view.text("title"))
        # Not the URL, which several items may share.
        self._checked += 1
        key = short_hash(str(self._checked))
        if kept := self._duplicates.check_and_add(key, self._url(view), fingerprint):
            self.crawler.stats.inc_value(_DROPPED_STAT)
        return kept


async def _check_page(worker: Worker, item: Any) -> KeptPage | None:
    """All the items of a page share one check."""
    items, context = worker.items.of(item), worker.context
    reading, task = items.extracted.reading, items.page.task
    if not (items.extracted.checks_duplicates and reading and reading.fingerprint):
        return None
    if items.duplicate_check is None:
        url = page_url(context.config.rewriter.public(task.url))
        check = partial(context.duplicates.check_and_add, task.key, url, reading.fingerprint)
        items.duplicate_check = asyncio.ensure_future(context.on_state(check))
    return await items.duplicate_check
