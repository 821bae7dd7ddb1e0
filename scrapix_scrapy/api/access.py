"""ASGI middleware that enforces the rate limit, the API key and the body size limit."""

import hmac
import time
from collections.abc import Collection

from scrapy.utils.datatypes import LocalCache
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scrapix_scrapy.api import search_keys
from scrapix_scrapy.api.errors import ApiError, reply_to
from scrapix_scrapy.api.settings import MAX_BODY_BYTES, Settings

_FORM_BYTES = 64 * 1024


class AccessMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, open_paths: Collection[str]) -> None:
        assert settings.scrapix_api_key
        self._app, self._open_paths = app, open_paths
        self._key, self._rate = settings.scrapix_api_key.encode(), settings.scrapix_rate_limit
        self._search_keys = settings.scrapix_search_keys
        self._upload_bytes = int(settings.document_max_size_mb * 2**20) + _FORM_BYTES
        self._buckets: LocalCache[tuple[str, bool], tuple[float, float]] = LocalCache(100_000)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        is_upload = request.headers.get("content-type", "").startswith("multipart/form-data")
        limit = self._upload_bytes if is_upload and scope["path"] == "/parse" else MAX_BODY_BYTES
        # None for any other caller. The search route reads it.
        indexes = request.state.searchable_indexes = self._searchable_indexes(request)
        limit = search_keys.MAX_BODY_BYTES if indexes else limit
        if refusal := self._refusal(request, limit):
            await reply_to(refusal)(scope, receive, send)
            return
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise _too_large(limit)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, request: HTTPConnection, limit: int) -> ApiError | None:
        if request.scope["path"] in self._open_paths:
            return None
        is_public = request.state.searchable_indexes is not None
        auth_error = _search_key_error(request) if is_public else self._auth_error(request)
        # Requests without the API key have a separate token bucket, so they cannot drain its own.
        address = request.client.host if request.client else ""
        if not self._take_token((address, is_public or bool(auth_error))):
            return ApiError(429, f"over {self._rate:g} requests a second")
        is_too_large = int(request.headers.get("content-length", 0)) > limit
        return auth_error or (_too_large(limit) if is_too_large else None)

    def _searchable_indexes(self, request: HTTPConnection) -> tuple[str, ...] | None:
        given = (key.decode("latin-1") for key in _keys_in_headers(request).values())
        return next(filter(None, map(self._search_keys.get, given)), None)

    def _auth_error(self, request: HTTPConnection) -> ApiError | None:
        given = _keys_in_headers(request)
        # A browser cannot set a header on a WebSocket or an EventSource.
        if request.scope["type"] == "websocket" or request.scope["path"].endswith("/events"):
            given["unauthorized"] = request.query_params.get("api_key", "").encode()
        if any(hmac.compare_digest(key, self._key) for key in given.values()):
            return None
        if code := next((code for code, key in given.items() if key), None):
            return ApiError(401, "that is not the server's API key", code)
        message = "send the API key as `Authorization: Bearer KEY` or `X-API-Key: KEY`"
        return ApiError(401, message, "not_authenticated")

    def _take_token(self, client: tuple[str, bool]) -> bool:
        now, burst = time.monotonic(), max(self._rate, 1)
        left, at = self._buckets.pop(client, (burst, now))
        left = min(burst, left + (now - at) * self._rate)
        self._buckets[client] = left - (left >= 1), now
        return left >= 1


def _keys_in_headers(request: HTTPConnection) -> dict[str, bytes]:
    """By the code of the error for a wrong one."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return {
        "invalid_api_key": request.headers.get("x-api-key", "").encode("latin-1"),
        "invalid_bearer_token": token.strip().encode("latin-1") * (scheme.lower() == "bearer"),
    }


def _search_key_error(request: HTTPConnection) -> ApiError | None:
    if (request.scope.get("method"), request.scope["path"]) == ("POST", search_keys.SEARCH_PATH):
        return None
    return ApiError(401, "a search key is only for POST /search", "invalid_api_key")


def _too_large(limit: int) -> ApiError:
    return ApiError(413, f"the body is larger than {limit / 2**20:.3g} MB")
