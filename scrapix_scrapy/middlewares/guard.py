"""The address guard, for all that Scrapy downloads in a process that works for API callers."""

import asyncio
import socket
from functools import cache
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.datatypes import LocalCache
from scrapy.utils.httpobj import urlparse_cached

from scrapix_scrapy._compat import twisted_name_resolver
from scrapix_scrapy.guard import AddressRefusedError, Guard, active


@cache
def _guarded_resolver(reactor: Any, guard: Guard) -> Any:
    """Twisted connects only to the addresses that this returns, for names and literal IPs alike."""

    def look_up(host: Any, port: Any, family: int = 0, *_: int, **__: int) -> list[Any]:
        try:
            addresses = guard.resolve(host)
        except (AddressRefusedError, OSError) as error:
            # Twisted would wait for ever on any other error.
            raise socket.gaierror(socket.EAI_NONAME, str(error)) from error
        families = {each: socket.AF_INET6 if ":" in each else socket.AF_INET for each in addresses}
        return [
            (its_family, socket.SOCK_STREAM, 0, "", (address, port))
            for address, its_family in families.items()
            if family in (socket.AF_UNSPEC, its_family)
        ]

    return twisted_name_resolver(reactor, look_up)


class GuardMiddleware:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._checked: LocalCache[str, bool] = LocalCache(10_000)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (guard := active()) is None:
            raise NotConfigured
        return cls(guard)

    async def process_request(self, request: Request) -> None:
        from twisted.internet import reactor

        # Not sooner: Scrapy installs a resolver of its own as it starts the reactor.
        if reactor.nameResolver is not (resolver := _guarded_resolver(reactor, self._guard)):
            reactor.installNameResolver(resolver)
        host = urlparse_cached(request).hostname or ""
        if host not in self._checked:
            await asyncio.to_thread(self._guard.check, host)
            self._checked[host] = True
