"""From a page's result to its status and its next ledger entry. No I/O."""

from dataclasses import dataclass, field, replace
from typing import assert_never

from scrapix_scrapy.errors import printable
from scrapix_scrapy.jobs.job import CUT, PARTIAL
from scrapix_scrapy.stores.archive import Capture
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.fetch import credentials
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import (
    Deferred,
    Failed,
    Gone,
    Held,
    Indexed,
    NoDocuments,
    Reading,
    Untouched,
)

FinalResult = Failed | Untouched | Gone | NoDocuments | Held | Deferred | Indexed

_HEAVY_CUT = 0.5


@dataclass(frozen=True)
class FinishedPage:
    """A page's outcome, with all that the committer has to store for it."""

    page: PageContext
    status: str
    reason: str
    entry: Entry | None = None
    """What the ledger holds from now on. None leaves it as it is."""
    capture: Capture | None = None
    writes: list[Document] = field(default_factory=list)
    size: int = 0
    is_unreached: bool = False


def finish(page: PageContext, result: FinalResult, job: str, extraction_hash: str) -> FinishedPage:
    previous = page.previous
    match result:
        case Untouched():
            finished = _finished(page, result.status, result.reason, None)
            return replace(finished, is_unreached=result.is_unreached)
        case Failed():
            return _finish_failed_page(page, result)
        case Gone():
            entry = _next_entry(page, Reading(), job)
            entry.same_as = result.target_key
            entry.gone = bool(entry.documents or entry.capture or previous.held)
            if result.target_key:
                _keep_last_good_reading(entry, previous)
            is_needed = page.lease.ledger_entry or result.target_key
            return _finished(page, result.status, result.reason, entry if is_needed else None)
        case Deferred():
            entry = _next_entry(page, result.reading, job)
            finished = _finished(page, "waiting", "to be read with the site's template", entry)
            return replace(finished, capture=result.reading.archived.capture)
        case NoDocuments() | Held() | Indexed():
            return _finish_read_page(page, result, job, extraction_hash)
    assert_never(result)


def unchanged(page: PageContext, job: str) -> Untouched:
    """The result of a 304."""
    previous = page.previous
    is_old = previous.documents and previous.job != job
    return Untouched("unchanged" if is_old else previous.status, previous.reason)


def _finish_failed_page(page: PageContext, result: Failed) -> FinishedPage:
    task, capture = page.task, result.archived.capture
    # An error's body must not take the place of the page in the archive.
    capture = capture if capture and capture.status < 400 else None
    if not (capture or task.recheck):
        return _finished(page, "failed", result.reason, None)
    # A recheck that fails must clear the marks that asked for it.
    entry = replace(page.previous, held=None, gone=False, superseded_by="")
    entry.require_rereading()
    if capture:
        entry.request = credentials.for_state(task.request)
        entry.payload_hash = result.archived.payload_hash
        if page.lease.ledger_entry is None:
            # No known page lies behind it, so its next failure leaves no gap in the crawl.
            entry.packed_links = Entry.pack_links([])
    return replace(_finished(page, "failed", result.reason, entry), capture=capture)


def _finish_read_page(
    page: PageContext, result: NoDocuments | Held | Indexed, job: str, extraction_hash: str
) -> FinishedPage:
    reading, missing = result.reading, "; ".join(result.reading.missing)
    entry = _next_entry(page, reading, job)
    if isinstance(result, Indexed):
        status, reason = _set_documents(entry, page.previous, result), missing and PARTIAL + missing
        if not reason and reading.kept_share < _HEAVY_CUT:
            reason = f"{CUT}{reading.kept_share:.0%} of its prose as main content"
    elif isinstance(result, Held):
        entry.held = result.evidence
        status, reason = "waiting", "left as it was until the end of the job"
    else:
        entry.gone, entry.duplicate_of = bool(entry.documents), result.duplicate_of
        if result.duplicate_of and result.duplicate_of[0] == page.previous.superseded_by:
            entry.superseded_by = page.previous.superseded_by
        status, reason = result.status, result.reason
        reason += f": {missing}" if missing and status == "skipped" else ""
    if entry.is_notice or status == "skipped":
        # The real page may come back with its old date, for which the site would answer 304.
        entry.last_modified = ""
    if isinstance(result, Indexed):
        entry.held_back = None
    elif status != "duplicate":
        _keep_last_good_reading(entry, page.previous)
    # While the index has documents that this reading did not give, a 304 would prove nothing.
    if reading.is_repeatable and not (entry.gone or entry.held):
        entry.extraction_hash = extraction_hash
    finished = replace(_finished(page, status, reason, entry), capture=reading.archived.capture)
    if isinstance(result, Indexed):
        return replace(finished, writes=result.writes, size=result.size)
    return finished


def _next_entry(page: PageContext, reading: Reading, job: str) -> Entry:
    previous, task, fingerprint = page.previous, page.task, reading.fingerprint
    return Entry(
        url=task.url,
        request=credentials.for_state(task.request),
        documents=dict(previous.documents),
        leftovers=previous.leftovers,
        etag=reading.etag,
        last_modified=reading.last_modified,
        title=reading.title if fingerprint else previous.title,
        text_hash=fingerprint.text_hash if fingerprint else previous.text_hash,
        simhash=fingerprint.simhash.value if fingerprint else previous.simhash,
        seen_simhash=reading.seen_simhash,
        is_notice=reading.is_notice,
        template=reading.template,
        held_back=previous.held_back,
        packed_links=b"" if reading.links is None else Entry.pack_links(reading.links),
        capture=task.capture or previous.capture,
        payload_hash=reading.archived.payload_hash or previous.payload_hash,
        job=job,
        same_as=reading.canonical_key,
        foreign_uids=previous.foreign_uids,
        holder=previous.holder,
    )


def _keep_last_good_reading(entry: Entry, previous: Entry) -> None:
    """While the index has the page's documents, its links and validators are theirs."""
    if entry.documents:
        entry.packed_links, entry.is_notice = previous.packed_links, previous.is_notice
        entry.template = previous.template
        entry.etag, entry.last_modified = previous.etag, previous.last_modified


def _set_documents(entry: Entry, previous: Entry, result: Indexed) -> str:
    """Returns the page's status."""
    known = {uid: digest for uid, (digest, _) in previous.documents.items()}
    written = {uid for uid, digest in result.digests.items() if known.get(uid) != digest}
    entry.documents = {
        uid: [digest, entry.job] if uid in written else previous.documents[uid]
        for uid, digest in result.digests.items()
    }
    dropped = previous.documents.keys() - entry.documents.keys()
    entry.leftovers = sorted((dropped | set(previous.leftovers)) - entry.documents.keys())
    if previous.job == entry.job and previous.status in ("new", "changed"):
        # This job has committed the page before, and its acknowledgement was lost.
        return previous.status
    if not previous.documents:
        return "new"
    return "changed" if written or dropped else "unchanged"


def _finished(page: PageContext, status: str, reason: str, entry: Entry | None) -> FinishedPage:
    reason = printable(reason)[:500]
    if entry:
        entry.status, entry.reason = status, reason
    return FinishedPage(page, status, reason, entry)
