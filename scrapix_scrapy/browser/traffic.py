"""Intercepting and answering every request of one page, over the DevTools protocol."""

import asyncio
import logging
import time
from base64 import b64decode, b64encode
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from playwright.async_api import CDPSession, Page
from scrapy.http import Response
from w3lib.encoding import html_to_unicode

from scrapix_scrapy.browser.clock import PageClock
from scrapix_scrapy.browser.resources import Resources
from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.responses import is_transient
from scrapix_scrapy.worker.fetch.subrequests import NoTurnError

logger = logging.getLogger(__name__)

MAX_REQUESTS = 2000
MAX_AWAITED_DATA = 100
"""So many different requests for data stop a page's clock, or one that polls would never end."""

# Frames are not part of a page's text, and the other types carry no text or never finish.
_ALWAYS_BLOCKED = {"document", "eventsource", "ping", "prefetch", "manifest", "cspviolationreport"}
_TEXT_RESOURCE_TYPES = {"script", "xhr", "fetch"}
_DROPPED_HEADERS = {b"content-encoding", b"content-length", b"transfer-encoding"}


@dataclass(frozen=True)
class Miss:
    """A script, or data, that the page asked for and did not get."""

    url: str
    reason: str
    is_transient: bool = True
    response: Response | None = None


class Traffic:
    _session: CDPSession

    def __init__(self, document: Response, resources: Resources, blocked: Collection[str]) -> None:
        self._document, self._resources, self._blocked = (
            document,
            resources,
            {*blocked, *_ALWAYS_BLOCKED},
        )
        self.clock = PageClock()
        self.interrupted: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """Why the rendering cannot go on, through no fault of the page."""
        self._awaited_data: set[int] = set()
        self.began: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """When the browser asked for the page itself."""
        self.navigated_to: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """The URL that the page tried to navigate to."""
        self._misses: list[Miss] = []
        self._main_frame = ""
        self._count = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._pending: dict[str, str] = {}
        self._last_answer = time.monotonic()

    @property
    def quiet_since(self) -> float:
        return time.monotonic() if self._pending else self._last_answer

    @property
    def misses(self) -> list[Miss]:
        return self._misses + [Miss(url, "no answer in time") for url in self._pending.values()]

    async def attach(self, page: Page) -> None:
        self._session = await page.context.new_cdp_session(page)
        self._session.on("Fetch.requestPaused", self._on_request)
        await self._session.send("Fetch.enable")

    def end(self) -> None:
        self._count = MAX_REQUESTS
        for task in self._tasks:
            task.cancel()

    def _on_request(self, event: dict[str, Any]) -> None:
        task = asyncio.ensure_future(self._answer(event))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, event: dict[str, Any]) -> None:
        response, reply = await self._response_to(event), {"requestId": event["requestId"]}
        try:
            if response is None:
                await self._session.send("Fetch.failRequest", reply | {"errorReason": "Failed"})
            else:
                await self._session.send("Fetch.fulfillRequest", reply | _as_reply(response))
        except Exception as error:  # noqa: BLE001 - the page has closed, or dropped the request
            logger.debug("Could not answer %s: %s", event["request"]["url"], error)

    async def _response_to(self, event: dict[str, Any]) -> Response | None:
        request, kind = event["request"], event["resourceType"].lower()
        url = request["url"]
        if not self.began.done():
            self.began.set_result(None)
            self.clock.start()
            self._main_frame = event["frameId"]
            return _in_utf8(self._document)
        if kind == "document" and event["frameId"] == self._main_frame:
            is_reload = url == self._document.url.partition("#")[0]
            if request["method"] == "GET" and not is_reload and not self.navigated_to.done():
                self.navigated_to.set_result(url + request.get("urlFragment", ""))
            # On this status a browser stays where it is.
            return Response(url, status=204)
        if kind in self._blocked or url.endswith("/favicon.ico"):
            return None
        self._count += 1
        refusal = self._resources.refusal(url, self._document.url)
        if refusal or self._count > MAX_REQUESTS:
            reason = refusal or f"the page makes over {MAX_REQUESTS:,} requests"
            self._record_miss(kind, Miss(url, reason, is_transient=False))
            return None
        self._pending[event["requestId"]] = url
        body = b"".join(
            b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())
        )
        waiting = self.clock.stopped if self._is_awaited(kind, url, body) else nullcontext
        try:
            response = await self._resources.fetch(
                url, kind, request["method"], request["headers"], body, waiting
            )
        except (NoTurnError, UnavailableError) as error:
            if not self.interrupted.done():
                self.interrupted.set_result(error)
            return None
        except Exception as error:  # noqa: BLE001 - the page sees a failed request
            self._record_miss(kind, Miss(url, describe(error)))
            return None
        finally:
            del self._pending[event["requestId"]]
            self._last_answer = time.monotonic()
        if (status := response.status) >= 400:
            self._record_miss(kind, Miss(url, f"HTTP {status}", is_transient(status), response))
        return response

    def _is_awaited(self, kind: str, url: str, body: bytes) -> bool:
        if kind in ("script", "stylesheet"):
            return True
        before = len(self._awaited_data)
        if before < MAX_AWAITED_DATA:
            self._awaited_data.add(hash((url, body)))
        return len(self._awaited_data) > before

    def _record_miss(self, kind: str, miss: Miss) -> None:
        if kind in _TEXT_RESOURCE_TYPES and len(self._misses) < MAX_REQUESTS:
            self._misses.append(miss)


def _in_utf8(document: Response) -> Response:
    """Decoded as in an HTTP crawl, and displayed even if the server sent it as a download."""
    _, text = html_to_unicode(media.header(document, "Content-Type"), document.body)
    headers = document.headers.copy()
    headers["Content-Type"] = f"{media.media_type(document)}; charset=utf-8"
    headers.pop("Content-Disposition", None)
    return Response(document.url, headers=headers, body=text.encode(errors="replace"))


def _as_reply(response: Response) -> dict[str, Any]:
    headers = (
        name + b": " + value
        for name, values in response.headers.items()
        if name.lower() not in _DROPPED_HEADERS
        for value in values
    )
    return {
        "responseCode": response.status,
        # Chromium refuses a status that it has no phrase for.
        "responsePhrase": "-",
        "binaryResponseHeaders": b64encode(b"\0".join(headers)).decode(),
        "body": b64encode(response.body).decode(),
    }
