"""Writing items to the config's index."""

import logging
import time
from typing import Any

import orjson
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.jobs.job import rfc3339
from scrapix_scrapy.pipelines.base import Pipeline
from scrapix_scrapy.stores.index import Document, open_index
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.page.items import as_json, indexed_fields
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)


class IndexPipeline(Pipeline):
    """Every field of an item is indexed but `html`. Standalone, an item needs a `url`."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._batcher: Batcher[Document] | None = None

    def open_standalone(self) -> None:
        self._index = open_index(self.config, self.environment.state_dir, self.crawler.settings)
        self._index.check()
        self._index.prepare()
        self._batcher = self.batcher(self._write, self._index.batch_size)

    async def process_item(self, item: Any) -> Any:
        fields = indexed_fields(item)
        if self.worker:
            _hand_over(self.worker, item, fields)
        elif self._batcher:
            packed = as_json(self._document(fields))
            await self._batcher.wait_for_room()
            self._batcher.add(orjson.loads(packed), len(packed))
        return item

    async def close_spider(self) -> None:
        if self._batcher:
            await self._batcher.drain()
            self._index.close()

    def _document(self, fields: Document) -> Document:
        given, key = str(fields.get("url") or ""), fields.get("key")
        if (url := resolve(given, given)) is None:
            raise PageRefusedError(f"an item needs an http(s) `url` to be indexed, not {given!r}")
        base = base_document(url, self.config, None if key is None else str(key))
        stamps = {
            "crawled_at": rfc3339(time.time()),
            "_owner": self.config.owner,
            "uid": base["uid"],
        }
        return base | {name: value for name, value in fields.items() if value is not None} | stamps

    def _write(self, documents: list[Document]) -> None:
        refused = self._index.write(documents)
        for document in documents:
            if reason := refused.get(document["uid"]):
                logger.error("The index refused %s: %s", document["url"], reason)
        self.crawler.stats.inc_value("scrapix/documents_refused", len(refused))
        self.crawler.stats.inc_value("scrapix/documents_sent", len(documents) - len(refused))


def _hand_over(worker: Worker, item: Any, document: Document) -> None:
    items = worker.items.of(item)
    if items.is_from_index:
        return
    if not items.add_document(document) and worker.context.options.changes_only:
        raise DropItem("unchanged", log_level="DEBUG")
