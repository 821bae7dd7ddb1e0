"""One leased task, from its lease to its acknowledgement."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Self
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.http import Response

from scrapix_scrapy.frontier.messages import Lease, Task
from scrapix_scrapy.stores.ledger import Entry

# Not in `meta`, which spiders copy, compare and store.
_PAGES: "WeakKeyDictionary[Request, PageContext]" = WeakKeyDictionary()


@dataclass
class Download:
    """What happened in the downloader that the response does not show."""

    fetched_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    """For a response from the archive, when it was captured."""
    is_conditional: bool = False
    """The request carried the ledger's validators, so a 304 means "unchanged"."""
    unrendered: Response | None = None
    """What the server sent, if a browser then rendered the page."""
    http_status: int = 0
    """0 until there is a response."""
    retry_after: float | None = None
    received: int = 0
    """The bytes of the body so far. They are counted only where slow hosts get spare slots."""


@dataclass(eq=False)
class PageContext:
    """A lease and its progress. What a stage finds out is its return value: see results.py."""

    lease: Lease
    start_at: float
    """When politeness allows the request, on the monotonic clock."""
    previous: Entry
    """The page's ledger entry. Blank for a page that the ledger does not have."""

    download: Download = field(default_factory=Download)
    began_at: float | None = None
    """When its time limit began. None before that, and while it waits for a shared resource."""
    counters: dict[str, int] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    """These and the counters are added to the job's with the acknowledgement, so only once."""

    # Only FrontierClient changes these three.
    holds_slot: bool = True
    """It counts against its host's limit of concurrent requests."""
    is_processed: bool = False
    """It has its outcome, and at most waits to be committed."""
    lease_lost: bool = False
    """Another worker may have the task, so nothing may be stored for it."""

    @classmethod
    def of(cls, lease: Lease, leased_at: float, *, takes_over: bool) -> Self:
        """With `takes_over`, another owner's documents for this URL count as the page's own."""
        stored = lease.ledger_entry
        previous = Entry.from_bytes(stored) if stored else Entry(lease.task.url)
        if previous.foreign_uids and (takes_over or not previous.holder):
            adopted = {uid: ["", ""] for uid in previous.foreign_uids} | previous.documents
            previous = replace(previous, documents=adopted, foreign_uids=[], holder="")
            previous.require_rereading()
        return cls(lease, leased_at + lease.start_in, previous)

    @property
    def task(self) -> Task:
        return self.lease.task

    @property
    def is_open(self) -> bool:
        """Whether it still needs an outcome."""
        return not (self.is_processed or self.lease_lost)

    def start_timer(self) -> None:
        self.began_at = time.monotonic()

    @contextmanager
    def timer_paused(self) -> Iterator[None]:
        """For a wait that is not the page's fault, or that has a time limit of its own."""
        used, self.began_at = time.monotonic() - (self.began_at or time.monotonic()), None
        try:
            yield
        finally:
            self.began_at = time.monotonic() - used


def bind_page(request: Request, page: PageContext) -> None:
    _PAGES[request] = page


def page_of(request: Request | None) -> PageContext | None:
    return _PAGES.get(request) if request else None
