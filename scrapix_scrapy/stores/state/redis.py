"""State in Redis, which any number of nodes share."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.resources import files
from itertools import chain
from typing import Any

from scrapix_scrapy.content.fingerprints import BUCKET_BYTES
from scrapix_scrapy.stores.state.base import (
    BUCKET_CAPACITY,
    FORMAT_VERSION,
    OVERFLOW_CAPACITY,
    Buckets,
    StateStore,
    Table,
    require_known_format,
)
from scrapix_scrapy.stores.state.redis_connection import connect
from scrapix_scrapy.stores.state.redis_durability import (
    Risk,
    is_kvrocks,
    require_database,
    require_whole_scripts,
    risks,
)
from scrapix_scrapy.stores.state.redis_scripts import Script, Scripts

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
# ARGV: a command, and its arguments after the key. Lua can unpack only so many at once.
_WRITE = """
for at = 2, math.max(#ARGV, 2), 1000 do
  redis.call(ARGV[1], KEYS[1], unpack(ARGV, at, math.min(at + 999, #ARGV)))
end
"""
_UNLINK = "redis.call('UNLINK', unpack(KEYS))"


class RedisStore(StateStore):
    """Keys: `scrapix:format`, and `scrapix:{SITE}:NAME` for all that belongs to a site.

    Every write to a site is a script, so that `Scripts` can count it.
    """

    def __init__(self, settings: Any) -> None:
        self.connection = connection = connect(settings)
        self.client, self.location = connection.client, connection.location
        self.plain_errors = connection.plain_errors
        with self.plain_errors():
            self.client.set("scrapix:format", FORMAT_VERSION, nx=True)
            require_known_format(int(self.client.get("scrapix:format")), self.location)
            server = connection.server_of("scrapix:format")
            if on_kvrocks := is_kvrocks(server):
                require_whole_scripts(server, self.location)
                require_database(server, self.location)
        self.scripts = Scripts(self.client, is_kvrocks=on_kvrocks)
        self.write = self.script(_WRITE)
        self._swap = self.script(_SWAP)
        self.swap_many = self.script(_SWAP_MANY)
        self._buckets = self.script(files(__package__).joinpath("buckets.lua").read_text())

    def script(self, text: str) -> Script:
        return partial(self.scripts.run, text)

    def risks(self) -> list[Risk]:
        with self.plain_errors():
            found = (risk for server in self.connection.primaries() for risk in risks(server))
            return list(dict.fromkeys(found))

    def scan_hash(self, key: str) -> Iterator[dict[str, bytes]]:
        for values in self.connection.scan_hash(key):
            yield {field.decode(): value for field, value in values.items()}

    def table(self, site: str, name: str) -> Table:
        return _RedisTable(self, site_key(site, name), self._swap)

    def buckets(self, site: str) -> Buckets:
        return _RedisBuckets(self, site, self._buckets)

    def upgrade(self) -> None:
        with self.plain_errors():
            self.client.set("scrapix:format", FORMAT_VERSION)

    def close(self) -> None:
        self.connection.close()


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
                self._store.write([self._key], ["HSET", *chain.from_iterable(values.items())])

    def delete_many(self, keys: Sequence[str]) -> None:
        if keys:
            with self._store.plain_errors():
                self._store.write([self._key], ["HDEL", *keys])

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
            self._store.write([self._key], ["UNLINK"])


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
            start = 2 + BUCKET_BYTES * int.from_bytes(stored[:2])
            yield urlsafe_b64encode(key).decode(), stored[start:]

    def scan_old(self) -> Iterator[tuple[str, bytes]]:
        return ((key.decode(), record) for key, record in self._scan(self._old[0]))

    def clear_old(self) -> None:
        with self._store.plain_errors():
            self._store.script(_UNLINK)(self._old, [])

    def _scan(self, key: str) -> Iterator[tuple[bytes, bytes]]:
        for values in self._store.connection.scan_hash(key):
            yield from values.items()
