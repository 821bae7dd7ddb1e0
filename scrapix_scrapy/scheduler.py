"""scrapy-redis's scheduler, over the leased frontier.

The same classes serve the SQLite frontier, so that a job behaves alike on both. The Redis
connection is the worker's, because the ledger and the duplicates share it.
"""

from collections import deque
from typing import Any

from scrapy import Request, Spider
from scrapy.core.scheduler import Scheduler as ScrapyScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.reactor import is_reactor_installed
from scrapy_redis.queue import Base
from scrapy_redis.scheduler import Scheduler
from twisted.internet.defer import Deferred

from scrapix_scrapy import signals
from scrapix_scrapy._compat import intercept_downloads
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.worker.attachment import attachment_of
from scrapix_scrapy.worker.loop import WorkerLoop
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
    """Sends each new request to the frontier, which checks and queues it in one atomic step."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def request_seen(self, request: Request) -> bool:
        return not self._worker.enqueue(request)


class FrontierScheduler(Scheduler):  # type: ignore[misc]
    """As `SCHEDULER`, with the add-on, it runs any spider as a job."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(
            server=None,
            persist=True,
            queue_cls=LeasedQueue,
            dupefilter=FrontierFilter(worker),
            serializer=json_requests,
        )
        self._worker, self._loop, self._stats = worker, WorkerLoop(worker), worker.crawler.stats
        if worker.context.spec.is_plain:
            worker.crawler.signals.connect(self._count_late_duplicates, signals.frontier_synced)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        if (attachment := attachment_of(crawler)) is None:
            raise ConfigError('FrontierScheduler needs ADDONS = {"scrapix_scrapy.Addon": 100}')
        return (
            cls(attachment.worker) if attachment.worker else ScrapyScheduler.from_crawler(crawler)
        )

    def open(self, spider: Spider) -> None:
        super().open(spider)
        if is_reactor_installed():
            from twisted.internet import reactor

            # Host names are resolved in these threads, which were sized before the config was read.
            threads = self._worker.crawler.settings.getint("REACTOR_THREADPOOL_MAXSIZE")
            reactor.suggestThreadPoolSize(threads)
        intercept_downloads(self._worker.crawler.engine, self._worker.runner.on_download)
        self._loop.begin()

    def enqueue_request(self, request: Request) -> bool:
        tracker = self._worker.tracker
        if request not in tracker:
            # The frontier decides what `dont_filter` means, so it is no way past the filter.
            if self.df.request_seen(request):
                return False
            self._count("enqueued", 1)
        if request in tracker:
            self.queue.push(request)
        return True

    def next_request(self) -> Request | None:
        request: Request | None = self.queue.pop()
        if request:
            self._count("dequeued", 1)
        return request

    def has_pending_requests(self) -> bool:
        """Only the frontier knows when the job is over. Then WorkerLoop closes the spider."""
        return True

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._loop.end(reason))

    def _count(self, name: str, amount: int) -> None:
        self._stats.inc_value(f"scheduler/{name}", amount)
        self._stats.inc_value(f"scheduler/{name}/frontier", amount)

    def _count_late_duplicates(self, offered: int, admitted: int) -> None:
        """Those that another worker, or this job's earlier run, had queued."""
        if offered > admitted:
            self._stats.inc_value("dupefilter/filtered", offered - admitted)
            self._count("enqueued", admitted - offered)
