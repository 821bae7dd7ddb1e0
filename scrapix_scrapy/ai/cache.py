"""A cache of model replies, keyed by a hash of every input."""

import logging
import random
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import blake2b

import orjson

from scrapix_scrapy.ai import OffLoop
from scrapix_scrapy.stores.state.base import Table

logger = logging.getLogger(__name__)

CACHE_TABLE = "answers"
_SIZE_KEY = "size"
"""The bytes of the table's other keys and values."""
_KEPT_SHARE = 0.75


def key_of(*parts: object) -> str:
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()


class Cache:
    """Evicts at random. A crawl reads in a cycle, so the least recently used is needed next."""

    def __init__(
        self, table: Table, off_loop: OffLoop, megabytes: float, *, read_only: bool = False
    ) -> None:
        self._table, self._off_loop, self.read_only = table, off_loop, read_only
        self._limit = int(megabytes * 2**20)
        self._target = int(self._limit * _KEPT_SHARE)

    async def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        values = await self._off_loop(lambda: self._table.get_many(keys))
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    async def get(self, key: str) -> bytes | None:
        return (await self.get_many([key])).get(key)

    async def put_many(self, values: Mapping[str, bytes]) -> None:
        if self.read_only:
            return
        await self._off_loop(partial(self._table.put_many, values))
        size = await self._off_loop(partial(self._grow, _size(values)))
        while size > self._limit:
            logger.info("The AI cache has reached ai.cache_mb, so some answers are dropped")
            kept = await self._evict(self._target / size)
            size = await self._off_loop(partial(self._grow, kept - self._target))

    def _grow(self, amount: int) -> int:
        """Returns the new size. One over the limit is not stored, so only one writer evicts."""
        while True:
            stored = self._table.get(_SIZE_KEY)
            size = max(int(stored or 0) + amount, 0)
            next_size = self._target if size > self._limit else size
            if self._table.swap(_SIZE_KEY, stored, str(next_size).encode()):
                return size

    async def _evict(self, kept_share: float) -> int:
        """Returns the bytes that are left. A batch at a time, as leases share the connection."""
        batches, kept = self._table.scan(), 0
        while batch := await self._off_loop(lambda: next(batches, None)):
            batch.pop(_SIZE_KEY, None)
            dropped = {key: it for key, it in batch.items() if random.random() >= kept_share}
            await self._off_loop(partial(self._table.delete_many, list(dropped)))
            kept += _size(batch) - _size(dropped)
        return kept


def _size(values: Mapping[str, bytes]) -> int:
    return sum(len(key) + len(value) for key, value in values.items())
