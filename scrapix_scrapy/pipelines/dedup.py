"""Dropping exact and near duplicates."""

import asyncio
from functools import partial
from typing import Any

from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem

from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.pipelines.base import Pipeline
from scrapix_scrapy.stores.duplicates import Duplicates, KeptPage
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.urls.identity import page_url, short_hash
from scrapix_scrapy.worker.worker import Worker


class DedupPipeline(Pipeline):
    """Standalone, it compares an item's `content` and `title` with the earlier ones of the run."""

    def open_standalone(self) -> None:
        self._store = SqliteStore(None)
        self._duplicates = Duplicates(self._store.buckets(""), self.config.features.dedup)
        self._unnamed = 0

    async def process_item(self, item: Any) -> Any:
        kept = await (_check_page(self.worker, item) if self.worker else self._check_item(item))
        if kept:
            raise DropItem(f"duplicate of {kept.url or 'an earlier item'}", log_level="DEBUG")
        return item

    async def _check_item(self, item: Any) -> KeptPage | None:
        fields = ItemAdapter(item)
        text, url = fields.get("content"), str(fields.get("url") or "")
        if not text or fields.get("key") is not None or not self.config.features.dedup.enabled:
            return None
        self._unnamed += 1
        key = short_hash(url or str(self._unnamed))
        fingerprint = await self.pool.run(
            Parser.fingerprint, str(text), str(fields.get("title") or "")
        )
        return self._duplicates.check_and_add(key, url, fingerprint)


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
