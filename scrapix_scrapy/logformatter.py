"""Log lines that name a document, where Scrapy's would print all of it."""

import logging
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy.exceptions import IgnoreRequest
from scrapy.logformatter import LogFormatter, LogFormatterResult

from scrapix_scrapy.errors import ScrapixError


class BriefLogFormatter(LogFormatter):
    def scraped(self, item: Any, *args: Any, **kwargs: Any) -> LogFormatterResult:
        return super().scraped(_url(item), *args, **kwargs)

    def dropped(self, item: Any, *args: Any, **kwargs: Any) -> LogFormatterResult:
        return super().dropped(_url(item), *args, **kwargs)

    def item_error(
        self, item: Any, exception: BaseException, *args: Any, **kwargs: Any
    ) -> LogFormatterResult:
        result = super().item_error(_url(item), exception, *args, **kwargs)
        if isinstance(exception, ScrapixError | IgnoreRequest):
            # The worker reports it, as the page's failure or as the job's.
            result["level"] = logging.DEBUG
        return result


def _url(item: Any) -> object:
    return ItemAdapter(item).get("url") if is_item(item) else item
