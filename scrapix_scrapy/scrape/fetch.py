"""Fetching one URL, with no job and no state."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerRunner, Crawler
from scrapy.http import Response
from w3lib.encoding import html_to_unicode

from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.content.shells import is_shell
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.jobs import background
from scrapix_scrapy.jobs.launch import base_settings
from scrapix_scrapy.urls.identity import route_of
from scrapix_scrapy.wiring import PAGE_COOKIES, add_components, wire_fetching
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.responses import MAX_REDIRECTS

if TYPE_CHECKING:
    from scrapix_scrapy.browser.renderer import Rendering

_MISSES_NAMED = 3


class Fetched(NamedTuple):
    response: Response
    screenshot: bytes = b""
    warning: str = ""

    @classmethod
    def rendered(cls, response: Response, rendering: "Rendering") -> Self:
        warning = "; ".join(
            f"the page did not get {miss.url.partition('?')[0]} ({miss.reason})"
            for miss in rendering.misses[:_MISSES_NAMED]
        )
        return cls(media.as_rendered(response, rendering.html), rendering.screenshot, warning)


def fetch(
    url: str, config: CrawlConfig, environment: Environment, *, screenshot: bool = False
) -> Fetched:
    """The response after any redirects, whatever its status, rendered if the config says so."""
    program = "" if config.crawler_type == "http" else find_chromium(environment.chrome_path)
    results: list[Fetched | Exception] = []

    class OneUrl(Spider):
        name = "one-url"

        async def start(self) -> AsyncIterator[Any]:
            try:
                if program:
                    results.append(await _render(self.crawler, url, config, program, screenshot))
                else:
                    results.append(Fetched(await _download(self.crawler, url)))
            except Exception as error:  # noqa: BLE001 - it is raised in the caller's thread
                results.append(error)
            yield None

    async def run() -> None:
        settings = base_settings()
        wire_fetching(settings, config, environment)
        if program:
            add_components(settings, "DOWNLOADER_MIDDLEWARES", PAGE_COOKIES)
        await AsyncCrawlerRunner(settings).crawl(OneUrl)

    background.submit(run()).result()
    if isinstance(result := results[0], Exception):
        reason = result if isinstance(result, ScrapixError) else describe(result)
        raise ScrapixError(f"cannot fetch {url}: {reason}")
    return result


async def _download(crawler: Crawler, url: str) -> Response:
    return await crawler.engine.download_async(Request(url))


async def _render(
    crawler: Crawler, url: str, config: CrawlConfig, program: str, screenshot: bool
) -> Fetched:
    from scrapix_scrapy.browser.renderer import Renderer

    # The caller has named this very page, so its route counts whatever the config says.
    browser = config.browser.model_copy(update={"hash_routes": True})
    renderer = Renderer(crawler, config.model_copy(update={"browser": browser}), program)
    try:
        for _ in range(MAX_REDIRECTS):
            response, route = await _download(crawler, url), route_of(url)
            if not media.may_be_rendered(response):
                return Fetched(response)
            _, text = html_to_unicode(media.header(response, "Content-Type"), response.body)
            if config.crawler_type == "auto" and not route and not is_shell(text):
                return Fetched(response)
            response = response.replace(url=response.url + route)
            rendering = await renderer.render(response, screenshot=screenshot)
            if not rendering.moved_to:
                return Fetched.rendered(response, rendering)
            url = rendering.moved_to
        raise PageRefusedError("redirects in a loop")
    finally:
        await renderer.close()
