"""Sending every request through one of the config's proxies."""

import logging
import random
import time
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote_to_bytes

from ada_url import URL
from scrapy import Request
from scrapy.core.downloader.handlers.http11 import TunnelError
from scrapy.crawler import Crawler
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
)
from scrapy.http import Response
from twisted.internet.error import ConnectError

from scrapix_scrapy.config.fetching import Proxy
from scrapix_scrapy.spiders.base import worker_of
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.page.context import page_of

logger = logging.getLogger(__name__)

STRIKES = 3
"""Bad answers in a row, which may be the site's doing, before a proxy rests."""
_BAD_STATUSES = (403, 429, 502, 503, 504)
# With a proxy, the only host that is looked up or connected to is the proxy.
_UNREACHABLE = (CannotResolveHostError, DownloadConnectionRefusedError, ConnectError)
_REFUSED_LOGIN = "it refused the credentials"
_CHOSEN, _TRIED = "scrapix_proxy", "scrapix_proxies_tried"


@dataclass(eq=False)
class _Exit:
    number: int
    tier: int
    address: str
    """With no credentials, so it may be shown."""
    authorization: bytes | None = field(repr=False)
    uses: int = 0
    last_turn: int = 0
    strikes: int = 0
    rests_until: float = 0

    @classmethod
    def of(cls, number: int, tier: int, text: str) -> Self:
        url = URL(text)
        login = unquote_to_bytes(f"{url.username}:{url.password}")
        return cls(
            number, tier, url.origin, b"Basic " + b64encode(login) if login != b":" else None
        )


class ProxyMiddleware:
    """It comes after Scrapy's own, so neither the environment nor a request can go round it."""

    def __init__(self, crawler: Crawler) -> None:
        config: Proxy = crawler.settings["SCRAPIX_PROXY"]
        listed = [(tier, url) for tier, urls in enumerate(config.tiers) for url in urls]
        self._exits = [_Exit.of(number, *each) for number, each in enumerate(listed)]
        self._rotation, self._turn, self._crawler = config.rotation, 0, crawler
        self._rest_seconds = crawler.settings.getfloat("SCRAPIX_PROXY_REST_SECONDS", 30)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        page = page_of(request)
        chosen = self._choose(request.meta.get(_TRIED, ()), page.task.tries if page else 0)
        request.meta.update({"proxy": chosen.address, _CHOSEN: chosen.number})
        request.headers.pop("Proxy-Authorization", None)
        if chosen.authorization:
            request.headers["Proxy-Authorization"] = chosen.authorization

    def _choose(self, tried: tuple[int, ...], tries: int) -> _Exit:
        """Each retry of a page starts a tier further on. If all proxies rest, all are used."""
        now = time.monotonic()
        left = [each for each in self._exits if each.number not in tried]
        left = [each for each in left if each.rests_until <= now] or left
        tier = next((each.tier for each in left if each.tier >= tries), left[-1].tier)
        left = [each for each in left if each.tier == tier]
        if self._rotation == "random":
            chosen = random.choice(left)
        elif self._rotation == "least_used":
            chosen = min(left, key=lambda each: each.uses)
        else:
            chosen = min(left, key=lambda each: each.last_turn)
        self._turn += 1
        chosen.uses, chosen.last_turn = chosen.uses + 1, self._turn
        return chosen

    def process_response(self, request: Request, response: Response) -> Request | Response:
        used, tried = self._take_off(request)
        if used is None:
            return response
        # Tinyproxy answers a wrong password with a 401 in its own name.
        challenge = response.headers.get("WWW-Authenticate") or b""
        if response.status == 407 or (response.status == 401 and b'"Tinyproxy"' in challenge):
            return self._go_round(request, used, tried, _REFUSED_LOGIN)
        if response.status not in _BAD_STATUSES:
            used.strikes = 0
            return response
        self._strike(used, f"HTTP {response.status}")
        page, worker = page_of(request), worker_of(self._crawler)
        may_pass_elsewhere = response.status == 403 and used.tier < self._exits[-1].tier
        if may_pass_elsewhere and page and worker and page.task.tries < worker.outcomes.retries:
            raise DownloadFailedError(f"HTTP 403 through the proxy {used.address}")
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        used, tried = self._take_off(request)
        if used is None:
            return None
        if isinstance(exception, _UNREACHABLE):
            return self._go_round(request, used, tried, "it cannot be reached")
        if isinstance(exception, TunnelError):
            if "'status': 407" in str(exception) or "'status': 401" in str(exception):
                return self._go_round(request, used, tried, _REFUSED_LOGIN)
            self._strike(used, describe(exception))
        elif isinstance(exception, DownloadTimeoutError | DownloadFailedError):
            self._strike(used, describe(exception))
        return None

    def _take_off(self, request: Request) -> tuple[_Exit | None, tuple[int, ...]]:
        """Nothing of the proxy stays on the request, for a spider to copy or a store to keep."""
        if (number := request.meta.pop(_CHOSEN, None)) is None:
            return None, ()
        del request.meta["proxy"]
        request.headers.pop("Proxy-Authorization", None)
        return self._exits[number], (*request.meta.pop(_TRIED, ()), number)

    def _go_round(self, request: Request, used: _Exit, tried: tuple[int, ...], why: str) -> Request:
        """The site has seen nothing, so another proxy takes over at once, and no try is spent."""
        self._rest(used, why)
        if len(tried) == len(self._exits):
            raise DownloadFailedError(
                f"no proxy works; the last was {used.address}: {why}"
            ) from None
        return request.replace(meta=request.meta | {_TRIED: tried}, dont_filter=True)

    def _strike(self, used: _Exit, why: str) -> None:
        used.strikes += 1
        if used.strikes >= STRIKES:
            self._rest(used, why)

    def _rest(self, used: _Exit, why: str) -> None:
        if used.rests_until <= time.monotonic() and len(self._exits) > 1:
            logger.warning("The proxy %s rests for %g s: %s", used.address, self._rest_seconds, why)
            used.rests_until = time.monotonic() + self._rest_seconds
