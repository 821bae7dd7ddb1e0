"""Sending each request at the time that the frontier gave it."""

import asyncio
import time

from scrapy import Request

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.page.context import page_of
from scrapix_scrapy.worker.page.results import PageDecided, Requeue

MIN_LATENESS = 0.01
LATENESS_SHARE = 0.15


class PolitenessMiddleware(WorkerMiddleware):
    async def process_request(self, request: Request) -> None:
        page = page_of(request)
        if page is None or page.began_at is not None:
            return
        task, gap = page.task, page.lease.gap
        if (early := page.start_at - time.monotonic()) > 0:
            await asyncio.sleep(early)
        # A request that goes out late would come too close before the next one.
        is_late = gap and time.monotonic() - page.start_at > max(MIN_LATENESS, LATENESS_SHARE * gap)
        if is_late or page.lease_lost or self.worker.pacer.is_paused(task.host):
            raise PageDecided(Requeue(task))
        page.start_timer()
        if task.capture or not self.worker.context.limits.obeys_robots:
            self.worker.pacer.set_delay(task)
