"""What the archive holds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class Capture:
    """A response, with all that is needed to make its documents again."""

    key: str
    """The identity of the request. The newest record of a key supersedes the others."""
    url: str
    fetched_at: datetime
    status: int
    headers: Headers
    body: bytes
    """With transfer and content encodings undone."""
    method: str = "GET"
    request_headers: Headers = field(default_factory=list)
    request_body: bytes = b""
    task: dict[str, Any] = field(default_factory=dict)
    """JSON that says how the page was asked for: its callback and carried data."""
    rendered: bytes | None = None
    """The page as a browser left it, in UTF-8."""
    restored_at: datetime | None = None
    """When a rollback made it the page's newest record again."""


@dataclass(frozen=True)
class Removal:
    """A tombstone: the page was removed, and re-extraction must not restore it."""

    key: str
    url: str
    removed_at: datetime


class Position(NamedTuple):
    """Where the records of a capture or a removal lie. `Position(*row)` restores one from JSON."""

    segment: str
    offset: int
    length: int
