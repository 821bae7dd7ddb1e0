"""Spider middlewares: one on the engine's side, and one next to the spider."""

from collections.abc import AsyncIterator
from typing import Any

from itemadapter import is_item
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from scrapix_scrapy.errors import PageRefusedError, ScrapixError, printable
from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.page.callbacks import comparable_text
from scrapix_scrapy.worker.worker import Worker


class OutputMiddleware(WorkerMiddleware):
    """Tells the worker when `start()` has ended, and how."""

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        client = self.worker.client
        try:
            if not self.worker.context.from_archive:
                async for output in start:
                    yield output
        except CloseSpider:
            raise
        except ScrapixError as error:
            self.worker.abort(error)
            return
        except Exception as error:
            # As in Scrapy the crawl goes on, but half a start must not pass for a whole one.
            client.pending.metadata["start_raised"] = printable(f"{type(error).__name__}: {error}")
            client.seeding = False
            raise
        client.seeding = False
        client.wake()


class CallbackMiddleware(WorkerMiddleware):
    """Sees which responses reach a callback, and gives a subclass's dicts their standard fields."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._completes = not worker.context.spec.is_plain

    def process_spider_input(self, response: Response) -> None:
        self.worker.runner.on_callback(response)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        run = self.worker.tracker.current
        is_watched = self.worker.context.is_indexed or self._completes
        async for output in result:
            if run and is_watched and not run.items.extracted.documents and is_item(output):
                run.items.note_text(comparable_text(output))
                if self._completes and type(output) is dict:
                    try:
                        output = run.items.complete(output)
                    except PageRefusedError as refusal:
                        run.fail(str(refusal))
                        continue
            yield output
