"""Waiting for the lock on an index and owner."""

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.worker.crawl import Crawl


class LockWait:
    """Waits out a dead job's hold on the site, and gives up at the first sign of a live one."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._first_seen: tuple[str, float] | None = None

    def check(self, blocked_by: tuple[str, float]) -> None:
        config, other = self._crawl.config, self._crawl.state.find_job(blocked_by[0])
        if other:
            other.dismiss_dead_workers()
        if self._first_seen is None or self._first_seen[0] != blocked_by[0]:
            self._first_seen = blocked_by
        elif blocked_by[1] > self._first_seen[1]:
            raise ScrapixError(
                f"job {blocked_by[0]} is writing {config.owner} in the index {config.index} under "
                f"another config: wait for it, or run `scrapix cancel {blocked_by[0]}`"
            )
