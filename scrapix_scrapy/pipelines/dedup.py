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
    """Alone, it judges an item by its `content`, `title` and `url`, among those of this run."""

    def open_standalone(self) -> None:
        self._store = SqliteStore(None)
        self._duplicates = Duplicates(self._store.buckets(""), self.config.features.dedup)
        self._unnamed = 0

    async def process_item(self, item: Any) -> Any:
        kept = await (_judge_page(self.worker, item) if self.worker else self._judge_item(item))
        if kept:
            raise DropItem(f"duplicate of {kept.url or 'an earlier item'}", log_level="DEBUG")
        return item

    async def _judge_item(self, item: Any) -> KeptPage | None:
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


async def _judge_page(worker: Worker, item: Any) -> KeptPage | None:
    """All the items of a page share one verdict."""
    page, context = worker.items.page_of(item), worker.context
    if page.fingerprint is None:
        return None
    if page.kept_instead is None:
        url = page_url(context.config.rewriter.public(page.task.url))
        check = partial(context.duplicates.check_and_add, page.task.key, url, page.fingerprint)
        page.kept_instead = asyncio.ensure_future(context.on_state(check))
    return await page.kept_instead
