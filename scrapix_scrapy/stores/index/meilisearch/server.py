"""Calls to one Meilisearch server, with its failures raised as Scrapix errors."""

import os
import re
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

from meilisearch import Client
from meilisearch.errors import (
    MeilisearchApiError,
    MeilisearchCommunicationError,
    MeilisearchError,
    MeilisearchTimeoutError,
)
from requests import RequestException, Session
from requests.exceptions import JSONDecodeError, SSLError

from scrapix_scrapy import guard
from scrapix_scrapy.errors import NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.index.base import IndexRequestError

TIMEOUT_SECONDS = 30
_KEPT_CONNECTIONS = 16
_TRANSIENT_STATUSES = (408, 429, 502, 503, 504)


class RefusalError(IndexRequestError):
    """The server rejected a request, or a task failed. `code` is its error code."""

    def __init__(self, url: str, reason: str, code: str) -> None:
        # The server quotes what it was sent, which may be long, or text from a crawled page.
        words = "".join(char if char.isprintable() else " " for char in reason).split()
        self.reason = " ".join(word[:80] for word in words)[:500]
        self.code = code
        super().__init__(f"Meilisearch at {url} refused: {self.reason} ({code})")


@lru_cache(maxsize=32)
def _idle_sessions(_url: str, _guard: guard.Guard | None, _process: int) -> deque[Session]:
    """Each has one open connection. They outlive an index, which the API opens for each search."""
    return deque(maxlen=_KEPT_CONNECTIONS)


class Server:
    def __init__(self, url: str, api_key: str | None) -> None:
        self.url = url.rstrip("/")
        self._api_key = api_key

    def call(
        self, method: Literal["get", "post", "put", "patch", "delete"], path: str, *body: Any
    ) -> dict[str, Any]:
        try:
            # For no body the client would send `null`, which the server leaves unread.
            reply = self._send(method, path, body[0] if body else b"")
        except MeilisearchApiError as error:
            raise self._explain(error, f"{method.upper()} /{path.partition('?')[0]}") from error
        except JSONDecodeError as error:
            raise self._not_meilisearch("its answer is not JSON") from error
        except UnicodeEncodeError:
            raise NotAuthorisedError(
                "The Meilisearch API key holds a non-ASCII character"
            ) from None
        except (MeilisearchError, RequestException) as error:
            if isinstance(error.__cause__, SSLError) and "CERTIFICATE_VERIFY" in str(error):
                message = f"The certificate of Meilisearch at {self.url} cannot be verified"
                raise ScrapixError(message) from error
            timed_out = isinstance(error, MeilisearchTimeoutError)
            reason = "it does not answer in time" if timed_out else "the connection failed"
            raise UnavailableError(f"Cannot reach Meilisearch at {self.url}: {reason}") from error
        if not isinstance(reply, dict):
            raise self._not_meilisearch("its answer is not a JSON object")
        return reply

    def _send(self, method: str, path: str, body: Any) -> Any:
        # A client is not thread-safe, so each call has its own. Its typed methods are not used,
        # as documents and settings must come back as the server has them.
        http = Client(self.url, self._api_key, timeout=TIMEOUT_SECONDS).http
        idle = _idle_sessions(self.url, guard.active(), os.getpid())
        try:
            session, is_reused = idle.pop(), True
        except IndexError:
            session, is_reused = guard.session_for(self.url), False
        send = getattr(session, method)
        try:
            if is_reused:
                # The server may close an idle connection just then. Every call is safe to repeat.
                with suppress(MeilisearchCommunicationError):
                    return http.send_request(send, path, body, "application/json")
            return http.send_request(send, path, body, "application/json")
        except MeilisearchError:
            # After a request whose body it left unread, the server may never answer the next.
            session.close()
            raise
        finally:
            # The next call may be another API caller's.
            session.cookies.clear()
            idle.append(session)

    def finish(self, enqueued: dict[str, Any]) -> None:
        """Wait for a task for as long as the server answers, and raise unless it succeeded."""
        started = time.monotonic()
        while True:
            # Waiting a tenth of the time so far adds about that much to a task of any length.
            time.sleep(min(1.0, max(0.01, (time.monotonic() - started) / 10)))
            try:
                task = self.call("get", f"tasks/{enqueued['taskUid']}")
            except RefusalError as refusal:
                if refusal.code != "task_not_found":
                    raise
                raise UnavailableError(f"Meilisearch at {self.url} lost a task") from refusal
            if task["status"] == "succeeded":
                return
            if task["status"] == "canceled":
                raise ScrapixError(f"Task {task['uid']} was cancelled on Meilisearch at {self.url}")
            if task["status"] == "failed":
                error = task["error"]
                raise RefusalError(self.url, error["message"], error["code"])

    def _explain(self, error: MeilisearchApiError, request: str) -> ScrapixError:
        status = error.status_code
        if status in (401, 403):
            fault = f"refused the API key for {request}" if self._api_key else "needs an API key"
            return NotAuthorisedError(
                f"Meilisearch at {self.url} {fault}: "
                "check meilisearch.api_key or MEILISEARCH_API_KEY"
            )
        if status in _TRANSIENT_STATUSES or (status >= 500 and not error.code):
            return UnavailableError(f"Meilisearch at {self.url} is unavailable: HTTP {status}")
        if status == 413:
            reason = "it is larger than the server takes in one request"
            return RefusalError(self.url, reason, "payload_too_large")
        if not error.code:
            return self._not_meilisearch(f"it answers HTTP {status} to {request}")
        # The place of a query in a request that we made up means nothing to whoever searched.
        reason = re.sub(r"^Inside `\.queries\[\d+\]`: ", "", str(error.message))
        return RefusalError(self.url, reason, str(error.code))

    def _not_meilisearch(self, reason: str) -> ScrapixError:
        return ScrapixError(f"{self.url} does not seem to be Meilisearch: {reason}")
