"""Posting to one webhook."""

import asyncio
import hmac
import logging
import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import aiohttp
from scrapy.statscollectors import StatsCollector

from scrapix_scrapy import __version__, guard
from scrapix_scrapy.config.webhooks import Webhook
from scrapix_scrapy.errors import printable
from scrapix_scrapy.urls.identity import origin, short_hash
from scrapix_scrapy.worker.fetch.pacing import back_off, retry_after
from scrapix_scrapy.worker.fetch.responses import is_transient

logger = logging.getLogger(__name__)

JOB_STATUSES = {
    "crawl_started": "started",
    "progress_update": "active",
    "crawl_completed": "completed",
    "crawl_failed": "failed",
}
"""The events about a whole job, and the status that each carries."""
GRACE_SECONDS = 10.0
MAX_RETRY_AFTER = 60.0
SHUTDOWN_GRACE_PERIODS = 3


class Message(NamedTuple):
    event: str
    delivery_id: str
    body: bytes


class _DeliveryFailure(NamedTuple):
    reason: str
    is_transient: bool
    retry_after: float | None = None


def connector() -> aiohttp.TCPConnector:
    """Opens every connection to a receiver, through the address guard if one is active."""
    active = guard.active()
    return aiohttp.TCPConnector(socket_factory=active.open_socket if active else None)


class Receiver:
    def __init__(self, hook: Webhook, number: int, stats: StatsCollector | None) -> None:
        self.hook, self._stats = hook, stats
        self.key = short_hash(f"{number} {hook.url}")
        self.name = printable(hook.name or f"{number} ({origin(hook.url)})")
        self.accepted_at = 0.0
        """When it last accepted a delivery, on the monotonic clock."""
        self._dropped: Counter[str] = Counter()
        self._last_failure = ""

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=connector(),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=self.hook.timeout_ms / 1000),
            auto_decompress=False,
        )

    async def deliver(self, message: Message) -> None:
        """Return once the message is accepted, or counted as dropped."""
        # A progress update is not retried: the next one replaces it.
        retries = 0 if message.event == "progress_update" else self.hook.max_retries
        for tries in range(retries + 1):
            if (failure := await self._post(message)) is None:
                self.accepted_at = time.monotonic()
                self._count("scrapix/webhooks/delivered")
                return
            if not self._last_failure:
                logger.warning("Webhook %s refused %s: %s", self.name, message.event, failure[0])
            self._last_failure = failure.reason
            if not failure.is_transient or tries == retries:
                break
            self._count("scrapix/webhooks/retried")
            asked = min(failure.retry_after or 0, MAX_RETRY_AFTER)
            await asyncio.sleep(max(asked, back_off(tries) * random.uniform(1, 1.25)))
        self.drop(message.event)

    async def deliver_last(self, messages: Sequence[Message], grace: float) -> None:
        """The process is about to exit, so these share a deadline."""
        left = list(messages)
        with suppress(TimeoutError):
            async with asyncio.timeout(SHUTDOWN_GRACE_PERIODS * grace):
                while left:
                    await self.deliver(left[0])
                    del left[0]
        for message in left:
            self.drop(message.event)

    def drop(self, what: str, count: int = 1) -> None:
        self._dropped[what] += count
        self._count("scrapix/webhooks/dropped", count)

    def _count(self, name: str, count: int = 1) -> None:
        if self._stats:
            self._stats.inc_value(name, count)

    async def _post(self, message: Message) -> _DeliveryFailure | None:
        try:
            async with self._session.post(
                self.hook.url,
                data=message.body,
                headers=self._headers(message),
                allow_redirects=False,
            ) as reply:
                status, wait = reply.status, reply.headers.get("Retry-After", "")
        except TimeoutError:
            return _DeliveryFailure(f"no answer within {self.hook.timeout_ms} ms", True)
        except aiohttp.ClientConnectorCertificateError:
            return _DeliveryFailure("its TLS certificate could not be verified", False)
        except aiohttp.ClientConnectorError as error:
            is_blocked = isinstance(error.os_error, PermissionError)
            return _DeliveryFailure(f"cannot connect: {printable(error.os_error)}", not is_blocked)
        except aiohttp.ClientError as error:
            # The text of these may hold the URL.
            return _DeliveryFailure(type(error).__name__, True)
        if 200 <= status < 300:
            return None
        reason = f"HTTP {status}" + ", and redirects are not followed" * (300 <= status < 400)
        return _DeliveryFailure(
            reason, is_transient(status), retry_after(wait.encode(errors="replace"))
        )

    def _headers(self, message: Message) -> dict[str, str]:
        headers = {
            "Content-Type": "application/json",
            "User-Agent": f"Scrapix/{__version__}",
            "X-Scrapix-Event": message.event,
            "X-Scrapix-Delivery": message.delivery_id,
        }
        if auth := self.hook.auth:
            if auth.headers:
                headers |= auth.headers.headers
            if auth.bearer:
                headers["Authorization"] = f"Bearer {auth.bearer.token}"
            if signing := auth.hmac:
                digest = hmac.digest(signing.secret.encode(), message.body, signing.algorithm)
                headers[signing.header] = f"{signing.algorithm}={digest.hex()}"
        return headers

    async def close(self) -> None:
        if self._dropped:
            counts = ", ".join(f"{count:,} {what}" for what, count in self._dropped.items())
            cause = self._last_failure or "it was too slow"
            logger.warning("Webhook %s missed %s: %s", self.name, counts, cause)
        await self._session.close()
