"""Following each page's items through the pipelines, to know when the page is done."""

from collections.abc import Callable
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.worker.visit import Visit, visit_of


class Items:
    def __init__(
        self,
        crawler: Crawler,
        on_done: Callable[[Visit], None],
        on_error: Callable[[Visit, BaseException], None],
    ) -> None:
        self._on_done, self._on_error = on_done, on_error
        self._visits: dict[object, Visit] = {}
        self._names: dict[Visit, list[object]] = {}
        crawler.signals.connect(self._item_left, signals.item_scraped)
        crawler.signals.connect(self._item_left, signals.item_dropped)
        crawler.signals.connect(self._item_failed, signals.item_error)

    def entered(self, visit: Visit, item: Any) -> None:
        # The uid finds it again if a pipeline swaps the item for a copy.
        names = [id(item), ItemAdapter(item).get("uid")]
        self._visits |= dict.fromkeys(names, visit)
        self._names.setdefault(visit, []).extend(names)
        visit.items_open += 1

    def output_ended(self, visit: Visit) -> None:
        visit.output_ended = True
        self._check(visit)

    def visit_of(self, item: Any) -> Visit:
        uid = ItemAdapter(item).get("uid")
        visit = self._visits.get(id(item)) or (uid and self._visits.get(uid))
        if not visit:
            raise PageRefusedError("an item must come from a page, and keep its `uid`")
        return visit

    def _item_left(self, response: Response | None) -> None:
        if isinstance(response, Response) and (visit := visit_of(response.request)):
            visit.items_open -= 1
            self._check(visit)

    def _item_failed(self, response: Response | None, failure: Failure) -> None:
        if (
            isinstance(response, Response)
            and (visit := visit_of(response.request))
            and failure.value
        ):
            self._on_error(visit, failure.value)
        self._item_left(response)

    def _check(self, visit: Visit) -> None:
        if visit.output_ended and not visit.items_open:
            for name in self._names.pop(visit, ()):
                if self._visits.get(name) is visit:
                    del self._visits[name]
            self._on_done(visit)
