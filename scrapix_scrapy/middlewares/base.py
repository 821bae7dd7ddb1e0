"""What our middlewares share."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.worker import Worker


class WorkerMiddleware:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (worker := worker_of(crawler)) is None:
            raise NotConfigured
        return cls(worker)
