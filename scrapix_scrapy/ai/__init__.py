"""Calls to language, vision and embedding models: cached, bounded and within a budget."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from scrapix_scrapy.config.features import Embeddings
from scrapix_scrapy.config.providers import Provider
from scrapix_scrapy.errors import PageRefusedError

if TYPE_CHECKING:
    from scrapix_scrapy.ai.local import LocalModel

OffLoop = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a blocking call to the state back end."""


class CallFailedError(PageRefusedError):
    """One call gave no usable answer. Other calls, or a later retry, may still succeed."""


class OutageError(CallFailedError):
    """The endpoint itself is failing, and still was after the retries."""


class InputRefusedError(CallFailedError):
    """The endpoint will not take what was sent, such as a text over the model's limit."""


class CallCancelledError(Exception):
    """The call was not made, because its result was no longer needed when a slot became free."""


@dataclass(frozen=True)
class Call:
    """One request to an endpoint, with its retries, and what came of it."""

    feature: str
    provider: Provider
    model: str
    is_answered: bool = False
    """An answer is paid for even if it is of no use."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0
    failure: CallFailedError | None = None

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class CallContext:
    """The usage counters of one page's calls, and whether their results are still needed."""

    counters: dict[str, int] = field(default_factory=dict)
    is_wanted: Callable[[], bool] = lambda: True
    on_call: Callable[[Call], None] = lambda _: None

    def record(self, call: Call) -> None:
        if call.is_answered:
            prompt, completion = call.prompt_tokens, call.completion_tokens
            self.count(calls=1, prompt_tokens=prompt, completion_tokens=completion)
        self.on_call(call)

    def count(self, **amounts: int) -> None:
        for name, amount in amounts.items():
            self.counters[f"ai_{name}"] = self.counters.get(f"ai_{name}", 0) + amount


def local_model(options: Embeddings | None) -> "LocalModel | None":
    """Load the config's local model, if it has one, and download it first if need be."""
    if not (options and options.enabled and options.is_local):
        return None
    from scrapix_scrapy.ai.local import LocalModel

    return LocalModel(options)
