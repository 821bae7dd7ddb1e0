"""An OpenAI-compatible endpoint, with its failures translated to our exceptions."""

from collections.abc import Awaitable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from scrapix_scrapy.ai import CallFailedError
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError


class OutageError(CallFailedError):
    """The endpoint itself is failing, and still was after the retries."""


class Usage(BaseModel):
    prompt_tokens: NonNegativeInt = 0
    completion_tokens: NonNegativeInt = 0


class Reply(BaseModel):
    usage: Usage | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class Completion(Reply):
    choices: list[_Choice] = Field(min_length=1)


class _Embedding(BaseModel):
    index: int
    embedding: list[FiniteFloat] = Field(min_length=1)


class Embeddings(Reply):
    data: list[_Embedding]


R = TypeVar("R", bound=Reply)


class Endpoint:
    def __init__(self, environment: Environment, seconds: float) -> None:
        self._key = environment.openai_api_key
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=environment.ai_base,
            timeout=seconds,
            max_retries=environment.max_retries,
        )
        self._chat = self._client.chat.completions.with_raw_response
        self._embeddings = self._client.embeddings.with_raw_response
        self._name = f"the AI endpoint at {str(self._client.base_url).rstrip('/')}"
        # OpenAI's newer models take only the new name, and many other servers only the old.
        host = urlsplit(str(self._client.base_url)).hostname or ""
        self._limit_name = (
            "max_completion_tokens"
            if host.endswith((".openai.com", ".azure.com"))
            else "max_tokens"
        )

    async def complete(self, request: dict[str, Any], max_tokens: int) -> Completion:
        whole: dict[str, Any] = request | {self._limit_name: max_tokens}
        return await self._reply(self._chat.create(**whole), Completion)

    async def embed(self, model: str, texts: list[str], dimensions: int | None) -> Embeddings:
        call = self._embeddings.create(
            model=model, input=texts, encoding_format="float", dimensions=dimensions or openai.omit
        )
        return await self._reply(call, Embeddings)

    async def _reply(self, call: Awaitable[Any], shape: type[R]) -> R:
        try:
            return shape.model_validate_json((await call).content)
        except ValidationError:
            raise OutageError(f"{self._name} answered in a shape that is not OpenAI's") from None
        except openai.APITimeoutError:
            raise OutageError(f"{self._name} did not answer in time") from None
        except openai.APIConnectionError:
            raise OutageError(f"cannot reach {self._name}") from None
        except openai.APIStatusError as error:
            raise self._translate_error(error) from None

    def _translate_error(self, error: openai.APIStatusError) -> Exception:
        status = error.status_code
        if status == 401:
            fault = "refused the key" if self._key else "needs a key"
            return NotAuthorisedError(f"{self._name} {fault}: check OPENAI_API_KEY")
        message = str(error.body.get("message", "")) if isinstance(error.body, dict) else ""
        message = message.replace(self._key, "***") if self._key else message
        detail = f"HTTP {status}: {' '.join(message.split())[:200]}".removesuffix(": ")
        if status == 404 or error.code == "model_not_found":
            return ConfigError(
                f"{self._name} answered {detail} (check OPENAI_API_BASE, and the feature's `model`)"
            )
        return OutageError(detail) if status == 429 or status >= 500 else CallFailedError(detail)

    async def close(self) -> None:
        await self._client.close()
