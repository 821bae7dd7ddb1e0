"""An OpenAI-compatible endpoint, with its failures translated to our exceptions."""

from collections import defaultdict
from collections.abc import Awaitable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from pydantic import ValidationError

from scrapix_scrapy.ai import OutageError
from scrapix_scrapy.ai.refusals import endpoint_name, message_of, translate
from scrapix_scrapy.ai.replies import Completion, Embeddings, Reply
from scrapix_scrapy.config.providers import Provider

R = TypeVar("R", bound=Reply)

_NO_REASONING: dict[str, dict[str, Any]] = {
    "gpt-6-luna": {"reasoning_effort": "none"},
    "claude-haiku-5-5": {"thinking": {"type": "disabled"}},
}
"""These default models reason unless told not to, which a summary is not worth."""
_DISPENSABLE = ("response_format", "reasoning_effort", "thinking")
"""The prompt asks for JSON too, and every reply is checked here."""


class Endpoint:
    def __init__(self, provider: Provider, seconds: float, retries: int) -> None:
        self._provider, self._name = provider, endpoint_name(provider)
        self._client = openai.AsyncOpenAI(
            api_key=provider.key or "none",
            base_url=provider.base,
            timeout=seconds,
            max_retries=retries,
        )
        self._chat = self._client.chat.completions.with_raw_response
        self._embeddings = self._client.embeddings.with_raw_response
        # OpenAI's newer models take only the new name, and many other servers only the old.
        host = urlsplit(provider.base).hostname or ""
        refused = {"max_tokens"} if host.endswith((".openai.com", ".azure.com")) else set()
        self._refused: defaultdict[str, set[str]] = defaultdict(refused.copy)
        """By model, the parameters that the server does not take."""

    async def complete(self, request: dict[str, Any], max_tokens: int) -> Completion:
        model, refused = request["model"], self._refused[request["model"]]
        while True:
            limit_name = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
            whole = request | _NO_REASONING.get(model, {}) | {limit_name: max_tokens}
            body = {name: value for name, value in whole.items() if name not in refused}
            try:
                call = self._chat.create(model=model, messages=request["messages"], extra_body=body)
                return await self._reply(call, Completion)
            except openai.APIStatusError as error:
                if not (names := _refused_parameters(error) & body.keys()):
                    advice = (
                        f"if {model} is retired or misspelt, name another model in AI_MODEL, "
                        "or in the feature's `model` if that is set"
                    )
                    raise translate(error.status_code, error.body, self._provider, advice) from None
                refused |= names

    async def embed(self, model: str, texts: list[str], dimensions: int | None) -> Embeddings:
        call = self._embeddings.create(
            model=model, input=texts, encoding_format="float", dimensions=dimensions or openai.omit
        )
        try:
            return await self._reply(call, Embeddings)
        except openai.APIStatusError as error:
            advice = f"if {model} is retired or misspelt, set features.embeddings.model"
            raise translate(error.status_code, error.body, self._provider, advice) from None

    async def _reply(self, call: Awaitable[Any], shape: type[R]) -> R:
        try:
            return shape.model_validate_json((await call).content)
        except ValidationError:
            raise OutageError(f"{self._name} answered in a shape that is not OpenAI's") from None
        except openai.APITimeoutError:
            raise OutageError(f"{self._name} did not answer in time") from None
        except openai.APIConnectionError:
            raise OutageError(f"cannot reach {self._name}") from None

    async def close(self) -> None:
        await self._client.close()


def _refused_parameters(error: openai.APIStatusError) -> set[str]:
    """Those that the error blames, and that the request can do without."""
    message = message_of(error.body) if error.status_code in (400, 422) else ""
    names = {name for name in _DISPENSABLE if name in message}
    return names | {"max_tokens"} if "Use 'max_completion_tokens'" in message else names
