"""scrapy-redis's scheduler, over the leased frontier.

The same classes serve the SQLite frontier, so that a job behaves alike on both. The Redis
connection is the worker's, because the ledger and the duplicates share it.
"""

from collections import deque
from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.reactor import is_reactor_installed
from scrapy_redis.queue import Base
from scrapy_redis.scheduler import Scheduler
from twisted.internet.defer import Deferred

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.fetch.requests import PARENT_KEY
from scrapix_scrapy.worker.loop import WorkerLoop
from scrapix_scrapy.worker.page.context import page_of
from scrapix_scrapy.worker.worker import Worker


class LeasedQueue(Base):  # type: ignore[misc]
    """The requests that this worker has leased and not yet sent."""

    def __init__(self, server: None, spider: Spider, key: str, serializer: object) -> None:
        super().__init__(server, spider, key, serializer)
        self._requests: deque[Request] = deque()

    def __len__(self) -> int:
        return len(self._requests)

    def push(self, request: Request) -> None:
        self._requests.append(request)

    def pop(self, timeout: float = 0) -> Request | None:
        return self._requests.popleft() if self._requests else None

    def clear(self) -> None:
        self._requests.clear()


class FrontierFilter(BaseDupeFilter):
    """Holds back every request that has no lease, and sends it to the frontier instead.

    The frontier checks and queues it in one atomic step, in a batch with the rest of its page.
    """

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def request_seen(self, request: Request) -> bool:
        if page_of(request):
            return False
        try:
            self._worker.enqueue(request)
        except PageRefusedError as refusal:
            if PARENT_KEY in request.meta:
                raise
            self._worker.abort(refusal)
        return True


class FrontierScheduler(Scheduler):  # type: ignore[misc]
    _loop: WorkerLoop

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        assert worker
        scheduler = cls(
            server=None,
            persist=True,
            queue_cls=LeasedQueue,
            dupefilter=FrontierFilter(worker),
            serializer=json_requests,
        )
        scheduler._loop = WorkerLoop(worker)
        return scheduler

    def open(self, spider: Spider) -> None:
        super().open(spider)
        if is_reactor_installed():
            from twisted.internet import reactor

            # Host names are resolved in these threads, which were sized before the config was read.
            threads = spider.settings.getint("REACTOR_THREADPOOL_MAXSIZE")
            reactor.suggestThreadPoolSize(threads)
        self._loop.begin()

    def enqueue_request(self, request: Request) -> bool:
        # The frontier decides what `dont_filter` means, so it is no way past the filter.
        if not self.df.request_seen(request):
            self.queue.push(request)
        return True

    def has_pending_requests(self) -> bool:
        """Only the frontier knows when the job is over. Then WorkerLoop closes the spider."""
        return True

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._loop.end())
