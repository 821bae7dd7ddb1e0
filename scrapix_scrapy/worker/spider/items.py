"""Which page an item belongs to, and what becomes of items that belong to none."""

import logging
from typing import Any

import orjson
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapix_scrapy.errors import PageRefusedError, printable
from scrapix_scrapy.frontier.messages import Lease, Task
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import short_hash
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.requests import details
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.documents import Documents
from scrapix_scrapy.worker.page.items import PageItems, as_json
from scrapix_scrapy.worker.page.results import Extracted, Reading, Result
from scrapix_scrapy.worker.page.tracker import PageTracker

logger = logging.getLogger(__name__)

_BYPASSED = (
    "An item of %s passed every pipeline without being indexed, so its page counts as skipped: "
    "a subclass of IndexPipeline must call super().process_item(item)"
)
_FROM_ERRBACK = (
    "An item from the errback of %s is not indexed, nor will others from errbacks be: a page that "
    "fails keeps the documents that it had. To index an HTTP error's items, give it to the "
    "callback with `handle_httpstatus_list`"
)


class ItemRouter:
    """Gives a pipeline the `PageItems` of the item at hand."""

    def __init__(
        self, crawler: Crawler, context: JobContext, client: FrontierClient, tracker: PageTracker
    ) -> None:
        self._context, self._client, self._tracker = context, client, tracker
        self._documents = Documents(context)
        self._pageless_uids: set[str] = set()
        self._warnings: set[str] = set()
        crawler.signals.connect(self._item_scraped, signals.item_scraped)

    def new_items(self, page: PageContext) -> PageItems:
        return PageItems(page, self._documents)

    def of(self, item: Any) -> PageItems:
        if run := self._tracker.current:
            return run.items
        url = self._documents.fields.url_of(item)
        page = PageContext(Lease(Task("", url), 0, 0, 0, 0, None), 0, Entry(url))
        return _PagelessItem(page, self._documents, self)

    def refuse(self, refusal: PageRefusedError) -> None:
        """The item at hand cannot be indexed."""
        run = self._tracker.current
        if not (run and run.result):
            source = run.page.task.url if run else "start()"
            logger.error("An item of %s is not indexed: %s", source, printable(refusal))
        if run:
            run.fail(str(refusal))

    def admit_item_task(self, document: Document) -> None:
        """An item from `start()` becomes a task, so that it is stored and removed as a page is."""
        if document["uid"] in self._pageless_uids:
            raise PageRefusedError(f"two records have the URL {document['url']}: give each a `key`")
        self._pageless_uids.add(document["uid"])
        request = {"callback": "start", "meta": {"document": as_json(document).decode()}}
        key, stored = short_hash(f"item {document['uid']}"), orjson.dumps(request).decode()
        self._client.pending.admit.append(
            Task(key, document["url"], 0, 0, True, "item", request=stored)
        )
        self._client.wake()

    def result_of_item_task(self, page: PageContext) -> Result:
        items = self.new_items(page)
        items.extracted = Extracted(Reading([]), [])
        items.add_document(orjson.loads(details(page.task)["meta"]["document"]))
        return items.result(self._context.job.id)

    def _item_scraped(self, response: object) -> None:
        run = self._tracker.current
        if not run or run.items.is_from_index:
            return
        if not self._context.is_indexed:
            if isinstance(response, Response):
                run.items.add_unindexed(response.body)
        elif run.is_spider_request and run.archived is None:
            # No response has reached the callback.
            self._warn_once(_FROM_ERRBACK, run.page.task.url)
        elif isinstance(response, Response) and not (run.items.has_documents or run.result):
            self._warn_once(_BYPASSED, run.page.task.url)

    def _warn_once(self, message: str, url: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            logger.warning(message, url)


class _PagelessItem(PageItems):
    """For an item that came from no response."""

    def __init__(self, page: PageContext, documents: Documents, router: ItemRouter) -> None:
        super().__init__(page, documents)
        self._router = router

    def add_document(self, fields: Document) -> bool:
        self._router.admit_item_task(self._documents.complete(self.page, fields))
        return True
