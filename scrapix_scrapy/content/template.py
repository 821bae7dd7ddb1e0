"""A site's template, as it is stored. `main_content` learns it and applies it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import orjson
from xxhash import xxh3_64_hexdigest

ENTER = "enter"
"""The rule for a path: look at the regions inside. It is 0 if none of them is removed.

Looking there puts their names in the trace. Should a later template have a rule for one, only the
pages with that name are read again, and not all those with the path.
"""
CONTENT = "content"
"""The rule for a name that holds content, and so shows that a page has this template."""
CLUTTERED = "cluttered"
"""The rule for a host whose pages have many widgets among their text: the scorer trims the rest."""
NO_LIMIT = 1 << 30


@dataclass(frozen=True)
class Match:
    """What a template made of a page."""

    fits: bool
    """If not, the page is judged alone."""
    trace: str
    """The paths and names that were looked up, and a digest of their rules."""
    is_unusual: bool = False
    """A region was kept since it has more text than in the sample, which may be out of date."""


@dataclass(frozen=True)
class Template:
    rules: Mapping[int, Mapping[str, int]] = field(default_factory=dict)
    """For a region's name, the variants to remove, each with the most unlinked text it may have."""

    def trace(self, looked_up: Iterable[int], *, has_removed: bool) -> str:
        short = {key & 0xFFFF for key in looked_up}
        # A page from which a region was removed fits, whatever marks its content.
        idle = {(ENTER, 0), (CONTENT, 1)} if has_removed else set()
        used = [
            (key, sorted(rule.items() - idle))
            for key, rule in sorted(self.rules.items())
            if key & 0xFFFF in short and rule.items() - idle
        ]
        digest = xxh3_64_hexdigest(orjson.dumps(used))[:7]
        return f"{has_removed:d}{digest}" + "".join(f"{key:04x}" for key in sorted(short))

    def would_repeat(self, trace: str) -> bool:
        """Whether it makes the same of a page as the template that left this trace did."""
        looked_up = (int(trace[at : at + 4], 16) for at in range(8, len(trace), 4))
        return trace == self.trace(looked_up, has_removed=trace[0] == "1")

    def __or__(self, other: Self) -> "Template":
        return Template({**self.rules, **other.rules})

    def to_json(self) -> str:
        options = orjson.OPT_NON_STR_KEYS | orjson.OPT_SORT_KEYS
        return orjson.dumps(self.rules, option=options).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls({int(key): rule for key, rule in orjson.loads(text).items()})
