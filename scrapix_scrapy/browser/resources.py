"""Fetching a rendered page's subresources, through Scrapy's downloader and all its middlewares."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    nullcontext,
)

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapix_scrapy.urls.identity import is_private, site_host

COOKIES_KEY = "scrapix_page_cookies"
CACHE_BYTES = 64 * 2**20

_CACHED_KINDS = ("script", "stylesheet", "font", "image")
_HEADERS_SET_BY_SCRAPY = (
    "accept-encoding",
    "content-length",
    "cookie",
    "host",
    "proxy-authorization",
)


Turn = Callable[[str], AbstractAsyncContextManager[object]]
"""Waits until a URL may be asked for, and is left once it has answered."""


class Resources:
    def __init__(
        self,
        crawler: Crawler,
        refusal: Callable[[str], str | None],
        turn: Turn = nullcontext,
        /,
        **meta: object,
    ) -> None:
        self._crawler, self._refusal, self._turn, self._meta = crawler, refusal, turn, meta
        self._under_way: dict[tuple[str, str], asyncio.Event] = {}
        # The pages of an application share its bundle, which is then fetched once a job.
        self._cache: OrderedDict[tuple[str, str], Response] = OrderedDict()
        self._cached_bytes = 0

    def refusal(self, url: str, page_url: str) -> str | None:
        if not url.startswith(("http://", "https://")):
            return "not http(s)"
        if is_private(url) and not is_private(page_url):
            return "a private address, which a public page may not ask for"
        return self._refusal(url)

    async def fetch(
        self,
        url: str,
        kind: str,
        method: str,
        headers: dict[str, str],
        body: bytes,
        waiting: Callable[[], AbstractContextManager[None]],
    ) -> Response:
        """Fetch one URL. The browser follows redirects itself, with a new request for each.

        `waiting` is entered for as long as the request is held back.
        """
        headers = {name.lower(): value for name, value in headers.items()}
        key = url, headers.get("origin", "")
        is_shared = kind in _CACHED_KINDS and method == "GET"
        if is_shared and (other := self._under_way.get(key)):
            with waiting():
                await other.wait()
        if is_shared and key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        meta = self._meta | {
            "dont_redirect": True,
            "dont_retry": True,
            "verbatim_url": True,
            "download_slot": site_host(url),
            COOKIES_KEY: headers.get("cookie", ""),
        }
        sent = {
            name: value for name, value in headers.items() if name not in _HEADERS_SET_BY_SCRAPY
        }
        request = Request(url, method=method, headers=sent, body=body, meta=meta, dont_filter=True)
        async with AsyncExitStack() as stack:
            if is_shared and key not in self._under_way:
                self._under_way[key] = asyncio.Event()
                stack.callback(lambda: self._under_way.pop(key).set())
            with waiting():
                await stack.enter_async_context(self._turn(url))
            response = await self._crawler.engine.download_async(request)
        is_cacheable = b"no-store" not in (response.headers.get("Cache-Control") or b"")
        if is_shared and is_cacheable and response.status == 200 and key not in self._cache:
            self._add_to_cache(key, Response(url, headers=response.headers, body=response.body))
        return response

    def _add_to_cache(self, key: tuple[str, str], response: Response) -> None:
        response.headers.pop("Set-Cookie", None)
        self._cache[key] = response
        self._cached_bytes += _cache_size_of(response)
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= _cache_size_of(self._cache.popitem(last=False)[1])


def _cache_size_of(response: Response) -> int:
    return len(response.body) + len(response.url) + 4096
