"""The parts of an endpoint's replies that we read."""

import re
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, field_validator

_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)


class _Details(BaseModel):
    reasoning_tokens: NonNegativeInt | None = None


class Usage(BaseModel):
    prompt_tokens: NonNegativeInt = 0
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt = 0
    completion_tokens_details: _Details | None = None

    @property
    def output_tokens(self) -> int:
        """Gemini bills for reasoning, but counts it only in the total."""
        return max(self.completion_tokens or 0, self.total_tokens - self.prompt_tokens)

    @property
    def shows_reasoning(self) -> bool:
        details = self.completion_tokens_details or _Details()
        return bool(details.reasoning_tokens) or self.output_tokens > (self.completion_tokens or 0)


class Reply(BaseModel):
    usage: Usage | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None

    @field_validator("content", mode="before")
    @classmethod
    def _joined(cls, content: Any) -> Any:
        """Mistral's reasoning models answer in parts."""
        if not isinstance(content, list):
            return content
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class Completion(Reply):
    choices: list[_Choice] = Field(min_length=1)

    @property
    def text(self) -> str:
        return _THOUGHTS.sub("", self.choices[0].message.content or "").strip()

    @property
    def is_refusal(self) -> bool:
        choice = self.choices[0]
        reason = choice.finish_reason or ""
        return bool(choice.message.refusal) or reason.startswith(("content_filter", "refusal"))

    @property
    def is_cut_off(self) -> bool:
        return self.choices[0].finish_reason in ("length", "model_length", "max_tokens", "error")

    @property
    def shows_reasoning(self) -> bool:
        """Some servers show it only by a reply with no text."""
        message = self.choices[0].message
        thoughts = message.reasoning or message.reasoning_content
        is_counted = self.usage and self.usage.shows_reasoning
        return bool(
            thoughts or is_counted or not self.text or _THOUGHTS.match(message.content or "")
        )


class _Embedding(BaseModel):
    index: int | None = None
    embedding: list[FiniteFloat] = Field(min_length=1)


class Embeddings(Reply):
    data: list[_Embedding]

    @property
    def vectors(self) -> list[list[float]]:
        """Gemini leaves out an index of 0. With no index at all, the order is kept."""
        return [each.embedding for each in sorted(self.data, key=lambda each: each.index or 0)]
