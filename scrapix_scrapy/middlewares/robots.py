"""robots.txt as RFC 9309 has it: a 4xx allows all, and a 429, a 5xx or no answer forbids all."""

import time

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.robotstxt import ProtegoRobotParser

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.urls.identity import origin
from scrapix_scrapy.worker.fetch.admission import FORBIDDEN
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.pacing import back_off, retry_after
from scrapix_scrapy.worker.fetch.responses import is_transient
from scrapix_scrapy.worker.fetch.robots import MAX_ROBOTS_BYTES
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.results import Failed, PageDecided, Requeue, Result, Untouched
from scrapix_scrapy.worker.worker import Worker

UNAVAILABLE_SECONDS = 60
"""How long pages fail at once, after their robots.txt has used up its tries."""
_WAIT_FOR_ROBOTS_SECONDS = 0.2


class RobotsMiddleware(WorkerMiddleware):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._fetching: set[str] = set()
        self._failed_tries: dict[str, int] = {}
        self._unavailable: dict[str, tuple[float, str]] = {}

    async def process_request(self, request: Request) -> None:
        worker, page = self.worker, page_of(request)
        if not page or page.task.capture or not worker.context.limits.obeys_robots:
            return
        task = page.task
        if request.meta.get("dont_obey_robotstxt"):
            worker.pacer.set_delay(task)
            return
        if not await worker.robots.look_up(task.url):
            raise PageDecided(await self._fetch_in_place_of(page, request))
        worker.pacer.set_delay(task, worker.robots.crawl_delay(task.url))
        if worker.robots.forbids(task.url):
            worker.crawler.stats.inc_value("robotstxt/forbidden")
            status = "skipped" if task.kind == "page" else "sitemap"
            raise PageDecided(Untouched(status, FORBIDDEN, is_unreached=True))

    async def _fetch_in_place_of(self, page: PageContext, request: Request) -> Result:
        """robots.txt takes the page's slot at the host, so that it keeps to the limits too."""
        worker, task, site = self.worker, page.task, origin(page.task.url)
        until, reason = self._unavailable.get(site, (0, ""))
        if until > time.monotonic():
            return Failed(reason)
        if site in self._fetching:
            return Requeue(task, _WAIT_FOR_ROBOTS_SECONDS)
        self._fetching.add(site)
        try:
            problem, asked_wait = await self._fetch(page, request, site)
        finally:
            self._fetching.discard(site)
        if problem is None:
            worker.pacer.set_delay(task, worker.robots.crawl_delay(task.url))
            return Requeue(task)
        reason, tries = f"robots.txt is unavailable: {problem}", self._failed_tries.get(site, 0)
        self._failed_tries[site] = tries + 1
        if tries < worker.context.limits.retries:
            wait = back_off(tries) if asked_wait is None else asked_wait
            worker.client.pending.pauses[task.host] = wait
            return Requeue(task)
        del self._failed_tries[site]
        reason += f" after {tries + 1} tries"
        self._unavailable[site] = time.monotonic() + UNAVAILABLE_SECONDS, reason
        return Failed(reason)

    async def _fetch(
        self, page: PageContext, request: Request, site: str
    ) -> tuple[str | None, float | None]:
        """What went wrong, if anything did, and how long the site asks us to wait."""
        meta = {"dont_retry": True, "download_slot": page.task.host}
        engine = self.worker.crawler.engine
        stats = self.worker.crawler.stats
        stats.inc_value("robotstxt/request_count")
        try:
            response = await engine.download_async(Request(f"{site}/robots.txt", meta=meta))
        except IgnoreRequest:
            # Redirects without end, or a body past all limits: the RFC counts that as no file.
            await self.worker.robots.store(page.task.url, b"")
            return None, None
        except Exception as error:  # noqa: BLE001 - whatever it was, the site did not answer
            return describe(error), None
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        if is_transient(response.status):
            return f"HTTP {response.status}", retry_after(response.headers.get("Retry-After"))
        body, crawler = response.body if response.status < 300 else b"", self.worker.crawler
        await self.worker.robots.store(page.task.url, body)
        parser = ProtegoRobotParser.from_crawler(crawler, body[:MAX_ROBOTS_BYTES])
        await crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=request
        )
        return None, None
