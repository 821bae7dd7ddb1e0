"""Every call to a model: the cache first, then a concurrency slot, the budget and the request."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import orjson

from scrapix_scrapy.ai import Call, CallCancelledError, CallContext, CallFailedError
from scrapix_scrapy.ai.budget import Budget
from scrapix_scrapy.ai.cache import CACHE_TABLE, Cache, key_of
from scrapix_scrapy.ai.connection import Connection
from scrapix_scrapy.ai.questions import Question
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.providers import Provider
from scrapix_scrapy.config.services import Ai
from scrapix_scrapy.stores.state.base import Table
from scrapix_scrapy.stores.state.sqlite import SqliteStore

if TYPE_CHECKING:
    from scrapix_scrapy.ai.endpoint import Endpoint
    from scrapix_scrapy.ai.replies import Completion, Reply

R = TypeVar("R", bound="Reply")
T = TypeVar("T")

REASONING_TOKENS = 4096
"""What a model that reasons gets besides `max_tokens`, as servers count both against one limit."""


class _NoRoomToReasonError(CallFailedError):
    """The reply was cut off, and the model had spent tokens on reasoning."""


class Models:
    def __init__(
        self, limits: Ai, environment: Environment, cache: Cache, budget: Budget | None
    ) -> None:
        """With a cache that is read-only, no call is made, since its answer would be lost."""
        self.cache, self._budget = cache, budget
        self._limits, self.environment = limits, environment
        self._slots = asyncio.Semaphore(limits.max_concurrent_requests)
        self._connections: dict[Provider, Connection] = {}
        self._reasoning_models: set[str] = set()

    @classmethod
    def without_job(cls, limits: Ai, environment: Environment, cache: Table | None = None) -> Self:
        memory, limit, off_loop = SqliteStore(None), limits.token_budget, asyncio.to_thread
        budget = Budget(memory.table("", "tokens"), "run", limit, off_loop) if limit else None
        table = cache or memory.table("", CACHE_TABLE)
        return cls(limits, environment, Cache(table, off_loop, limits.cache_mb), budget)

    async def ask(self, question: Question, call_context: CallContext) -> Any:
        """Raises CallFailedError, or another ScrapixError if no call at all can succeed."""
        request, provider = question.request, self.environment.ai
        chosen = request["model"] if question.names_model else self.environment.ai_model
        # The key holds no provider's default, so a new default does not pay for every page again.
        key = key_of(request | {"model": chosen or request["model"]}, question.max_tokens)
        if (known := await self.cache.get(key)) is not None:
            call_context.count(cached=1)
            return orjson.loads(known)
        model = self.environment.model_for(request["model"], is_named=question.names_model)
        try:
            answer = await self._ask(question, provider, model, call_context)
        except _NoRoomToReasonError:
            self._reasoning_models.add(model)
            answer = await self._ask(question, provider, model, call_context)
        await self.cache.put_many({key: orjson.dumps(answer)})
        return answer

    async def _ask(
        self, question: Question, provider: Provider, model: str, call_context: CallContext
    ) -> Any:
        allowance = REASONING_TOKENS if model in self._reasoning_models else 0
        request, limit = question.request | {"model": model}, question.max_tokens + allowance

        def read(completion: "Completion") -> Any:
            if completion.is_cut_off and completion.shows_reasoning and not allowance:
                raise _NoRoomToReasonError("the reply was cut off: raise max_tokens")
            return question.answer_in(completion)

        return await self.call(
            Call(question.feature, provider, model),
            lambda endpoint: endpoint.complete(request, limit),
            read,
            question.prompt_tokens + limit,
            call_context,
        )

    async def call(
        self,
        call: Call,
        send: Callable[["Endpoint"], Awaitable[R]],
        read: Callable[[R], T],
        max_tokens: int,
        call_context: CallContext,
    ) -> T:
        if self.cache.read_only:
            raise CallFailedError("a dry run makes no call")
        async with self._slots:
            if not call_context.is_wanted():
                raise CallCancelledError
            if self._budget:
                await self._budget.reserve(max_tokens)
            used = 0
            try:
                reply, seconds = await self._connection(call.provider).send(send)
                call = replace(call, seconds=seconds, is_answered=True)
                if usage := reply.usage:
                    prompt, output = usage.prompt_tokens, usage.output_tokens
                    call = replace(call, prompt_tokens=prompt, completion_tokens=output)
                # If the server reports no usage, charge the maximum.
                used = call.total_tokens if usage else max_tokens
                result = read(reply)
            except CallFailedError as failure:
                call_context.record(replace(call, failure=failure))
                raise
            finally:
                if self._budget:
                    await self._budget.settle(max_tokens, used)
        call_context.record(call)
        return result

    def _connection(self, provider: Provider) -> Connection:
        if provider not in self._connections:
            seconds, retries = self._limits.timeout_ms / 1000, self.environment.max_retries
            self._connections[provider] = Connection(provider, seconds, retries)
        return self._connections[provider]

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.close()
