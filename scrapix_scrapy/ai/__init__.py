"""Calls to language, vision and embedding models: cached, bounded and within a budget."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from scrapix_scrapy.config.features import Embeddings
from scrapix_scrapy.errors import PageRefusedError

if TYPE_CHECKING:
    from scrapix_scrapy.ai.local import LocalModel

OffLoop = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a blocking call to the state back end."""


class CallFailedError(PageRefusedError):
    """One call gave no usable answer. Other calls, or a later retry, may still succeed."""


class CallCancelledError(Exception):
    """The call was not made, because its result was no longer needed when a slot became free."""


@dataclass(frozen=True)
class CallContext:
    """The usage counters of one page's calls, and whether their results are still needed."""

    counters: dict[str, int] = field(default_factory=dict)
    is_wanted: Callable[[], bool] = lambda: True

    def count(self, **amounts: int) -> None:
        for name, amount in amounts.items():
            self.counters[f"ai_{name}"] = self.counters.get(f"ai_{name}", 0) + amount


def local_model(options: Embeddings | None) -> "LocalModel | None":
    """Load the config's local model, if it has one, and download it first if need be."""
    if not (options and options.enabled and options.is_local):
        return None
    from scrapix_scrapy.ai.local import LocalModel

    return LocalModel(options)
