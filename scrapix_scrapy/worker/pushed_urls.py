"""scrapy-redis's convention: start URLs that are pushed to a Redis key feed the running job."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import TYPE_CHECKING, Any, cast

from redis.exceptions import NoPermissionError
from scrapy import FormRequest, Request
from scrapy_redis.defaults import START_URLS_KEY

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.stores.state.redis import RedisStore
from scrapix_scrapy.stores.state.redis_connection import Connection
from scrapix_scrapy.urls.identity import resolve

if TYPE_CHECKING:
    from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

_AT_ONCE = 1000


class PushedUrls:
    """Reads that key. Entries are removed only once in the frontier, so a crash loses none."""

    poll_seconds = 2.0

    def __init__(self, worker: "Worker", connection: Connection, key: str | None = None) -> None:
        self._worker, self._context = worker, worker.context
        self._connection, self._server = connection, connection.client
        settings = worker.context.settings
        pattern = settings.get("REDIS_START_URLS_KEY", START_URLS_KEY)
        self._key = key or pattern % {"name": worker.spider.name}
        self._is_set = settings.getbool("REDIS_START_URLS_AS_SET")
        self._is_sorted = settings.getbool("REDIS_START_URLS_AS_ZSET")
        self._is_asked_for = bool(
            key or pattern != START_URLS_KEY or settings.getfloat("MAX_IDLE_TIME_BEFORE_CLOSE")
        )
        self._is_taking = self._is_forbidden = False

    async def take(self) -> bool:
        """Move some entries into the frontier. Returns whether there were any."""
        if self._is_taking:
            return True
        self._is_taking = True
        try:
            return await self._take()
        finally:
            self._is_taking = False

    async def _take(self) -> bool:
        client = self._worker.client
        if not (entries := await self._context.on_state(self._peek)):
            return False
        for entry in entries:
            self._schedule(entry)
        await client.sent()
        is_stored = client.reply.status in UNFINISHED and not client.reply.blocked_by
        if is_stored and not self._worker.error:
            await self._context.on_state(lambda: self._remove(entries))
        return True

    def _peek(self) -> list[bytes]:
        """Those on this job's hosts, since many jobs may share a spider, and so the key."""
        scope = self._context.scope

        def is_ours(entry: bytes) -> bool:
            request = self._request(entry)
            return not request or scope.is_on_site(request.url) or scope.was_configured(request.url)

        if self._is_forbidden:
            return []
        with self._outages():
            try:
                return list(islice(filter(is_ours, self._entries()), _AT_ONCE))
            except NoPermissionError:
                if self._is_asked_for:
                    raise
        self._is_forbidden = True
        logger.info(
            "This Redis user may not read %s, so URLs that are pushed there are not crawled. "
            "REDIS_START_URLS_KEY names another key",
            self._key,
        )
        return []

    def _schedule(self, entry: bytes) -> None:
        if request := self._request(entry):
            self._worker.crawler.engine.crawl(request)
        else:
            logger.error("Dropped %r from %s: it is no http(s) request", entry[:200], self._key)

    def _entries(self) -> Iterator[bytes]:
        if self._is_set:
            yield from self._server.sscan_iter(self._key, count=_AT_ONCE)
            return
        read = self._server.zrevrange if self._is_sorted else self._server.lrange
        for first in count(0, _AT_ONCE):
            yield from (entries := read(self._key, first, first + _AT_ONCE - 1))
            if len(entries) < _AT_ONCE:
                return

    def _remove(self, entries: list[bytes]) -> None:
        with self._outages(), self._server.pipeline(transaction=False) as pipeline:
            for entry in entries:
                if self._is_set:
                    pipeline.srem(self._key, entry)
                elif self._is_sorted:
                    pipeline.zrem(self._key, entry)
                else:
                    pipeline.lrem(self._key, 1, entry)
            pipeline.execute()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            with self._connection.plain_errors():
                yield
        except ScrapixError as error:
            raise type(error)(f"cannot read {self._key}: {error}") from error

    def _request(self, entry: bytes) -> Request | None:
        """A bare URL, or JSON with `url`, and optionally `method`, `meta` and form fields."""
        config = self._context.config
        try:
            fields: dict[str, Any] = (
                json.loads(entry) if entry.lstrip()[:1] == b"{" else {"url": entry.decode()}
            )
            text = fields.pop("url")
            url = config.rewriter.crawled(resolve(text, text, routes=config.keeps_routes) or "")
            method, meta = fields.pop("method", "GET"), fields.pop("meta", None)
            request = FormRequest(url, method=method, meta=meta, formdata=fields)
            json_requests.dumps(request.to_dict())
            return request if fields or method != "GET" else request.replace(cls=Request)
        except (ValueError, KeyError, TypeError, AttributeError, PageRefusedError, RecursionError):
            return None


class RedisSpiderKey(PushedUrls):
    """A RedisSpider's `redis_key`. The spider would pop entries, and lose them in a crash."""

    poll_seconds = 0.25

    def __init__(self, worker: "Worker") -> None:
        self._spider = cast(Any, worker.spider)
        store, connection = worker.context.state.store, Connection(self._spider.server, "Redis")
        if isinstance(store, RedisStore) and store.connection.has_several_hosts:
            # scrapy-redis's own client would follow neither a redirect nor a failover.
            connection = store.connection
            self._spider.server = connection.client
            self._spider.count_size = getattr(connection.client, self._spider.count_size.__name__)
        super().__init__(worker, connection, self._spider.redis_key)
        self._lock = f"{self._key}:scrapix-reader"
        self._given: list[bytes] = []
        self._spider.fetch_data = self._fetch_data
        settings, environment = worker.context.settings, worker.context.environment
        is_named = connection.has_several_hosts or settings["REDIS_URL"] or settings["REDIS_HOST"]
        if environment.redis_url and not is_named:
            logger.warning(
                "scrapy-redis does not read the variable REDIS_URL. Make it a Scrapy setting, "
                "or the spider may wait for %s in another Redis than the job's",
                self._key,
            )

    def _fetch_data(self, *_: object) -> list[bytes]:
        given, self._given = self._given, []
        return given

    def _peek(self) -> list[bytes]:
        """One worker at a time: the spider's requests have `dont_filter`, and would be doubled."""
        if self._worker.client.reply.queued >= _AT_ONCE:
            return []
        name, lease_ms = self._context.presence.name, int(1000 * self._context.rules.lease_seconds)
        with self._outages():
            if not self._spider.count_size(self._key):
                return []
            if not self._server.set(self._lock, name, nx=True, px=lease_ms):
                return []
            if not (entries := list(islice(self._entries(), _AT_ONCE))):
                self._server.delete(self._lock)
            return entries

    def _schedule(self, entry: bytes) -> None:
        self._given, self._spider.spider_idle_start_time = [entry], int(time.time())
        try:
            self._spider.schedule_next_requests()
        except Exception:
            logger.exception("Dropped %r from %s", entry[:200], self._key)

    def _remove(self, entries: list[bytes]) -> None:
        super()._remove(entries)
        with self._outages():
            self._server.delete(self._lock)
