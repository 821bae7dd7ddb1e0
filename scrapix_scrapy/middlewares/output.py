"""The outermost spider middleware: it sees the last of each page's output."""

from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.page.callbacks import child_of
from scrapix_scrapy.worker.page.context import page_of
from scrapix_scrapy.worker.page.results import Requeue


class OutputMiddleware(WorkerMiddleware):
    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for output in start:
                yield output
        except CloseSpider:
            raise
        except Exception as error:  # noqa: BLE001 - half a start must not pass for a whole crawl
            self.worker.abort(error)
            return
        self.worker.client.seeding = False
        self.worker.client.wake()

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        worker, page = self.worker, page_of(response.request)
        assert page
        try:
            async for output in result:
                if isinstance(output, Request):
                    # Queued here and now, so that it is reported before its page's acknowledgement.
                    worker.crawler.engine.crawl(child_of(page, output))
                elif output is not None and worker.items.admit(page, output):
                    yield output
        except CloseSpider:
            worker.outcomes.record(page, Requeue(page.task))
            raise
        except Exception as error:  # noqa: BLE001 - one bad page never stops a crawl
            worker.on_error(page, error)
        finally:
            worker.items.finish_one(page)

    def process_spider_exception(
        self, response: Response, exception: Exception
    ) -> list[Any] | None:
        page = page_of(response.request)
        if page is None or isinstance(exception, CloseSpider):
            return None
        self.worker.on_error(page, exception)
        return []
