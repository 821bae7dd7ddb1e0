"""Pages on demand, from a crawler and parsers that stay warm."""

import asyncio
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerRunner, Crawler
from scrapy.exceptions import DontCloseSpider, DownloadCancelledError, DownloadTimeoutError
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.utils.httpobj import urlparse_cached

from scrapix_scrapy.browser.resources import Resources
from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.scraping import ScrapeRequest, ViewOptions
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.jobs import background
from scrapix_scrapy.jobs.launch import base_settings
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.scrape.fetch import Fetched
from scrapix_scrapy.scrape.view import view_response
from scrapix_scrapy.urls.identity import route_of, site_host
from scrapix_scrapy.wiring import PAGE_COOKIES, add_components, wire_fetching
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.responses import MAX_REDIRECTS

if TYPE_CHECKING:
    from scrapix_scrapy.browser.renderer import Renderer

T = TypeVar("T")

PARSE_SECONDS = 30
_ANY_PAGE = {
    "start_urls": ["http://localhost/"],
    "crawler_type": "browser",
    "browser": {"hash_routes": True},
    "features": {"markdown": {}, "documents": {}},
}
_CALLER, _JARS = "scrapix_caller", "scrapix_jars"


class FetchError(ScrapixError):
    """The site gave no answer."""


class FetchTimeoutError(FetchError):
    pass


class CallersHeaders:
    """A caller's headers go to the host that they named, and never from https to http."""

    def process_request(self, request: Request) -> None:
        asked: ScrapeRequest = request.meta[_CALLER]
        is_downgrade = asked.url.startswith("https:") and request.url.startswith("http:")
        if site_host(request.url) == site_host(asked.url) and not is_downgrade:
            request.headers.update(asked.headers)
            return
        for name in asked.headers:
            if name.lower() != "user-agent":
                request.headers.pop(name, None)


class CallsCookies:
    """Cookies last for one call, so that one caller's never go out with another's request."""

    def process_request(self, request: Request) -> None:
        request.headers.pop("Cookie", None)
        self._jar(request).add_cookie_header(request)

    def process_response(self, request: Request, response: Response) -> Response:
        self._jar(request).extract_cookies(response, request)
        return response

    def _jar(self, request: Request) -> CookieJar:
        """Another port is another site, which a jar does not know."""
        jar: CookieJar = request.meta[_JARS][urlparse_cached(request).port]
        return jar


class _Waiting(Spider):
    name = "on-demand"

    async def start(self) -> AsyncIterator[Any]:
        nothing: tuple[Request, ...] = ()
        for request in nothing:
            yield request


def _stay_open() -> None:
    raise DontCloseSpider


class Scraper:
    """Its methods can be awaited on any event loop."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._config = CrawlConfig.model_validate(_ANY_PAGE)
        self._pool = ParserPool(Parser(self._config), 0, PARSE_SECONDS, [])
        self._pool.warm_up()
        self._renderer: Renderer | None = None
        self._browser_turns = asyncio.Semaphore(self._config.concurrency.browser_pool_size)
        self._crawler = background.submit(self._open()).result()

    async def _open(self) -> Crawler:
        settings = base_settings()
        wire_fetching(settings, self._config, self._environment)
        settings.setdict({"COOKIES_ENABLED": False, "RETRY_ENABLED": False, "LOGSTATS_INTERVAL": 0})
        settings.setdict({"CONCURRENT_REQUESTS_PER_DOMAIN": 16, "METAREFRESH_MAXDELAY": 1})
        settings["DOWNLOADER_MIDDLEWARES"].update({CallsCookies: 700, CallersHeaders: 710})
        add_components(settings, "DOWNLOADER_MIDDLEWARES", PAGE_COOKIES)
        self._runner = AsyncCrawlerRunner(settings)
        crawler, opened = self._runner.create_crawler(_Waiting), asyncio.Event()
        crawler.signals.connect(_stay_open, signals.spider_idle)
        crawler.signals.connect(opened.set, signals.engine_started)
        crawling, opening = self._runner.crawl(crawler), asyncio.ensure_future(opened.wait())
        await asyncio.wait([crawling, opening], return_when=asyncio.FIRST_COMPLETED)
        if crawling.done():
            crawling.result()
        return crawler

    async def scrape(self, asked: ScrapeRequest) -> dict[str, Any]:
        return await _on_scrapys_loop(self._scrape(asked))

    async def parse(self, response: Response, options: ViewOptions) -> dict[str, Any]:
        return await _on_scrapys_loop(self._view(response, options))

    async def _scrape(self, asked: ScrapeRequest) -> dict[str, Any]:
        began = time.monotonic()
        response, picture, warning = await self._fetch(asked)
        is_good = 200 <= response.status < 300
        result = {"success": is_good, "url": response.url, "status_code": response.status}
        if is_good:
            result |= await self._view(response, asked)
        if warning:
            result["warning"] = "; ".join(filter(None, [warning, str(result.get("warning", ""))]))
        if is_good and "screenshot" in asked.formats:
            if not picture:
                raise PageRefusedError(f"{response.url} has no HTML to take a screenshot of")
            result["screenshot"] = b64encode(picture).decode()
        return result | {"scrape_duration_ms": round(1000 * (time.monotonic() - began))}

    async def _download(self, url: str, call: dict[str, Any]) -> Response:
        meta = call | {"download_timeout": call[_CALLER].timeout_ms / 1000, "verbatim_url": True}
        request = Request(url.partition("#")[0], meta=meta)
        # Scrapy ends the download itself, at the same time-out.
        download = asyncio.ensure_future(self._crawler.engine.download_async(request))
        download.add_done_callback(asyncio.Future.exception)
        return await asyncio.shield(download)

    async def _render(self, asked: ScrapeRequest, call: dict[str, Any]) -> Fetched:
        from scrapix_scrapy.browser.renderer import Renderer

        if self._renderer is None:
            program = find_chromium(self._environment.chrome_path)
            self._renderer = Renderer(self._crawler, self._config, program)
        # Its cache is this caller's alone, and never stale.
        url, resources = asked.url, Resources(self._crawler, lambda _: None, **call)
        for _ in range(MAX_REDIRECTS):
            response = await self._download(url, call)
            if not media.may_be_rendered(response):
                return Fetched(response)
            response = response.replace(url=response.url + route_of(url))
            async with self._browser_turns:
                rendering = await self._renderer.render(
                    response, screenshot="screenshot" in asked.formats, resources=resources
                )
            if not rendering.moved_to:
                return Fetched.rendered(response, rendering)
            url = rendering.moved_to
        raise PageRefusedError("redirects in a loop")

    async def _fetch(self, asked: ScrapeRequest) -> Fetched:
        call = {_CALLER: asked, _JARS: defaultdict(CookieJar)}
        try:
            async with asyncio.timeout(asked.timeout_ms / 1000):
                if asked.needs_browser:
                    return await self._render(asked, call)
                return Fetched(await self._download(asked.url, call))
        except (TimeoutError, DownloadTimeoutError):
            raise FetchTimeoutError(f"{asked.url} took over {asked.timeout_ms} ms") from None
        except ScrapixError:
            raise
        except Exception as error:
            if isinstance(error, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in str(error):
                raise PageRefusedError(f"{asked.url} is too large: over MAX_BODY_SIZE_MB") from None
            raise FetchError(f"cannot fetch {asked.url}: {describe(error)}") from error

    async def _view(self, response: Response, options: ViewOptions) -> dict[str, Any]:
        return await view_response(self._pool, response, options, self._environment)

    def close(self) -> None:
        async def stop() -> None:
            if self._renderer:
                await self._renderer.close()
            await self._runner.stop()
            self._pool.close()

        background.submit(stop()).result()


async def _on_scrapys_loop(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(background.submit(work))
