"""Every call to a model: the cache first, then a concurrency slot, the budget and the request."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import orjson

from scrapix_scrapy.ai import CallCancelledError, CallContext, CallFailedError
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

MAX_CONSECUTIVE_OUTAGES = 10
COOLDOWN_SECONDS = 30
"""A circuit breaker: after that many outages, calls fail at once for this long."""


class Models:
    def __init__(
        self, limits: Ai, environment: Environment, cache: Cache, budget: Budget | None
    ) -> None:
        """With a cache that is read-only, no call is made, since its answer would be lost."""
        self.cache, self._budget = cache, budget
        self._limits, self._environment = limits, environment
        self._slots = asyncio.Semaphore(limits.max_concurrent_requests)
        self._endpoint: Endpoint | None = None
        self._opening = asyncio.Lock()
        self._permanent_error: ScrapixError | None = None
        self._outages, self._cooldown_until, self._last_outage = 0, 0.0, ""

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
        max_tokens: int,
        call_context: CallContext,
    ) -> R:
        if self.cache.read_only:
            raise CallFailedError("a dry run makes no call")
        async with self._slots:
            if not call_context.is_wanted():
                raise CallCancelledError
            if self._budget:
                await self._budget.reserve(max_tokens)
            used = 0
            try:
                reply = await self._send(make)
                # If the server reports no usage, charge the maximum.
                usage = reply.usage
                used = usage.prompt_tokens + usage.completion_tokens if usage else max_tokens
            finally:
                if self._budget:
                    await self._budget.settle(max_tokens, used)
        call_context.count(calls=1, **(usage.model_dump() if usage else {}))
        return reply

    async def _send(self, make: Callable[["Endpoint"], Awaitable[R]]) -> R:
        async with self._opening:
            # Importing the client takes a second, which would hold up every fetch.
            self._endpoint = self._endpoint or await asyncio.to_thread(self._open)
        from scrapix_scrapy.ai.endpoint import OutageError

        if self._permanent_error:
            raise self._permanent_error.with_traceback(None)
        if time.monotonic() < self._cooldown_until:
            raise CallFailedError(f"not tried, after many failures: {self._last_outage}")
        try:
            reply = await make(self._endpoint)
        except OutageError as outage:
            self._record_outage(str(outage))
            raise
        except CallFailedError:
            raise
        except ScrapixError as fault:
            self._permanent_error = fault
            raise
        self._outages = 0
        return reply

    def _open(self) -> "Endpoint":
        from scrapix_scrapy.ai.endpoint import Endpoint

        return Endpoint(self._environment, self._limits.timeout_ms / 1000)

    def _record_outage(self, outage: str) -> None:
        self._outages, self._last_outage = self._outages + 1, outage
        if self._outages >= MAX_CONSECUTIVE_OUTAGES:
            self._cooldown_until = time.monotonic() + COOLDOWN_SECONDS
        if self._outages == MAX_CONSECUTIVE_OUTAGES:
            logger.warning(
                "AI calls keep failing, so pages are indexed without AI fields: %s",
                printable(outage),
            )

    async def close(self) -> None:
        if self._endpoint:
            await self._endpoint.close()
