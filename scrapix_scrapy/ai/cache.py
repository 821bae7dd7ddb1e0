"""A cache of model replies, keyed by a hash of every input."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

import orjson

from scrapix_scrapy.ai import OffLoop
from scrapix_scrapy.stores.state.base import Table

CACHE_TABLE = "answers"


def key_of(*parts: object) -> str:
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()


class Cache:
    def __init__(self, table: Table, off_loop: OffLoop, *, read_only: bool = False) -> None:
        self._table, self._off_loop, self.read_only = table, off_loop, read_only

    async def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        values = await self._off_loop(lambda: self._table.get_many(keys))
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    async def get(self, key: str) -> bytes | None:
        return (await self.get_many([key])).get(key)

    async def put_many(self, values: Mapping[str, bytes]) -> None:
        if not self.read_only:
            await self._off_loop(lambda: self._table.put_many(values))
