"""Writing items to the config's index."""

import logging
import time
from typing import Any

import orjson
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from xxhash import xxh3_64_intdigest

from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.errors import EXIT_CODE_STAT, PageRefusedError, printable
from scrapix_scrapy.jobs.job import rfc3339
from scrapix_scrapy.pipelines.base import Pipeline
from scrapix_scrapy.pipelines.item_view import ItemView
from scrapix_scrapy.stores.index import Document, open_index
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.page.items import as_json
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)


class IndexPipeline(Pipeline):
    """Every field of an item is indexed but its HTML.

    An item that cannot be indexed is logged, fails its page or standalone run, and reaches feeds.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._batcher: Batcher[Document] | None = None
        self._digests: dict[str, int] = {}
        self._chain.has_index = True

    def open_standalone(self) -> None:
        self._index = open_index(self.config, self.environment.state_dir, self.crawler.settings)
        self._index.check()
        self._index.prepare()
        self._batcher = self.batcher(self._write, self._index.batch_size)

    async def process_item(self, item: Any) -> Any:
        view = self._view(item)
        if self.worker:
            _hand_over(self.worker, item, view.document())
        elif self._batcher:
            try:
                await self._add(self._batcher, view)
            except PageRefusedError as refusal:
                self._refuse(f"An item is not indexed: {refusal}")
        return item

    async def close_spider(self) -> None:
        if self._batcher:
            await self._batcher.drain()
            self._index.close()

    async def _add(self, batcher: Batcher[Document], view: ItemView) -> None:
        document = self._document(view)
        packed = as_json(document)
        uid, digest = document["uid"], xxh3_64_intdigest(packed)
        if uid not in self._digests:
            self._digests[uid] = digest
            await batcher.wait_for_room()
            batcher.add(orjson.loads(packed) | {"crawled_at": rfc3339(time.time())}, len(packed))
        elif self._digests[uid] != digest:
            same = f" and the key {document['key']!r}" if "key" in document else ""
            raise PageRefusedError(
                f"an earlier one has the URL {document['url']}{same}: give each its own "
                f"`{view.names.key}`, or name the field that differs in SCRAPIX_ITEM_FIELDS"
            )

    def _document(self, view: ItemView) -> Document:
        fields = {name: value for name, value in view.document().items() if value is not None}
        given, key = fields.get("url", ""), view.names.key_of(view.item)
        if (url := resolve(given, given)) is None:
            raise PageRefusedError(
                f"it needs an http(s) `{view.names.url}`, not {given[:200]!r}. If its URL is in "
                "another field, name that in SCRAPIX_ITEM_FIELDS"
            )
        base = base_document(url, self.config, None if key is None else str(key))
        return base | fields | {"_owner": self.config.owner, "uid": base["uid"]}

    def _write(self, documents: list[Document]) -> None:
        refused = self._index.write(documents)
        for document in documents:
            if reason := refused.get(document["uid"]):
                self._refuse(f"The index refused {document['url']}: {reason}")
        self.crawler.stats.inc_value("scrapix/documents_sent", len(documents) - len(refused))
        self.crawler.stats.max_value("scrapix/documents_refused", 0)

    def _refuse(self, message: str) -> None:
        logger.error("%s", printable(message))
        self.crawler.stats.inc_value("scrapix/documents_refused")
        self.crawler.stats.max_value(EXIT_CODE_STAT, 1)


def _hand_over(worker: Worker, item: Any, document: Document) -> None:
    items = worker.items.of(item)
    if items.is_from_index:
        return
    try:
        is_changed = items.add_document(document)
    except PageRefusedError as refusal:
        worker.items.refuse(refusal)
        return
    if not is_changed and worker.context.options.changes_only:
        raise DropItem("unchanged", log_level="DEBUG")
    previous = items.page.previous
    if items.page.task.new_template and previous.status != "waiting" and previous.documents:
        has_changed = previous.job == worker.context.job.id and previous.status != "unchanged"
        if has_changed or not worker.context.options.changes_only:
            raise DropItem("the page has given its items in this job", log_level="DEBUG")
