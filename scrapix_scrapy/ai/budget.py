"""A job's token budget, shared by all its workers."""

import asyncio
from functools import partial

from scrapix_scrapy.ai import CallFailedError, OffLoop
from scrapix_scrapy.stores.state.base import Table


class Budget:
    """A call reserves its maximum cost first, and releases the tokens that it did not use."""

    def __init__(self, table: Table, job: str, limit: int, off_loop: OffLoop) -> None:
        self._table, self._job, self._limit, self._off_loop = table, job, limit, off_loop
        self._in_flight = 0
        self._settled = asyncio.Condition()

    async def reserve(self, tokens: int) -> None:
        async with self._settled:
            while not await self._off_loop(partial(self._add, tokens, within_limit=True)):
                if not self._in_flight:
                    raise CallFailedError(f"over ai.token_budget of {self._limit:,}")
                await self._settled.wait()
            self._in_flight += 1

    async def settle(self, reserved: int, used: int) -> None:
        async with self._settled:
            self._in_flight -= 1
            self._settled.notify_all()
            await self._off_loop(partial(self._add, used - reserved, within_limit=False))

    def _add(self, tokens: int, *, within_limit: bool) -> bool:
        while True:
            stored = self._table.get(self._job)
            total = int(stored or 0) + tokens
            if within_limit and total > self._limit:
                return False
            if self._table.swap(self._job, stored, str(total).encode()):
                return True
