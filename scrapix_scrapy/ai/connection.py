"""One provider's endpoint: opened on first use, and left alone while it fails."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from scrapix_scrapy.ai import CallFailedError, OutageError
from scrapix_scrapy.config.providers import Provider
from scrapix_scrapy.errors import ScrapixError, printable

if TYPE_CHECKING:
    from scrapix_scrapy.ai.endpoint import Endpoint

logger = logging.getLogger(__name__)
T = TypeVar("T")

MAX_CONSECUTIVE_OUTAGES = 10
COOLDOWN_SECONDS = 30
"""A circuit breaker: after that many outages, calls fail at once for this long."""


class Connection:
    def __init__(self, provider: Provider, seconds: float, retries: int) -> None:
        self._provider, self._seconds, self._retries = provider, seconds, retries
        self._endpoint: Endpoint | None = None
        self._opening = asyncio.Lock()
        self._permanent_error: ScrapixError | None = None
        self._outages, self._cooldown_until, self._last_outage = 0, 0.0, ""

    async def send(self, make: Callable[["Endpoint"], Awaitable[T]]) -> tuple[T, float]:
        """The reply, and the seconds that it took."""
        async with self._opening:
            # Importing the client takes a second, which would hold up every fetch.
            self._endpoint = self._endpoint or await asyncio.to_thread(self._open)
        if self._permanent_error:
            raise self._permanent_error.with_traceback(None)
        if (began := time.monotonic()) < self._cooldown_until:
            raise OutageError(f"not tried, after many failures: {self._last_outage}")
        try:
            reply = await make(self._endpoint)
        except OutageError as outage:
            self._record_outage(str(outage))
            raise
        except CallFailedError:
            raise
        except ScrapixError as fault:
            self._permanent_error = fault
            raise
        self._outages = 0
        return reply, time.monotonic() - began

    def _open(self) -> "Endpoint":
        from scrapix_scrapy.ai.endpoint import Endpoint

        return Endpoint(self._provider, self._seconds, self._retries)

    def _record_outage(self, outage: str) -> None:
        self._outages, self._last_outage = self._outages + 1, outage
        if self._outages >= MAX_CONSECUTIVE_OUTAGES:
            self._cooldown_until = time.monotonic() + COOLDOWN_SECONDS
        if self._outages == MAX_CONSECUTIVE_OUTAGES:
            logger.warning(
                "AI calls keep failing, so pages are indexed without AI fields: %s",
                printable(outage),
            )

    async def close(self) -> None:
        if self._endpoint:
            await self._endpoint.close()
