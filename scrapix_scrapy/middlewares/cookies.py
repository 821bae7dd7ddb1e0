"""Giving Scrapy's CookiesMiddleware, or the project's subclass of it, the job's jars."""

from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

from scrapix_scrapy.middlewares.base import WorkerMiddleware


class JobCookiesMiddleware(WorkerMiddleware):
    @cached_property
    def _middleware(self) -> Any:
        return self.worker.crawler.get_downloader_middleware(CookiesMiddleware)

    def process_request(self, request: Request) -> None:
        # At each request, since a subclass may assign `jars` at any time.
        jars, cookies = getattr(self._middleware, "jars", None), self.worker.client.cookies
        if jars is not None and jars is not cookies:
            cookies.adopt(jars)
            self._middleware.jars = cookies
