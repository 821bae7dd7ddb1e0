"""What the pipelines have made for the item that is passing through them.

An item class may have no field for it, and a user's pipeline may return another object. So it is
kept in a context variable: Scrapy takes an item through all the pipelines in one coroutine.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Derived:
    chain: object
    position: int
    """Of the last pipeline that had the item."""
    fields: dict[str, Any] = field(default_factory=dict)
    """For the index, since the item could not take them."""
    conversions: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    """The markdown and the text, by HTML and URL."""


_current: ContextVar[Derived | None] = ContextVar("derived", default=None)


def derived_at(chain: object, position: int) -> Derived:
    """Call it once for each item that reaches the pipeline at this position of the chain."""
    derived = _current.get()
    # One task takes several items in turn: a position that does not advance means the next item.
    if derived is None or derived.chain is not chain or derived.position >= position:
        _current.set(derived := Derived(chain, position))
    derived.position = position
    return derived
