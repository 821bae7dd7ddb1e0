"""Putting the rendered page in the place of the fetched one."""

import asyncio
import time
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.exceptions import DownloadFailedError
from scrapy.http import Response

from scrapix_scrapy.browser.resources import COOKIES_KEY
from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.content.shells import LITTLE_TEXT
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.urls.identity import route_of, site_host
from scrapix_scrapy.worker import media
from scrapix_scrapy.worker.failures import Settled
from scrapix_scrapy.worker.intake import FORBIDDEN
from scrapix_scrapy.worker.reading import Reader
from scrapix_scrapy.worker.visit import Visit, visit_of
from scrapix_scrapy.worker.worker import Worker

if TYPE_CHECKING:
    from scrapix_scrapy.browser.renderer import Renderer, Rendering


class RenderMiddleware(WorkerMiddleware):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._config, self._crawler = worker.crawl.config, worker.spider.crawler
        self._turns = asyncio.Semaphore(self._config.concurrency.browser_pool_size)
        self._renderer: Renderer | None = None

    async def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if visit is None or visit.task.kind != "page" or visit.task.capture:
            return response
        if not (media.may_be_rendered(response) and await self._needs_browser(visit, response)):
            return response
        # Scrapy's response has lost the route.
        fetched = response.replace(url=visit.task.url, request=request)
        rendering = await self._render_in_turn(visit, fetched)
        if rendering.moved_to:
            return Response(fetched.url, status=302, headers={"Location": rendering.moved_to})
        await self._refuse_if_starved(visit, rendering)
        visit.unrendered = fetched
        return media.as_rendered(fetched, rendering.html)

    async def _needs_browser(self, visit: Visit, response: Response) -> bool:
        if self._config.crawler_type == "browser" or route_of(visit.task.url):
            return True
        content_type = media.header(response, "Content-Type")
        return await self.worker.pool.run(Reader.is_shell, response.body, content_type)

    async def _render_in_turn(self, visit: Visit, fetched: Response) -> "Rendering":
        # The wait for a turn is no fault of the page's, so its clock stops.
        taken, visit.began_at = time.monotonic() - (visit.began_at or visit.start_at), None
        async with self._turns:
            if visit.void or self.worker.error or not self._crawler.crawling:
                self.worker.pump.retry(visit, visit.task)
                raise Settled
            visit.began_at = time.monotonic() - taken
            return await self._made_renderer().render(fetched)

    def _made_renderer(self) -> "Renderer":
        if self._renderer is None:
            from scrapix_scrapy.browser.renderer import Renderer

            program, robots = find_chromium(Environment.read().chrome_path), self.worker.robots
            self._renderer = Renderer(
                self._crawler,
                self._config,
                program,
                lambda url: FORBIDDEN if robots.forbids(url) else None,
            )
            self._crawler.signals.connect(self._renderer.close, signals.engine_stopped)
        return self._renderer

    async def _refuse_if_starved(self, visit: Visit, rendering: "Rendering") -> None:
        """A page whose scripts or data did not come has not lost its text: it failed to load."""
        if not rendering.misses:
            return
        for miss in rendering.misses:
            if miss.response and miss.is_passing and site_host(miss.url) == visit.task.host:
                self.worker.responses.heed(visit, miss.response)
        length = await self.worker.pool.run(Reader.own_text_length, rendering.html)
        is_on_site = self.worker.crawl.scope.is_on_site
        for miss in sorted(rendering.misses, key=lambda each: not is_on_site(each.url)):
            # A 404 is an answer. Others' trackers often fail, and a short page is none the worse.
            is_answer = miss.response is not None and not miss.is_passing
            if not is_answer and length < (LITTLE_TEXT if is_on_site(miss.url) else 1):
                reason = f"the page needs {miss.url.partition('?')[0]}: {miss.reason}"
                raise (DownloadFailedError if miss.is_passing else PageRefusedError)(reason)


class PageCookiesMiddleware:
    """Adds the cookies that a page's scripts have set to those of the crawl's own jar."""

    def process_request(self, request: Request) -> None:
        if own := request.meta.get(COOKIES_KEY):
            pairs = b"; ".join([*request.headers.getlist("Cookie"), own.encode()]).split(b"; ")
            by_name = {pair.partition(b"=")[0]: pair for pair in pairs}
            request.headers["Cookie"] = b"; ".join(by_name.values())
