"""Following each page's items through the pipelines, to know when the page is done."""

from collections.abc import Callable
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.worker.page.context import PageContext, page_of


class Items:
    def __init__(
        self,
        crawler: Crawler,
        on_done: Callable[[PageContext], None],
        on_error: Callable[[PageContext, BaseException], None],
    ) -> None:
        self._on_done, self._on_error = on_done, on_error
        self._pages: dict[object, PageContext] = {}
        self._names: dict[PageContext, list[object]] = {}
        crawler.signals.connect(self._item_left, signals.item_scraped)
        crawler.signals.connect(self._item_left, signals.item_dropped)
        crawler.signals.connect(self._item_failed, signals.item_error)

    def entered(self, page: PageContext, item: Any) -> None:
        # The uid finds it again if a pipeline swaps the item for a copy.
        names = [id(item), ItemAdapter(item).get("uid")]
        self._pages |= dict.fromkeys(names, page)
        self._names.setdefault(page, []).extend(names)
        page.items_open += 1

    def output_ended(self, page: PageContext) -> None:
        page.output_ended = True
        self._check(page)

    def page_of(self, item: Any) -> PageContext:
        uid = ItemAdapter(item).get("uid")
        page = self._pages.get(id(item)) or (uid and self._pages.get(uid))
        if not page:
            raise PageRefusedError("an item must come from a page, and keep its `uid`")
        return page

    def _item_left(self, response: Response | None) -> None:
        if isinstance(response, Response) and (page := page_of(response.request)):
            page.items_open -= 1
            self._check(page)

    def _item_failed(self, response: Response | None, failure: Failure) -> None:
        if isinstance(response, Response) and (page := page_of(response.request)) and failure.value:
            self._on_error(page, failure.value)
        self._item_left(response)

    def _check(self, page: PageContext) -> None:
        if page.output_ended and not page.items_open:
            for name in self._names.pop(page, ()):
                if self._pages.get(name) is page:
                    del self._pages[name]
            self._on_done(page)
