"""Scraping single pages for API callers, and so for MCP, with a long-lived crawler and parsers."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Coroutine
from typing import Any, TypeVar

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError, DownloadTimeoutError
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.utils.httpobj import urlparse_cached

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.scraping import ScrapeRequest, ViewOptions
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.jobs import background
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.scrape.fetch import Fetched, Fetcher, FetchError
from scrapix_scrapy.scrape.result import scrape_result
from scrapix_scrapy.scrape.view import view_response
from scrapix_scrapy.urls.identity import site_host
from scrapix_scrapy.worker.fetch.failures import describe

__all__ = ["FetchError", "FetchTimeoutError", "Scraper"]

T = TypeVar("T")

PARSE_SECONDS = 30
_CONFIG = {
    "start_urls": ["http://localhost/"],
    "crawler_type": "browser",
    "browser": {"hash_routes": True},
    "features": {"markdown": {}, "documents": {}},
}
_SETTINGS = {
    "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
    "COOKIES_ENABLED": False,
    "LOGSTATS_INTERVAL": 0,
    "METAREFRESH_MAXDELAY": 1,
    "RETRY_ENABLED": False,
}
_CALLER, _JARS = "scrapix_caller", "scrapix_jars"


class FetchTimeoutError(FetchError):
    pass


class CallerHeadersMiddleware:
    """Sends a caller's headers only to the host that they named, and never from https to http."""

    def process_request(self, request: Request) -> None:
        asked: ScrapeRequest = request.meta[_CALLER]
        is_downgrade = asked.url.startswith("https:") and request.url.startswith("http:")
        if site_host(request.url) == site_host(asked.url) and not is_downgrade:
            request.headers.update(asked.headers)
            return
        for name in asked.headers:
            if name.lower() != "user-agent":
                request.headers.pop(name, None)


class CallerCookiesMiddleware:
    """Keeps cookies for one call, so that one caller's are never sent with another's request."""

    def process_request(self, request: Request) -> None:
        request.headers.pop("Cookie", None)
        self._jar(request).add_cookie_header(request)

    def process_response(self, request: Request, response: Response) -> Response:
        self._jar(request).extract_cookies(response, request)
        return response

    def _jar(self, request: Request) -> CookieJar:
        """One jar for each port: a cookie jar ignores ports, but another port is another site."""
        jar: CookieJar = request.meta[_JARS][urlparse_cached(request).port]
        return jar


class Scraper:
    """A `Fetcher` and a parser pool that API callers share. Await it on any event loop."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        config = CrawlConfig.model_validate(_CONFIG)
        self._pool = ParserPool(Parser(config), 0, PARSE_SECONDS, [])
        self._pool.warm_up()
        self._fetcher = Fetcher(config, environment)
        middlewares = {CallerCookiesMiddleware: 700, CallerHeadersMiddleware: 710}
        background.submit(self._fetcher.open(_SETTINGS, middlewares)).result()

    async def scrape(self, asked: ScrapeRequest) -> dict[str, Any]:
        return await _on_scrapys_loop(self._scrape(asked))

    async def parse(self, response: Response, options: ViewOptions) -> dict[str, Any]:
        return await _on_scrapys_loop(self._view(response, options))

    async def _scrape(self, asked: ScrapeRequest) -> dict[str, Any]:
        began = time.monotonic()
        fetched = await self._fetch(asked)
        view = await self._view(fetched.response, asked) if fetched.is_success else {}
        return scrape_result(fetched, view, screenshot="screenshot" in asked.formats, began=began)

    async def _fetch(self, asked: ScrapeRequest) -> Fetched:
        seconds, meta = asked.timeout_ms / 1000, {_CALLER: asked, _JARS: defaultdict(CookieJar)}
        try:
            async with asyncio.timeout(seconds):
                return await self._fetcher.fetch(
                    asked.url,
                    render=asked.needs_browser,
                    screenshot="screenshot" in asked.formats,
                    page_meta=meta | {"download_timeout": seconds, "verbatim_url": True},
                    resource_meta=meta,
                )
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
            await self._fetcher.close()
            self._pool.close()

        background.submit(stop()).result()


async def _on_scrapys_loop(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(background.submit(work))
