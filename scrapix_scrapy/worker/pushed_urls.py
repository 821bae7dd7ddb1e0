"""scrapy-redis's convention: start URLs that are pushed to a Redis key feed the running job."""

import json
import logging
from collections.abc import Iterator
from itertools import count
from typing import Any

from scrapy import FormRequest, Request
from scrapy_redis.defaults import START_URLS_KEY

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.stores.state.redis import RedisStore
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.context import JobContext

logger = logging.getLogger(__name__)

_AT_ONCE = 1000


class PushedUrls:
    """Reads that key. Entries are removed only once in the frontier, so a crash loses none."""

    def __init__(self, context: JobContext, store: RedisStore, spider: str) -> None:
        self._context, self._store = context, store
        settings = context.settings
        self._key = settings.get("REDIS_START_URLS_KEY", START_URLS_KEY) % {"name": spider}
        self._is_set = settings.getbool("REDIS_START_URLS_AS_SET")
        self._is_sorted = settings.getbool("REDIS_START_URLS_AS_ZSET")

    def peek(self) -> dict[bytes, Request | None]:
        """Some entries on this job's hosts, since many jobs may share a spider, and so the key.

        An entry that nobody could use comes with None.
        """
        scope, ours = self._context.scope, {}
        with self._store.plain_errors():
            for entry in self._entries():
                request = self._request(entry)
                if (
                    not request
                    or scope.is_on_site(request.url)
                    or scope.was_configured(request.url)
                ):
                    ours[entry] = request
                if len(ours) >= _AT_ONCE:
                    break
        return ours

    def _entries(self) -> Iterator[bytes]:
        client = self._store.client
        if self._is_set:
            yield from client.sscan_iter(self._key, count=_AT_ONCE)
            return
        read = client.zrevrange if self._is_sorted else client.lrange
        for first in count(0, _AT_ONCE):
            yield from (entries := read(self._key, first, first + _AT_ONCE - 1))
            if len(entries) < _AT_ONCE:
                return

    def remove(self, entries: list[bytes]) -> None:
        with self._store.plain_errors(), self._store.client.pipeline(transaction=False) as pipeline:
            for entry in entries:
                if self._is_set:
                    pipeline.srem(self._key, entry)
                elif self._is_sorted:
                    pipeline.zrem(self._key, entry)
                else:
                    pipeline.lrem(self._key, 1, entry)
            pipeline.execute()

    def _request(self, entry: bytes) -> Request | None:
        """A bare URL, or JSON with `url`, and optionally `method`, `meta` and form fields."""
        try:
            fields: dict[str, Any] = (
                json.loads(entry) if entry.lstrip()[:1] == b"{" else {"url": entry.decode()}
            )
            text = fields.pop("url")
            url = self._context.config.rewriter.crawled(
                resolve(text, text, routes=self._context.config.keeps_routes) or ""
            )
            method, meta = fields.pop("method", "GET"), fields.pop("meta", None)
            request = FormRequest(url, method=method, meta=meta, formdata=fields)
            json_requests.dumps(request.to_dict())
            return request
        except (ValueError, KeyError, TypeError, AttributeError, PageRefusedError, RecursionError):
            logger.error("Dropped %r from %s: it is no http(s) request", entry[:200], self._key)
            return None
