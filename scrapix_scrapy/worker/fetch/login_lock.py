"""Letting one worker at a time log in, or check the session."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson

from scrapix_scrapy.errors import NotAuthorisedError
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.frontier_client import POLL_SECONDS, FrontierClient

_HOLDER, _REFUSAL = "login holder", "login refusal"


class LoginLock:
    """It has no time limit: it is free again once its holder has left the job, or died."""

    def __init__(self, context: JobContext, client: FrontierClient) -> None:
        self._context, self._client = context, client
        self._table, self._name = context.job.cookies, context.presence.name

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Inside, this worker has the cookies of the last holder."""
        on_state = self._context.on_state
        while not await on_state(self._acquire):
            await asyncio.sleep(POLL_SECONDS)
        try:
            await self._client.sent()
            yield
            await self._client.sent()
        except NotAuthorisedError as error:
            message = str(error)
            await on_state(lambda: self._store_refusal(message))
            raise
        finally:
            await on_state(lambda: self._table.swap(_HOLDER, self._name.encode(), b""))

    def _acquire(self) -> bool:
        holder = self._table.get(_HOLDER)
        other = (holder or b"").decode()
        if other not in ("", self._name) and other in self._context.job.state().workers:
            return False
        if refusal := self._table.get(_REFUSAL):
            message, workers = orjson.loads(refusal)
            if self._name in workers:
                raise NotAuthorisedError(message)
        return self._table.swap(_HOLDER, holder, self._name.encode())

    def _store_refusal(self, message: str) -> None:
        """So that a wrong password is not tried by each worker. One that starts later may try."""
        workers = self._context.job.state().workers
        self._table.put_many({_REFUSAL: orjson.dumps([message, workers])})
