"""scrapy-redis's convention: start URLs that are pushed to a Redis key feed the running job."""

import json
import logging
from typing import Any

from scrapy import FormRequest, Request
from scrapy_redis.defaults import START_URLS_KEY

from scrapix_scrapy.stores.state.redis import RedisStore
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.crawl import Crawl

logger = logging.getLogger(__name__)

_AT_ONCE = 1000


class PushedUrls:
    """Entries are removed only once they are in the frontier, so a crash loses none."""

    def __init__(self, crawl: Crawl, store: RedisStore, spider: str) -> None:
        self._crawl, self._store = crawl, store
        settings = crawl.settings
        self._key = settings.get("REDIS_START_URLS_KEY", START_URLS_KEY) % {"name": spider}
        self._is_set = settings.getbool("REDIS_START_URLS_AS_SET")
        self._is_sorted = settings.getbool("REDIS_START_URLS_AS_ZSET")

    def peek(self) -> dict[bytes, Request | None]:
        """The entries on this job's hosts, since many jobs may share a spider, and so the key.

        An entry that nobody could use comes with None.
        """
        client = self._store.client
        with self._store.plain_errors():
            if self._is_set:
                entries = client.srandmember(self._key, _AT_ONCE)
            elif self._is_sorted:
                entries = client.zrevrange(self._key, 0, _AT_ONCE - 1)
            else:
                entries = client.lrange(self._key, 0, _AT_ONCE - 1)
        scope = self._crawl.scope
        return {
            entry: request
            for entry in entries
            if (request := self._request(entry)) is None
            or scope.is_on_site(request.url)
            or scope.was_configured(request.url)
        }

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
            url = self._crawl.config.rewriter.crawled(resolve(text, text) or "")
            method, meta = fields.pop("method", "GET"), fields.pop("meta", None)
            return FormRequest(url, method=method, meta=meta, formdata=fields)
        except (ValueError, KeyError, TypeError, AttributeError):
            logger.error("Dropped %r from %s: it names no http(s) URL", entry[:200], self._key)
            return None
