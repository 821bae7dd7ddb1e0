"""The one way to a model: the cache first, then a turn, the budget and the call."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import orjson

from scrapix_scrapy.ai import CallContext, CallFailedError, UnwantedError
from scrapix_scrapy.ai.budget import Budget
from scrapix_scrapy.ai.cache import CACHE_TABLE, Cache, key_of
from scrapix_scrapy.ai.questions import Question
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.services import Ai
from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.stores.state.base import Table
from scrapix_scrapy.stores.state.sqlite import SqliteStore

if TYPE_CHECKING:
    from scrapix_scrapy.ai.endpoint import Endpoint, Reply

logger = logging.getLogger(__name__)
R = TypeVar("R", bound="Reply")

OUTAGES_IN_A_ROW = 10
REST_SECONDS = 30
"""After that many, calls fail at once for this long, so that the crawl keeps its pace."""


class Models:
    def __init__(
        self, limits: Ai, environment: Environment, cache: Cache, budget: Budget | None
    ) -> None:
        """With a cache that is read-only, no call is made, since its answer would be lost."""
        self.cache, self._budget = cache, budget
        self._limits, self._environment = limits, environment
        self._turns = asyncio.Semaphore(limits.max_concurrent_requests)
        self._endpoint: Endpoint | None = None
        self._opening = asyncio.Lock()
        self._lasting_fault: ScrapixError | None = None
        self._outages, self._rests_until, self._last_outage = 0, 0.0, ""

    @classmethod
    def without_job(cls, limits: Ai, environment: Environment, cache: Table | None = None) -> Self:
        memory, limit, off_loop = SqliteStore(None), limits.token_budget, asyncio.to_thread
        budget = Budget(memory.table("", "tokens"), "run", limit, off_loop) if limit else None
        return cls(
            limits, environment, Cache(cache or memory.table("", CACHE_TABLE), off_loop), budget
        )

    async def ask(self, question: Question, call_context: CallContext) -> Any:
        """Raises CallFailedError, or another ScrapixError if no call at all can succeed."""
        key = key_of(question.request, question.max_tokens)
        if (known := await self.cache.get(key)) is not None:
            call_context.count(cached=1)
            return orjson.loads(known)
        completion = await self.call(
            lambda endpoint: endpoint.complete(question.request, question.max_tokens),
            question.prompt_tokens + question.max_tokens,
            call_context,
        )
        choice = completion.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise CallFailedError("the model refused")
        answer = question.read(choice.message.content or "", choice.finish_reason == "length")
        await self.cache.put_many({key: orjson.dumps(answer)})
        return answer

    async def call(
        self,
        make: Callable[["Endpoint"], Awaitable[R]],
        most_tokens: int,
        call_context: CallContext,
    ) -> R:
        if self.cache.read_only:
            raise CallFailedError("a dry run makes no call")
        async with self._turns:
            if not call_context.is_wanted():
                raise UnwantedError
            if self._budget:
                await self._budget.reserve(most_tokens)
            used = 0
            try:
                reply = await self._reach(make)
                # What a server does not count is taken to have cost the most that it could.
                usage = reply.usage
                used = usage.prompt_tokens + usage.completion_tokens if usage else most_tokens
            finally:
                if self._budget:
                    await self._budget.settle(most_tokens, used)
        call_context.count(calls=1, **(usage.model_dump() if usage else {}))
        return reply

    async def _reach(self, make: Callable[["Endpoint"], Awaitable[R]]) -> R:
        async with self._opening:
            # Importing the client takes a second, which would hold up every fetch.
            self._endpoint = self._endpoint or await asyncio.to_thread(self._open)
        from scrapix_scrapy.ai.endpoint import OutageError

        if self._lasting_fault:
            raise self._lasting_fault.with_traceback(None)
        if time.monotonic() < self._rests_until:
            raise CallFailedError(f"not tried, after many failures: {self._last_outage}")
        try:
            reply = await make(self._endpoint)
        except OutageError as outage:
            self._note(str(outage))
            raise
        except CallFailedError:
            raise
        except ScrapixError as fault:
            self._lasting_fault = fault
            raise
        self._outages = 0
        return reply

    def _open(self) -> "Endpoint":
        from scrapix_scrapy.ai.endpoint import Endpoint

        return Endpoint(self._environment, self._limits.timeout_ms / 1000)

    def _note(self, outage: str) -> None:
        self._outages, self._last_outage = self._outages + 1, outage
        if self._outages >= OUTAGES_IN_A_ROW:
            self._rests_until = time.monotonic() + REST_SECONDS
        if self._outages == OUTAGES_IN_A_ROW:
            logger.warning("AI calls keep failing, so pages go without: %s", printable(outage))

    async def close(self) -> None:
        if self._endpoint:
            await self._endpoint.close()
