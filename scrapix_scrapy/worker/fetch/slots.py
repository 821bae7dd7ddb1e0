"""How many requests a worker may start, and at which hosts."""

import time
from collections import Counter

from scrapy import Request
from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.frontier.messages import UNPACED_HOSTS, SyncRequest
from scrapix_scrapy.worker.page.context import PageContext, page_of

SLOW_SECONDS = 1.0
"""A host is slow once a request has waited this long, and until one is answered sooner."""
_LARGE_BYTES = 128 * 1024
"""A response that has brought this much takes an ordinary slot, as it uses memory and bandwidth."""
_UNLIMITED = 1000
"""The leases that a worker takes when CONCURRENT_REQUESTS is 0, which means no limit."""
_FULL = 10**9


class Slots:
    """Requests to slow hosts mostly wait, so up to `spare` of them take no ordinary slot."""

    def __init__(self, concurrency: int, spare: int) -> None:
        self._concurrency, self._spare = concurrency or _UNLIMITED, spare
        self._slow: LocalCache[str, bool] = LocalCache(10_000)
        self._hosts: set[str] = set()

    def leased(self, pages: list[PageContext]) -> None:
        if len(self._hosts) < 2:
            self._hosts |= {page.task.host for page in pages} - set(UNPACED_HOSTS)

    def answered(self, page: PageContext) -> None:
        if self._slow and page.began_at and time.monotonic() - page.began_at < SLOW_SECONDS:
            self._slow.pop(page.task.host, None)

    def on_bytes(self, data: bytes, request: Request) -> None:
        if page := page_of(request):
            page.download.received += len(data)

    @property
    def uses_spare(self) -> bool:
        """A single host has a limit of its own, and nobody to keep slots for."""
        return bool(self._spare) and len(self._hosts) > 1

    def ask(self, request: SyncRequest, under_way: list[PageContext], has_room: bool) -> None:
        """Fill in the leases that the worker wants, and the hosts that it holds slots at."""
        fetching = [(page.task.host, page) for page in under_way if page.holds_slot]
        request.fetching = Counter(host for host, _ in fetching)
        waiting = self._waiting(fetching) if self.uses_spare else Counter()
        if waiting:
            # Some are kept for the slow hosts that are yet to be found.
            share = max(self._spare * 3 // 4 // len(waiting), 1)
            request.fetching = dict(request.fetching) | {
                host: _FULL for host, count in waiting.items() if count >= share
            }
        # One host would come to fill every slot, so some are kept for the others.
        request.host_limit = max(self._concurrency * 3 // 4, 1) if len(self._hosts) > 1 else 0
        free = min(self._concurrency - len(fetching), 2 * self._concurrency + 8 - len(under_way))
        request.want = max(free + min(waiting.total(), self._spare), 0) if has_room else 0

    def _waiting(self, fetching: list[tuple[str, PageContext]]) -> Counter[str]:
        long_ago = time.monotonic() - SLOW_SECONDS
        small = [(host, it) for host, it in fetching if it.download.received < _LARGE_BYTES]
        for host, page in small:
            if page.began_at and page.began_at < long_ago and host not in UNPACED_HOSTS:
                self._slow[host] = True
        return Counter(host for host, _ in small if host in self._slow)
