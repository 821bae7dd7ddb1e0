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
from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.page.context import page_of

logger = logging.getLogger(__name__)

MAX_BAD_ANSWERS = 3
"""Bad answers in a row, which may be the site's doing, before a proxy is suspended."""
_BAD_STATUSES = (403, 429, 502, 503, 504)
# With a proxy, the only host that is looked up or connected to is the proxy.
_UNREACHABLE = (CannotResolveHostError, DownloadConnectionRefusedError, ConnectError)
_REFUSED_LOGIN = "it refused the credentials"
_CHOSEN, _TRIED = "scrapix_proxy", "scrapix_proxies_tried"


@dataclass(eq=False)
class _ProxyServer:
    number: int
    tier: int
    address: str
    """With no credentials, so it may be shown."""
    authorization: bytes | None = field(repr=False)
    uses: int = 0
    last_turn: int = 0
    bad_answers: int = 0
    suspended_until: float = 0

    @classmethod
    def of(cls, number: int, tier: int, text: str) -> Self:
        url = URL(text)
        login = unquote_to_bytes(f"{url.username}:{url.password}")
        return cls(
            number, tier, url.origin, b"Basic " + b64encode(login) if login != b":" else None
        )


class ProxyMiddleware:
    """It comes after Scrapy's own, so neither the environment nor a request can bypass it."""

    def __init__(self, crawler: Crawler) -> None:
        config: Proxy = crawler.settings["SCRAPIX_PROXY"]
        listed = [(tier, url) for tier, urls in enumerate(config.tiers) for url in urls]
        self._servers = [_ProxyServer.of(number, *each) for number, each in enumerate(listed)]
        self._rotation, self._turn, self._crawler = config.rotation, 0, crawler
        self._suspend_seconds = crawler.settings.getfloat("SCRAPIX_PROXY_REST_SECONDS", 30)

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

    def _choose(self, tried: tuple[int, ...], tries: int) -> _ProxyServer:
        """Each retry of a page starts a tier further on. If all are suspended, all are used."""
        now = time.monotonic()
        left = [each for each in self._servers if each.number not in tried]
        left = [each for each in left if each.suspended_until <= now] or left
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
        used, tried = self._remove_proxy(request)
        if used is None:
            return response
        # Tinyproxy answers a wrong password with a 401 in its own name.
        challenge = response.headers.get("WWW-Authenticate") or b""
        if response.status == 407 or (response.status == 401 and b'"Tinyproxy"' in challenge):
            return self._try_another(request, used, tried, _REFUSED_LOGIN)
        if response.status not in _BAD_STATUSES:
            used.bad_answers = 0
            return response
        self._count_bad_answer(used, f"HTTP {response.status}")
        page, worker = page_of(request), worker_of(self._crawler)
        may_pass_elsewhere = response.status == 403 and used.tier < self._servers[-1].tier
        if (
            may_pass_elsewhere
            and page
            and worker
            and page.task.tries < worker.context.limits.retries
        ):
            raise DownloadFailedError(f"HTTP 403 through the proxy {used.address}")
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        used, tried = self._remove_proxy(request)
        if used is None:
            return None
        if isinstance(exception, _UNREACHABLE):
            return self._try_another(request, used, tried, "it cannot be reached")
        if isinstance(exception, TunnelError):
            if "'status': 407" in str(exception) or "'status': 401" in str(exception):
                return self._try_another(request, used, tried, _REFUSED_LOGIN)
            self._count_bad_answer(used, describe(exception))
        elif isinstance(exception, DownloadTimeoutError | DownloadFailedError):
            self._count_bad_answer(used, describe(exception))
        return None

    def _remove_proxy(self, request: Request) -> tuple[_ProxyServer | None, tuple[int, ...]]:
        """Nothing of the proxy stays on the request, for a spider to copy or a store to keep."""
        if (number := request.meta.pop(_CHOSEN, None)) is None:
            return None, ()
        del request.meta["proxy"]
        request.headers.pop("Proxy-Authorization", None)
        return self._servers[number], (*request.meta.pop(_TRIED, ()), number)

    def _try_another(
        self, request: Request, used: _ProxyServer, tried: tuple[int, ...], why: str
    ) -> Request:
        """The site has seen nothing, so another proxy takes over at once, and no try is spent."""
        self._suspend(used, why)
        if len(tried) == len(self._servers):
            raise DownloadFailedError(
                f"no proxy works; the last was {used.address}: {why}"
            ) from None
        return request.replace(meta=request.meta | {_TRIED: tried}, dont_filter=True)

    def _count_bad_answer(self, used: _ProxyServer, why: str) -> None:
        used.bad_answers += 1
        if used.bad_answers >= MAX_BAD_ANSWERS:
            self._suspend(used, why)

    def _suspend(self, used: _ProxyServer, why: str) -> None:
        if used.suspended_until <= time.monotonic() and len(self._servers) > 1:
            logger.warning(
                "The proxy %s is suspended for %g s: %s", used.address, self._suspend_seconds, why
            )
            used.suspended_until = time.monotonic() + self._suspend_seconds
