"""Putting the rendered page in the place of the fetched one."""

import asyncio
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
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.urls.identity import route_of, site_host
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.admission import FORBIDDEN
from scrapix_scrapy.worker.fetch.subrequests import NoTurnError, Subrequests
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.results import PageDecided, Requeue
from scrapix_scrapy.worker.worker import Worker

if TYPE_CHECKING:
    from scrapix_scrapy.browser.renderer import Renderer, Rendering


class RenderMiddleware(WorkerMiddleware):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._config, self._crawler = worker.context.config, worker.crawler
        self._free_tabs = asyncio.Semaphore(self._config.concurrency.browser_pool_size)
        self._renderer: Renderer | None = None

    async def process_response(self, request: Request, response: Response) -> Response:
        page = page_of(request)
        if page is None or page.task.kind != "page" or page.task.capture:
            return response
        if not (media.may_be_rendered(response) and await self._needs_browser(page, response)):
            return response
        # Scrapy's response has lost the route.
        fetched = response.replace(url=page.task.url, request=request)
        rendering = await self._render(page, fetched)
        if rendering.moved_to:
            return Response(fetched.url, status=302, headers={"Location": rendering.moved_to})
        await self._refuse_if_incomplete(page, rendering)
        page.download.unrendered = fetched
        return media.as_rendered(fetched, rendering.html)

    async def _needs_browser(self, page: PageContext, response: Response) -> bool:
        if self._config.crawler_type == "browser" or route_of(page.task.url):
            return True
        content_type = media.header(response, "Content-Type")
        return await self.worker.pool.run(Parser.is_shell, response.body, content_type)

    async def _render(self, page: PageContext, fetched: Response) -> "Rendering":
        # Rendering has a deadline of its own, which leaves out the waits for politeness.
        with page.timer_paused():
            async with self._free_tabs:
                if page.lease_lost or self._is_stopping():
                    raise PageDecided(Requeue(page.task))
                try:
                    return await self._made_renderer().render(fetched)
                except NoTurnError as refusal:
                    raise PageDecided(Requeue(page.task, refusal.wait)) from None

    def _is_stopping(self) -> bool:
        is_running = self._crawler.crawling and self.worker.client.reply.status == "running"
        return bool(self.worker.error) or not is_running

    def _made_renderer(self) -> "Renderer":
        if self._renderer is None:
            from scrapix_scrapy.browser.renderer import Renderer

            program, robots = find_chromium(Environment.read().chrome_path), self.worker.robots
            self._renderer = Renderer(
                self._crawler,
                self._config,
                program,
                lambda url: FORBIDDEN if robots.forbids(url) else None,
                Subrequests(self.worker.context, self.worker.pacer, robots, self._is_stopping).turn,
            )
            self._crawler.signals.connect(self._renderer.close, signals.engine_stopped)
        return self._renderer

    async def _refuse_if_incomplete(self, page: PageContext, rendering: "Rendering") -> None:
        """A page whose scripts or data did not come has not lost its text: it failed to load."""
        if not rendering.misses:
            return
        for miss in rendering.misses:
            if miss.response and miss.is_transient and site_host(miss.url) == page.task.host:
                self.worker.responses.obey_retry_after(page, miss.response)
        length = await self.worker.pool.run(Parser.own_text_length, rendering.html)
        is_on_site = self.worker.context.scope.is_on_site
        for miss in sorted(rendering.misses, key=lambda each: not is_on_site(each.url)):
            # A 404 is an answer. Others' trackers often fail, and do not explain a short page.
            is_answer = miss.response is not None and not miss.is_transient
            if not is_answer and length < (LITTLE_TEXT if is_on_site(miss.url) else 1):
                reason = f"the page needs {miss.url.partition('?')[0]}: {miss.reason}"
                raise (DownloadFailedError if miss.is_transient else PageRefusedError)(reason)


class PageCookiesMiddleware:
    """Adds the cookies that a page's scripts have set to those of the crawl's own jar."""

    def process_request(self, request: Request) -> None:
        if own := request.meta.get(COOKIES_KEY):
            pairs = b"; ".join([*request.headers.getlist("Cookie"), own.encode()]).split(b"; ")
            by_name = {pair.partition(b"=")[0]: pair for pair in pairs}
            request.headers["Cookie"] = b"; ".join(by_name.values())
