"""State in Redis, which any number of nodes share."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy_redis.connection import get_redis_from_settings

from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.state.base import (
    BUCKET_CAPACITY,
    FORMAT_VERSION,
    OVERFLOW_CAPACITY,
    Buckets,
    StateStore,
    Table,
    require_known_format,
)

_SWAP = """
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
"""
_SWAP_MANY = """
local refused = {}
for at = 1, #ARGV, 3 do
  local held = redis.call('HGET', KEYS[1], ARGV[at]) or ''
  if held == ARGV[at + 1] then redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 2])
  elseif held ~= ARGV[at + 2] then refused[#refused + 1] = ARGV[at] end
end
return refused
"""
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
)


class RedisStore(StateStore):
    """Keys: `scrapix:format`, and `scrapix:{SITE}:NAME` for all that belongs to a site."""

    def __init__(self, settings: Any) -> None:
        """Connect as scrapy-redis does: by REDIS_URL or REDIS_HOST, and REDIS_PARAMS."""
        # A script whose reply was lost may have run, so only the caller can repeat it safely.
        ours = {"retry": Retry(NoBackoff(), 0), "retry_on_timeout": False}
        # Under RESP3, Kvrocks does not answer a script that returns nil.
        timeouts = {"socket_connect_timeout": 5, "socket_timeout": 15, "protocol": 2}
        settings["REDIS_PARAMS"] = timeouts | settings.getdict("REDIS_PARAMS") | ours
        settings["REDIS_DECODE_RESPONSES"] = False
        self.location = "Redis"
        with self.plain_errors():
            try:
                self.client = get_redis_from_settings(settings)
                self.client.connection_pool.make_connection()
            except ValueError:
                raise ConfigError("REDIS_URL: must look like redis://host:6379/0") from None
            except TypeError as error:
                raise ConfigError(
                    f"REDIS_URL or REDIS_PARAMS has an unknown option: {error}"
                ) from None
            address = self.client.get_connection_kwargs()
            place = address.get("path") or f"{address.get('host')}:{address.get('port', 6379)}"
            self.location = f"Redis at {place}"
            self._is_kvrocks = False
            with suppress(exceptions.ResponseError):
                self._is_kvrocks = "kvrocks_version" in self.client.info("server")
            self.client.set("scrapix:format", FORMAT_VERSION, nx=True)
            require_known_format(int(self.client.get("scrapix:format")), self.location)
        self._swap = self.script(_SWAP)
        self.swap_many = self.script(_SWAP_MANY)
        self._buckets = self.script(files(__package__).joinpath("buckets.lua").read_text())

    def script(self, text: str) -> Callable[[Sequence[str], Sequence[Any]], Any]:
        digest = sha1(text.encode(), usedforsecurity=False).hexdigest()

        def run(keys: Sequence[str], arguments: Sequence[Any]) -> Any:
            try:
                return self._atomically("EVALSHA", digest, len(keys), *keys, *arguments)
            except exceptions.NoScriptError:
                return self._atomically("EVAL", text, len(keys), *keys, *arguments)

        return run

    def _atomically(self, *command: Any) -> Any:
        """Kvrocks stores a script's writes one by one, unless it runs in a transaction."""
        if not self._is_kvrocks:
            return self.client.execute_command(*command)
        with self.client.pipeline(transaction=True) as transaction:
            [reply] = transaction.execute_command(*command).execute(raise_on_error=False)
        if isinstance(reply, Exception):
            raise reply
        return reply

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
            raise NotAuthorisedError(f"{self.location} refused our credentials: {error}") from error
        except _TRANSIENT_ERRORS as error:
            raise UnavailableError(f"cannot reach {self.location}: {error}") from error
        except exceptions.RedisError as error:
            kind = UnavailableError if str(error).startswith("BUSY") else ScrapixError
            raise kind(f"{self.location} failed: {error}") from error

    def scan_hash(self, key: str) -> Iterator[dict[str, bytes]]:
        cursor = 0
        while True:
            with self.plain_errors():
                cursor, values = self.client.hscan(key, cursor, count=500)
            if values:
                yield {field.decode(): value for field, value in values.items()}
            if not cursor:
                return

    def table(self, site: str, name: str) -> Table:
        return _RedisTable(self, site_key(site, name), self._swap)

    def buckets(self, site: str) -> Buckets:
        return _RedisBuckets(self, site, self._buckets)

    def upgrade(self) -> None:
        with self.plain_errors():
            self.client.set("scrapix:format", FORMAT_VERSION)

    def close(self) -> None:
        self.client.close()


def site_key(site: str, name: str) -> str:
    return f"scrapix:{{{site}}}:{name}"


class _RedisTable(Table):
    def __init__(self, store: RedisStore, key: str, swap: Any) -> None:
        self._store, self._client, self._key, self._swap = store, store.client, key, swap

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._store.plain_errors():
            return self._client.hmget(self._key, keys) if keys else []

    def put_many(self, values: Mapping[str, bytes]) -> None:
        if values:
            with self._store.plain_errors():
                self._client.hset(self._key, mapping=values)

    def delete_many(self, keys: Sequence[str]) -> None:
        if keys:
            with self._store.plain_errors():
                self._client.hdel(self._key, *keys)

    def swap(self, key: str, expected: bytes | None, value: bytes) -> bool:
        with self._store.plain_errors():
            return bool(self._swap([self._key], [key, expected or b"", value]))

    def swap_many(self, changes: Mapping[str, tuple[bytes | None, bytes]]) -> set[str]:
        flat = [part for key, (old, new) in changes.items() for part in (key, old or b"", new)]
        with self._store.plain_errors():
            return {key.decode() for key in self._store.swap_many([self._key], flat)}

    def scan(self) -> Iterator[dict[str, bytes]]:
        return self._store.scan_hash(self._key)

    def clear(self) -> None:
        with self._store.plain_errors():
            self._client.unlink(self._key)


class _RedisBuckets(Buckets):
    """Keys are stored as their 12 bytes, which spares a third of each bucket."""

    def __init__(self, store: RedisStore, site: str, script: Any) -> None:
        self._store, self._script = store, script
        self._old = [site_key(site, name) for name in ("fingerprints", "filings", "buckets")]
        self._keys = [site_key(site, "texts"), site_key(site, "text-buckets"), self._old[0]]

    def file(
        self,
        key: str,
        record: bytes,
        buckets: Mapping[bytes, Sequence[bytes]],
        *,
        if_old: bool = False,
    ) -> list[tuple[str, bytes]]:
        groups = (b"".join([first, *overflow]) for first, overflow in buckets.items())
        rest = key if if_old else "", BUCKET_CAPACITY, OVERFLOW_CAPACITY, *groups
        with self._store.plain_errors():
            found = self._script(self._keys, ["file", urlsafe_b64decode(key), record, *rest])
        return [(urlsafe_b64encode(other).decode(), its) for other, its in found]

    def remove(self, keys: Sequence[str]) -> None:
        if keys:
            spellings = [each for key in keys for each in (urlsafe_b64decode(key), key)]
            with self._store.plain_errors():
                self._script(self._keys, ["remove", *spellings])

    def scan(self) -> Iterator[tuple[str, bytes]]:
        for key, stored in self._scan(self._keys[0]):
            yield urlsafe_b64encode(key).decode(), stored[2 + 8 * int.from_bytes(stored[:2]) :]

    def scan_old(self) -> Iterator[tuple[str, bytes]]:
        return ((key.decode(), record) for key, record in self._scan(self._old[0]))

    def clear_old(self) -> None:
        with self._store.plain_errors():
            self._store.client.unlink(*self._old)

    def _scan(self, key: str) -> Iterator[tuple[bytes, bytes]]:
        with self._store.plain_errors():
            yield from self._store.client.hscan_iter(key, count=500)
