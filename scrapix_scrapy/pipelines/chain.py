"""What one crawler's pipelines have in common."""

import logging
from functools import cached_property
from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler

from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.page.item_fields import ItemFields

logger = logging.getLogger(__name__)

_ATTRIBUTE = "_scrapix_pipelines"


class Chain:
    """The pipelines' field names, their parser processes, and the messages to log only once."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.length = 0
        self.has_index = False
        self.pool: ParserPool | None = None
        self._logged: set[str] = set()
        self._unseen_names: set[str] | None = None
        crawler.signals.connect(self._warn_of_unseen_names, signals.spider_closed)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        if not hasattr(crawler, _ATTRIBUTE):
            setattr(crawler, _ATTRIBUTE, cls(crawler))
        chain: Self = getattr(crawler, _ATTRIBUTE)
        return chain

    @cached_property
    def names(self) -> ItemFields:
        """Raises ConfigError."""
        return ItemFields.from_settings(self._crawler.settings)

    def is_first_time(self, message: str) -> bool:
        is_new = message not in self._logged
        self._logged.add(message)
        return is_new

    def note_names(self, item: Any) -> None:
        if self._unseen_names is None:
            self._unseen_names = {name for role, name in vars(self.names).items() if name != role}
        if self._unseen_names:
            self._unseen_names -= set(ItemAdapter(item).field_names())

    def _warn_of_unseen_names(self) -> None:
        for name in sorted(self._unseen_names or ()):
            logger.warning("SCRAPIX_ITEM_FIELDS names the field %r, which no item had", name)
