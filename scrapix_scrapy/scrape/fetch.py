"""Fetching single pages through Scrapy's downloader, with no job and no stored state."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.exceptions import DontCloseSpider
from scrapy.http import Response
from w3lib.encoding import html_to_unicode

from scrapix_scrapy.browser.resources import Resources
from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.jobs import background
from scrapix_scrapy.jobs.launch import base_settings
from scrapix_scrapy.urls.identity import route_of
from scrapix_scrapy.wiring import PAGE_COOKIES, add_components, wire_fetching
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.responses import MAX_REDIRECTS

if TYPE_CHECKING:
    from scrapix_scrapy.browser.renderer import Renderer, Rendering

_MAX_MISSES_IN_WARNING = 3


class FetchError(ScrapixError):
    """The site gave no response."""


class Fetched(NamedTuple):
    response: Response
    """The response after any redirects, whatever its status."""
    screenshot: bytes = b""
    warning: str = ""

    @property
    def is_success(self) -> bool:
        return 200 <= self.response.status < 300

    @classmethod
    def rendered(cls, response: Response, rendering: "Rendering") -> Self:
        warning = "; ".join(
            f"the page did not get {miss.url.partition('?')[0]} ({miss.reason})"
            for miss in rendering.misses[:_MAX_MISSES_IN_WARNING]
        )
        return cls(media.as_rendered(response, rendering.html), rendering.screenshot, warning)


class _IdleSpider(Spider):
    name = "on-demand"

    async def start(self) -> AsyncIterator[Any]:
        no_requests: tuple[Request, ...] = ()
        for request in no_requests:
            yield request


def _stay_open() -> None:
    raise DontCloseSpider


class Fetcher:
    """An idle crawler that downloads pages on request, and a browser started on first use.

    Await its methods on Scrapy's event loop (`jobs.background`).
    """

    def __init__(self, config: CrawlConfig, environment: Environment) -> None:
        # The caller names each page, so a route such as `#/guide` counts whatever the config says.
        browser = config.browser.model_copy(update={"hash_routes": True})
        self._config, self._environment = (
            config.model_copy(update={"browser": browser}),
            environment,
        )
        self._renderer: Renderer | None = None
        self._browser_slots = asyncio.Semaphore(config.concurrency.browser_pool_size)

    async def open(
        self,
        overrides: dict[str, Any] | None = None,
        middlewares: Mapping[Any, int] | None = None,
    ) -> None:
        """Start the crawler, with further settings and downloader middlewares."""
        settings = base_settings()
        wire_fetching(settings, self._config, self._environment)
        settings.setdict(overrides or {})
        settings["DOWNLOADER_MIDDLEWARES"].update(middlewares or {})
        if self._config.crawler_type != "http":
            add_components(settings, "DOWNLOADER_MIDDLEWARES", PAGE_COOKIES)
        self._runner = AsyncCrawlerRunner(settings)
        self._crawler, opened = self._runner.create_crawler(_IdleSpider), asyncio.Event()
        self._crawler.signals.connect(_stay_open, signals.spider_idle)
        self._crawler.signals.connect(opened.set, signals.engine_started)
        crawling, opening = self._runner.crawl(self._crawler), asyncio.ensure_future(opened.wait())
        await asyncio.wait([crawling, opening], return_when=asyncio.FIRST_COMPLETED)
        if crawling.done():
            crawling.result()

    async def fetch(
        self,
        url: str,
        *,
        render: bool,
        screenshot: bool = False,
        page_meta: Mapping[str, Any] | None = None,
        resource_meta: Mapping[str, Any] | None = None,
    ) -> Fetched:
        """Download a page and, with `render`, render it if the config's `crawler_type` says so.

        `page_meta` is the page's `Request.meta`, and `resource_meta` that of its subresources.
        Download errors are raised as Scrapy raises them.
        """
        if not render:
            return Fetched(await self._download(url, page_meta))
        renderer = self._get_renderer()
        # A cache for each call, so that callers share nothing and nothing is stale.
        resources = Resources(self._crawler, lambda _: None, **(resource_meta or {}))
        for _ in range(MAX_REDIRECTS):
            response, route = await self._download(url, page_meta), route_of(url)
            if not self._needs_rendering(response, route):
                return Fetched(response)
            response = response.replace(url=response.url + route)
            async with self._browser_slots:
                rendering = await renderer.render(
                    response, screenshot=screenshot, resources=resources
                )
            if not rendering.moved_to:
                return Fetched.rendered(response, rendering)
            url = rendering.moved_to
        raise PageRefusedError("redirects in a loop")

    async def close(self) -> None:
        if self._renderer:
            await self._renderer.close()
        await self._runner.stop()

    async def _download(self, url: str, meta: Mapping[str, Any] | None) -> Response:
        request = Request(url.partition("#")[0], meta=dict(meta or {}))
        # Shielded from a caller's timeout: Scrapy ends the download at its own.
        download = asyncio.ensure_future(self._crawler.engine.download_async(request))
        download.add_done_callback(asyncio.Future.exception)
        return await asyncio.shield(download)

    def _needs_rendering(self, response: Response, route: str) -> bool:
        if not media.may_be_rendered(response):
            return False
        if self._config.crawler_type != "auto" or route:
            return True
        from scrapix_scrapy.content.shells import is_shell

        return is_shell(html_to_unicode(media.header(response, "Content-Type"), response.body)[1])

    def _get_renderer(self) -> "Renderer":
        from scrapix_scrapy.browser.renderer import Renderer

        if self._renderer is None:
            program = find_chromium(self._environment.chrome_path)
            self._renderer = Renderer(self._crawler, self._config, program)
        return self._renderer


def fetch_once(
    url: str, config: CrawlConfig, environment: Environment, *, screenshot: bool = False
) -> Fetched:
    """Open a `Fetcher`, fetch one page as the config says, and close it. Blocks."""
    render = config.crawler_type != "http"
    if render:
        find_chromium(environment.chrome_path)  # A missing browser is reported as such.

    async def run() -> Fetched:
        fetcher = Fetcher(config, environment)
        await fetcher.open()
        try:
            return await fetcher.fetch(url, render=render, screenshot=screenshot)
        except Exception as error:
            reason = error if isinstance(error, ScrapixError) else describe(error)
            raise FetchError(f"cannot fetch {url}: {reason}") from error
        finally:
            await fetcher.close()

    return background.submit(run()).result()
