"""One browser and its driver, through scrapy-playwright."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

from playwright.async_api import Error, Page
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler

from scrapix_scrapy._compat import launch_playwright_browser, start_playwright_driver

logger = logging.getLogger(__name__)

_FEATURES_OFF = (
    # Chromium would start processes for the address bar of every page's unseen window.
    *(
        "WebUIOmniboxPopup",
        "WebUIOmniboxAimPopup",
        "InitialWebUI",
        "SpareRendererForSitePerProcess",
    ),
    # This list replaces Playwright's own, so it repeats the entries that matter.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding", "MediaRouter"),
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "LensOverlay"),
    *("AvoidCorsURLLoaderRestartOnRedirect", "OptimizationHints", "AimEnabled"),
)
_ARGUMENTS = [
    f"--disable-features={','.join(_FEATURES_OFF)}",
    # No name or address resolves, so only requests that the crawler fetches can succeed.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-gpu",
]
_CLOSE_SECONDS = 5
_DRIVER_EXIT_SECONDS = 40
"""The driver gives a browser 30 seconds to end before it kills it."""


class Chromium(ScrapyPlaywrightDownloadHandler):  # type: ignore[misc]
    """Not registered as a download handler, since that would start a driver in every job."""

    def __init__(self, crawler: Crawler, program: str) -> None:
        super().__init__(crawler)
        self.config.launch_options = {
            "executable_path": program,
            "args": _ARGUMENTS,
            # Chromium has no sandbox for root.
            "chromium_sandbox": os.geteuid() != 0,
            # Ctrl-C is for the crawler, which then closes the browser.
            "handle_sigint": False,
        }
        # The renderer handles deadlines and retries, and never reuses a browser that exited.
        self.config.navigation_timeout_ms = 0
        self.config.target_closed_max_retries = 0
        self.config.startup_context_kwargs = {}
        self.pages_started = self.pages_open = 0
        self.needs_replacing = False
        self._names = count()

    async def start(self) -> None:
        await start_playwright_driver(self)
        try:
            await launch_playwright_browser(self)
        except Error as error:
            if not (self.config.launch_options["chromium_sandbox"] and "sandbox" in str(error)):
                raise
            logger.warning("Chromium's sandbox does not work on this system, so it runs without")
            self.config.launch_options["chromium_sandbox"] = False
            await launch_playwright_browser(self)
        self.browser.on("disconnected", lambda _: setattr(self, "needs_replacing", True))

    @asynccontextmanager
    async def open(
        self, url: str, user_agent: str, prepare: Callable[[Page], Awaitable[None]]
    ) -> AsyncIterator[Page]:
        """Each page has a context of its own, so nothing that it stores or leaks outlives it."""

        async def intercept_requests(page: Page, _: Request) -> None:
            # Playwright's routes miss the hops of redirects, and switch CORS checks off.
            await page.unroute("**")
            await prepare(page)

        name = str(next(self._names))
        meta: dict[str, Any] = {
            "verbatim_url": True,
            "playwright": True,
            "playwright_include_page": True,
            "playwright_context": name,
            "playwright_context_kwargs": {
                "user_agent": user_agent,
                "service_workers": "block",
                "accept_downloads": False,
            },
            "playwright_page_init_callback": intercept_requests,
            "playwright_page_goto_kwargs": {"wait_until": "commit"},
        }
        request = Request(url, meta=meta)
        try:
            await self.download_request(request)
            yield request.meta["playwright_page"]
        finally:
            if wrapper := self.context_wrappers.get(name):
                await self._close_with_timeout(_CLOSE_SECONDS, wrapper.context.close())

    async def close(self) -> None:
        """Safe in any state. The driver kills the browser when it exits."""
        if browser := getattr(self, "browser", None):
            await self._close_with_timeout(_CLOSE_SECONDS, browser.close())
        if provider := getattr(self, "browser_provider", None):
            await self._close_with_timeout(_DRIVER_EXIT_SECONDS, provider.close())

    async def _close_with_timeout(self, seconds: float, closing: Awaitable[None]) -> None:
        try:
            await asyncio.wait_for(closing, seconds)
        except Exception as error:  # noqa: BLE001 - a dead driver gives a bare Exception
            logger.debug("The browser did not close cleanly: %r", error)
            self.needs_replacing = True
