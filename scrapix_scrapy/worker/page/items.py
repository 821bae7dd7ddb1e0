"""A page's items on their way through the item pipelines."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import orjson
from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure
from xxhash import xxh3_64_hexdigest

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.stores.duplicates import KeptPage
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.entries import unchanged
from scrapix_scrapy.worker.page.results import Extracted, Indexed, NoDocuments, Result

logger = logging.getLogger(__name__)

_STAMPS = ("crawled_at", "_crawl_job_id")
_BYPASSED = (
    "An item of %s passed every pipeline without being indexed, so its page counts as skipped: "
    "a subclass of IndexPipeline must call super().process_item(item)"
)


class PageItems:
    """Collects what the pipelines make of one page's items, and turns that into its result."""

    def __init__(self, page: PageContext, extracted: Extracted) -> None:
        self.page, self.extracted = page, extracted
        self.duplicate_check: asyncio.Future[KeptPage | None] | None = None
        """DedupPipeline's check, which all the page's items share."""
        self.vectors: asyncio.Future[dict[str, list[float]]] | None = None
        """AiPipeline's vectors for all the page's documents, by their text."""
        self._missing: dict[str, None] = {}
        self._digests: dict[str, str] = {}
        self._writes: list[Document] = []
        self._size = 0

    @property
    def is_from_index(self) -> bool:
        """The page answered 304, and its items are only for a feed."""
        return self.extracted.reading is None

    @property
    def has_documents(self) -> bool:
        return bool(self._digests)

    def add_missing(self, fields: Iterable[str]) -> None:
        self._missing |= dict.fromkeys(fields)

    def add_document(self, document: Document) -> bool:
        """Take a document for the index. Returns whether it differs from what the index has."""
        stamps = {name: document[name] for name in _STAMPS if name in document}
        packed = as_json({name: value for name, value in document.items() if name not in _STAMPS})
        uid = document["uid"]
        if uid in self._digests:
            raise PageRefusedError(f"two records have the URL {document['url']}: give each a `key`")
        self._digests[uid] = xxh3_64_hexdigest(packed)
        if self.page.previous.documents.get(uid, [""])[0] == self._digests[uid]:
            return False
        self._writes.append(orjson.loads(packed) | stamps)
        self._size += len(packed)
        return True

    def add_unindexed(self) -> None:
        """In a job with no index, the documents as extracted tell whether the page has changed."""
        if not self._digests:
            for document in self.extracted.documents:
                self.add_document(indexed_fields(document))

    def result(self, job: str) -> Result:
        reading = self.extracted.reading
        if reading is None:
            return unchanged(self.page, job)
        if self._missing:
            missing = (*reading.missing, *self._missing)
            reading = replace(reading, missing=missing, is_repeatable=False)
        if self.duplicate_check and (kept := self.duplicate_check.result()):
            duplicate_of = [kept.key, kept.text_hash]
            return NoDocuments("duplicate", f"duplicate of {kept.url}", reading, duplicate_of)
        if not self._digests:
            reading = replace(reading, is_repeatable=False)
            return NoDocuments("skipped", self.extracted.reason_if_empty, reading)
        return Indexed(reading, self._digests, self._writes, self._size)


class ItemTracker:
    """Tells a pipeline which page an item is from, and notices when a page's last item is done."""

    def __init__(
        self,
        crawler: Crawler,
        is_indexed: bool,
        on_done: Callable[[PageItems], None],
        on_error: Callable[[PageContext, BaseException], None],
    ) -> None:
        self._is_indexed, self._on_done, self._on_error = is_indexed, on_done, on_error
        self._has_warned = False
        self._by_page: dict[PageContext, PageItems] = {}
        self._by_name: dict[object, PageItems] = {}
        self._names: dict[PageContext, list[object]] = {}
        self._unfinished: dict[PageContext, int] = {}
        """Items in the pipelines, and one more until the page's output has ended."""
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._item_left, signals.item_dropped)
        crawler.signals.connect(self._item_failed, signals.item_error)

    def begin(self, page: PageContext, extracted: Extracted) -> None:
        self._by_page[page] = PageItems(page, extracted)
        self._names[page], self._unfinished[page] = [], 1

    def admit(self, page: PageContext, item: Any) -> bool:
        """Whether the item may enter the pipelines."""
        if page.is_processed or page not in self._by_page:
            return False
        # The uid finds it again if a pipeline swaps the item for a copy.
        names = [id(item), ItemAdapter(item).get("uid")]
        self._by_name |= dict.fromkeys(names, self._by_page[page])
        self._names[page] += names
        self._unfinished[page] += 1
        return True

    def of(self, item: Any) -> PageItems:
        uid = ItemAdapter(item).get("uid")
        items = self._by_name.get(id(item)) or (uid and self._by_name.get(uid))
        if not items:
            raise PageRefusedError("an item must come from a page, and keep its `uid`")
        return items

    def finish_one(self, page: PageContext) -> None:
        if page not in self._unfinished:
            return
        self._unfinished[page] -= 1
        if not self._unfinished[page]:
            del self._unfinished[page]
            items = self._by_page.pop(page)
            for name in self._names.pop(page):
                if self._by_name.get(name) is items:
                    del self._by_name[name]
            self._on_done(items)

    def _item_scraped(self, response: Response | None) -> None:
        page = page_of(response.request) if isinstance(response, Response) else None
        if page and (items := self._by_page.get(page)) and not items.is_from_index:
            if not self._is_indexed:
                items.add_unindexed()
            elif not (items.has_documents or self._has_warned):
                self._has_warned = True
                logger.warning(_BYPASSED, page.task.url)
        self._item_left(response)

    def _item_left(self, response: Response | None) -> None:
        if isinstance(response, Response) and (page := page_of(response.request)):
            self.finish_one(page)

    def _item_failed(self, response: Response | None, failure: Failure) -> None:
        if isinstance(response, Response) and (page := page_of(response.request)) and failure.value:
            self._on_error(page, failure.value)
        self._item_left(response)


def indexed_fields(item: Any) -> Document:
    fields = dict(item) if type(item) is dict else ItemAdapter(item).asdict()
    fields.pop("html", None)
    return fields


def as_json(document: Document) -> bytes:
    try:
        return orjson.dumps(document, default=_plain, option=orjson.OPT_SORT_KEYS)
    except TypeError as error:
        raise PageRefusedError(f"a document is not JSON: {error}") from None


def _plain(value: object) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError
