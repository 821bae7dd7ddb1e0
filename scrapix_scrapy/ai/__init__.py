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
    """One call gave no usable answer. Another, or the same one later, may."""


class UnwantedError(Exception):
    """By the time that a call's turn came, nobody was waiting for it."""


@dataclass(frozen=True)
class CallContext:
    """Whom calls are made for."""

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
