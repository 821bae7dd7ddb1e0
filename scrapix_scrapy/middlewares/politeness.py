"""Sending each request at the turn that the frontier gave it."""

import asyncio
import time

from scrapy import Request

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.failures import Settled
from scrapix_scrapy.worker.visit import visit_of

MIN_LATENESS = 0.01
LATENESS_SHARE = 0.15


class PolitenessMiddleware(WorkerMiddleware):
    async def process_request(self, request: Request) -> None:
        visit = visit_of(request)
        if visit is None or visit.began_at is not None:
            return
        task, gap = visit.task, visit.lease.gap
        if (early := visit.start_at - time.monotonic()) > 0:
            await asyncio.sleep(early)
        # A request that goes out late would come too close before the next one.
        is_late = gap and time.monotonic() - visit.start_at > max(
            MIN_LATENESS, LATENESS_SHARE * gap
        )
        if is_late or visit.void or self.worker.pacer.is_paused(task.host):
            self.worker.pump.retry(visit, task)
            raise Settled
        visit.began_at = time.monotonic()
        if task.capture or not self.worker.crawl.config.rate_limit.respect_robots_txt:
            self.worker.pacer.meet(task)
