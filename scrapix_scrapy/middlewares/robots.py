"""robots.txt as RFC 9309 has it: a 4xx allows all, and a 429, a 5xx or no answer forbids all."""

import time

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.urls.identity import origin
from scrapix_scrapy.worker.fetch.admission import FORBIDDEN
from scrapix_scrapy.worker.fetch.failures import Settled, describe
from scrapix_scrapy.worker.fetch.pacing import back_off, retry_after
from scrapix_scrapy.worker.fetch.responses import is_transient
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.worker import Worker

UNAVAILABLE_SECONDS = 60
"""How long pages fail at once, after their robots.txt has used up its tries."""
_ALONE_SECONDS = 0.2


class RobotsMiddleware(WorkerMiddleware):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._fetching: set[str] = set()
        self._failed_tries: dict[str, int] = {}
        self._unavailable: dict[str, tuple[float, str]] = {}

    async def process_request(self, request: Request) -> None:
        worker, page = self.worker, page_of(request)
        if not page or page.task.capture or not worker.context.config.rate_limit.respect_robots_txt:
            return
        task = page.task
        if not await worker.robots.look_up(task.url):
            await self._spend_turn_on_robots(page)
            raise Settled
        worker.pacer.meet(task, worker.robots.crawl_delay(task.url))
        if worker.robots.forbids(task.url):
            worker.outcomes.forbid(page, FORBIDDEN)
            raise Settled

    async def _spend_turn_on_robots(self, page: PageContext) -> None:
        """The page gives up its turn, so that fetching robots.txt keeps to the limits too."""
        worker, task, site = self.worker, page.task, origin(page.task.url)
        until, reason = self._unavailable.get(site, (0, ""))
        if until > time.monotonic():
            worker.outcomes.fail(page, reason)
            return
        if site in self._fetching:
            worker.client.retry(page, task, _ALONE_SECONDS)
            return
        self._fetching.add(site)
        try:
            problem, asked_wait = await self._fetch(page, site)
        finally:
            self._fetching.discard(site)
        if problem is None:
            worker.pacer.meet(task, worker.robots.crawl_delay(task.url))
            worker.client.retry(page, task)
            return
        reason, tries = f"robots.txt is unavailable: {problem}", self._failed_tries.get(site, 0)
        self._failed_tries[site] = tries + 1
        if tries < worker.outcomes.retries:
            worker.client.pending.pauses[task.host] = (
                back_off(tries) if asked_wait is None else asked_wait
            )
            worker.client.retry(page, task)
        else:
            del self._failed_tries[site]
            reason += f" after {tries + 1} tries"
            self._unavailable[site] = time.monotonic() + UNAVAILABLE_SECONDS, reason
            worker.outcomes.fail(page, reason)

    async def _fetch(self, page: PageContext, site: str) -> tuple[str | None, float | None]:
        """What went wrong, if anything did, and how long the site asks us to wait."""
        meta = {"dont_retry": True, "download_slot": page.task.host}
        engine = self.worker.spider.crawler.engine
        try:
            response = await engine.download_async(Request(f"{site}/robots.txt", meta=meta))
        except IgnoreRequest:
            # Redirects without end, or a body past all limits: the RFC counts that as no file.
            await self.worker.robots.store(page.task.url, b"")
            return None, None
        except Exception as error:  # noqa: BLE001 - whatever it was, the site did not answer
            return describe(error), None
        if is_transient(response.status):
            return f"HTTP {response.status}", retry_after(response.headers.get("Retry-After"))
        await self.worker.robots.store(
            page.task.url, response.body if response.status < 300 else b""
        )
        return None, None
