"""Politeness for what a rendered page asks for: it takes turns with the job's pages."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from weakref import WeakValueDictionary

from scrapix_scrapy.frontier.base import RESERVATION_HORIZON
from scrapix_scrapy.urls.identity import site_host
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.pacing import Pacer
from scrapix_scrapy.worker.fetch.robots import Robots

_MAX_PAUSE_SECONDS = 30
"""A page does not keep its tab through a longer pause of a host."""
_POLL_SECONDS = 1.0


class NoTurnError(Exception):
    """The page must be rendered again after `wait` seconds."""

    def __init__(self, wait: float) -> None:
        self.wait = wait


class Subrequests:
    def __init__(
        self, context: JobContext, pacer: Pacer, robots: Robots, is_stopping: Callable[[], bool]
    ) -> None:
        self._context, self._pacer, self._robots = context, pacer, robots
        self._is_stopping = is_stopping
        # Apart from the pages' slots, all of which may be held by pages that wait for these.
        self._slots = asyncio.Semaphore(context.settings.getint("CONCURRENT_REQUESTS") or 10**9)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, url: str) -> AsyncIterator[None]:
        """Entered when the request may go out, and left when it is answered."""
        queue = self._queues.setdefault(site_host(url), asyncio.Lock())
        has_slot = False
        try:
            async with queue:
                has_slot = await self._slots.acquire()
                start_in = await self._reserve(url)
            await asyncio.sleep(start_in)
            yield
        finally:
            if has_slot:
                self._slots.release()

    async def _reserve(self, url: str) -> float:
        context, host, interval = self._context, site_host(url), self._context.rules.interval
        if not (self._delay(url) or interval or self._pacer.is_paused(host)):
            return 0
        while not self._is_stopping():
            reserve = partial(context.job.frontier.reserve, host, self._delay(url), interval)
            wait = await context.on_state(reserve)
            if wait <= RESERVATION_HORIZON:
                return wait
            # Another worker may have read a long Crawl-delay.
            if wait > _MAX_PAUSE_SECONDS and context.limits.obeys_robots:
                await self._robots.look_up(url)
            if wait > _MAX_PAUSE_SECONDS + max(self._delay(url), interval):
                raise NoTurnError(wait)
            await asyncio.sleep(min(wait - RESERVATION_HORIZON, _POLL_SECONDS))
        raise NoTurnError(0)

    def _delay(self, url: str) -> float:
        return self._pacer.delay_before(url, self._robots.crawl_delay(url))
