"""One leased task, on its way from claim to acknowledgement."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Self

from scrapy import Request
from scrapy.http import Response

from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.frontier.messages import Lease, Task
from scrapix_scrapy.stores.archive import Capture
from scrapix_scrapy.stores.duplicates import KeptPage
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry

META_KEY = "scrapix_visit"


@dataclass(eq=False)
class PageContext:
    lease: Lease
    start_at: float
    """Its turn at the host, on the monotonic clock."""
    previous: Entry
    """Blank for a page that the ledger does not have."""

    began_at: float | None = None
    fetched_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    conditional: bool = False
    fetched: bool = False
    settled: bool = False
    lease_lost: bool = False
    """The lease was lost, so nothing may be stored for it."""

    status: str = ""
    reason: str = ""
    http_status: int = 0
    unreached: bool = False
    counters: dict[str, int] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)
    """What the page's documents have to go without, each with its cause."""
    is_incomplete: bool = False
    """The next crawl may get what is lacking, so it must not settle for a 304."""

    entry: Entry | None = None
    """What the ledger should hold from now on. None leaves it as it is."""
    capture: Capture | None = None
    unrendered: Response | None = None
    """What the server sent, if the page was then rendered."""
    payload_hash: str = ""
    writes: list[Document] = field(default_factory=list)
    size: int = 0

    documents: list[Document] = field(default_factory=list)
    """All that the page gives, for a pipeline that needs more than the one at hand."""
    fingerprint: Fingerprint | None = None
    """Set if the page is to be checked for duplicates."""
    kept_instead: "asyncio.Future[KeptPage | None] | None" = None
    vectors: "asyncio.Future[dict[str, list[float]]] | None" = None
    """Those of all its documents, by their text."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of each document that has reached the index pipeline."""
    items_open: int = 0
    output_ended: bool = False

    @classmethod
    def of(cls, lease: Lease, claimed_at: float, *, takes_over: bool) -> Self:
        previous = (
            Entry.from_bytes(lease.ledger_entry) if lease.ledger_entry else Entry(lease.task.url)
        )
        if previous.foreign_uids and (takes_over or not previous.holder):
            adopted = {uid: ["", ""] for uid in previous.foreign_uids} | previous.documents
            previous = replace(
                previous, documents=adopted, foreign_uids=[], holder="", extraction_hash=""
            )
        return cls(lease, claimed_at + lease.start_in, previous)

    @property
    def task(self) -> Task:
        return self.lease.task


def page_of(request: Request | None) -> PageContext | None:
    page: PageContext | None = request.meta.get(META_KEY) if request else None
    return page
