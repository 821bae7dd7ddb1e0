"""Rendering a fetched page within a deadline, and replacing browsers that crash or hang."""

import asyncio
import logging
import re
from asyncio import FIRST_COMPLETED
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, DownloadTimeoutError
from scrapy.http import Response

from scrapix_scrapy.browser import capture
from scrapix_scrapy.browser.chromium import Chromium
from scrapix_scrapy.browser.resources import Resources, Turn
from scrapix_scrapy.browser.traffic import Miss, Traffic
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.urls.identity import resolve, route_of

logger = logging.getLogger(__name__)

PAGES_PER_BROWSER = 500
_START_SECONDS = 60
_START_TRIES = 2


@dataclass(frozen=True)
class Rendering:
    moved_to: str | None = None
    """The URL that the page navigated to. If it is set, the other fields are empty."""
    html: bytes = b""
    screenshot: bytes = b""
    misses: list[Miss] = field(default_factory=list)


class Renderer:
    def __init__(
        self,
        crawler: Crawler,
        config: CrawlConfig,
        program: str,
        refusal: Callable[[str], str | None] = lambda _: None,
        turn: Turn = nullcontext,
    ) -> None:
        """`refusal` says why a URL that a page asks for may not be fetched."""
        self._crawler, self._config, self._program = crawler, config, program
        self._resources = Resources(crawler, refusal, turn)
        self._seconds = crawler.settings.getfloat("DOWNLOAD_TIMEOUT")
        self._browsers: list[Chromium] = []
        self._starting = asyncio.Lock()
        self._closings: set[asyncio.Task[None]] = set()
        self._start_failure: ScrapixError | None = None

    async def render(
        self, document: Response, *, screenshot: bool = False, resources: Resources | None = None
    ) -> Rendering:
        """Raises one of Scrapy's download errors where another try may succeed."""
        browser = await self._take_browser()
        options = self._config.browser
        shows_all = screenshot and "block" not in options.model_fields_set
        traffic = Traffic(
            document, resources or self._resources, ["media"] if shows_all else options.block
        )
        awaiting = ["the page to load"]
        work = asyncio.ensure_future(self._read(browser, document, traffic, awaiting, screenshot))
        try:
            ends: list[asyncio.Future[Any]] = [work, traffic.navigated_to, traffic.interrupted]
            # The time that the browser takes to open a tab does not count against the page.
            await asyncio.wait(
                [*ends, traffic.began], timeout=_START_SECONDS, return_when=FIRST_COMPLETED
            )
            if traffic.began.done():
                await traffic.clock.wait_for_any(ends, until=self._seconds)
            if traffic.interrupted.done():
                raise traffic.interrupted.result()
            if traffic.navigated_to.done():
                return Rendering(moved_to=traffic.navigated_to.result())
            if not work.done():
                browser.needs_replacing = True
                raise DownloadTimeoutError(
                    f"the browser waited {self._seconds:g} s for {awaiting[-1]}"
                )
            if (error := work.exception()) and not isinstance(error, ScrapixError):
                browser.needs_replacing = True
                raise DownloadFailedError(f"in the browser: {_first_line(error)}")
            return work.result()
        finally:
            traffic.end()
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            browser.pages_open -= 1
            self._close_replaced()

    async def _read(
        self,
        browser: Chromium,
        document: Response,
        traffic: Traffic,
        awaiting: list[str],
        screenshot: bool,
    ) -> Rendering:
        assert document.request
        options, settings = self._config.browser, self._crawler.settings
        user_agent = (document.request.headers.get("User-Agent") or b"").decode(errors="replace")
        async with browser.open(document.url, user_agent, traffic.attach) as page:
            await page.wait_for_load_state("domcontentloaded")
            if options.wait_for:
                awaiting.append(f"browser.wait_for, {options.wait_for}")
                await page.wait_for_selector(f"css={options.wait_for}", state="attached", timeout=0)
            awaiting.append("the page's scripts to end")
            seconds_left = self._seconds - traffic.clock.seconds
            await capture.settle(page, traffic, options.settle_ms / 1000, seconds_left / 2)
            if moved_to := self._routed_to(document.url, page.url):
                return Rendering(moved_to=moved_to)
            return Rendering(
                misses=traffic.misses,
                html=await capture.html_of(page, settings.getint("DOWNLOAD_MAXSIZE")),
                screenshot=await capture.screenshot_of(page) if screenshot else b"",
            )

    def _routed_to(self, asked: str, shown: str) -> str | None:
        """A client-side URL change is a redirect, unless it only normalises or adds a query."""

        def place(url: str) -> tuple[str, ...]:
            parts = url.partition("#")[0], route_of(url)
            return tuple(re.sub(r"(/index)?(\.html)?/*$", "", p.partition("?")[0]) for p in parts)

        target = resolve(shown, shown, routes=self._config.keeps_routes)
        return target if target and place(target) != place(asked) else None

    async def _take_browser(self) -> Chromium:
        async with self._starting:
            if not self._browsers or self._browsers[-1].needs_replacing:
                self._browsers.append(await self._start_browser())
            browser = self._browsers[-1]
            browser.pages_open += 1
            browser.pages_started += 1
            browser.needs_replacing |= browser.pages_started >= PAGES_PER_BROWSER
            self._close_replaced()
            return browser

    async def _start_browser(self) -> Chromium:
        """A browser that will not start stops the job, since every page would fail."""
        for _ in range(0 if self._start_failure else _START_TRIES):
            browser = Chromium(self._crawler, self._program)
            try:
                await asyncio.wait_for(browser.start(), _START_SECONDS)
            except Exception as error:  # noqa: BLE001 - a dead driver gives a bare Exception
                logger.debug("Chromium did not start: %s", error)
                await browser.close()
                self._start_failure = ScrapixError(
                    f"cannot start the browser {self._program}: {_first_line(error)}"
                )
            else:
                self._start_failure = None
                return browser
        assert self._start_failure
        raise self._start_failure

    def _close_replaced(self) -> None:
        for browser in [
            each for each in self._browsers if each.needs_replacing and not each.pages_open
        ]:
            self._browsers.remove(browser)
            closing = asyncio.ensure_future(browser.close())
            self._closings.add(closing)
            closing.add_done_callback(self._closings.discard)

    async def close(self) -> None:
        browsers, self._browsers = self._browsers, []
        await asyncio.gather(*self._closings, *(browser.close() for browser in browsers))


def _first_line(error: BaseException) -> str:
    return re.sub(r"^\w+\.\w+: ", "", str(error).partition("\n")[0]) or type(error).__name__
