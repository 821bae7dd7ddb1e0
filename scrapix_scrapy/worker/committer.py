"""The commit order: the archive, then the index, then the ledger, and only then the ack."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scrapy.signalmanager import SignalManager

from scrapix_scrapy import signals
from scrapix_scrapy.frontier.messages import GONE, Ack, Outcome, Task
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.claiming import Claiming
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import credentials
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.entries import FinishedPage

_CLAIM_SECONDS = 1.0
"""How long a page waits when another owner is writing its URL."""


class Committer:
    """Stores finished pages in batches. Each write is safe to repeat after a crash.

    A refresh and a crawl may have one page at once. The one that finds the page's ledger entry
    changed since its lease stores nothing, and fetches the page again. So does a page
    whose URL another owner has claimed.
    """

    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        signal_manager: SignalManager,
        on_error: Callable[[Exception], None],
    ) -> None:
        self._context, self._client, self._signals = context, client, signal_manager
        self.batcher = Batcher(
            self._commit,
            on_error,
            max_count=context.index.batch_size,
            max_age=context.settings.getfloat("SCRAPIX_FLUSH_SECONDS"),
        )

    def add(self, finished: FinishedPage) -> None:
        if self._context.only:
            finished = _as_refreshed(finished, self._context.job.id)
        if finished.entry is None:
            self._acknowledge(finished)
        else:
            self._client.mark_processed(finished.page)
            size = finished.size + (len(finished.capture.body) if finished.capture else 0)
            self.batcher.add(finished, size, count=max(len(finished.writes), 1))

    async def _commit(self, batch: list[FinishedPage]) -> None:
        began = time.monotonic()
        pages = [each.page for each in batch]
        claiming = Claiming(self._context, batch)
        batch = await self._take_steps(batch, self._without_conflicts)
        unclaimed = {each.page for each in batch}
        batch = await self._take_steps(batch, claiming.claim)
        unclaimed.difference_update(each.page for each in batch)
        batch = await self._take_steps(
            batch, self._write_archive, self._write_index, self._write_ledger
        )
        await self._context.on_stores(claiming.release)
        documents = sum(each.page.counters["documents"] for each in batch)
        self._signals.send_catch_log(
            signals.batch_committed, documents=documents, seconds=time.monotonic() - began
        )
        for finished in batch:
            self._acknowledge(finished)
        for page in set(pages).difference(each.page for each in batch):
            if not page.lease_lost:
                self._client.requeue(page, page.task, _CLAIM_SECONDS * (page in unclaimed))
        self._client.wake()

    async def _take_steps(
        self, batch: list[FinishedPage], *steps: Callable[[list[FinishedPage]], list[FinishedPage]]
    ) -> list[FinishedPage]:
        for step in steps:
            await self._client.confirm_leases()
            if batch := [each for each in batch if not each.page.lease_lost]:
                batch = await self._context.on_stores(partial(step, batch))
        return batch

    def _without_conflicts(self, batch: list[FinishedPage]) -> list[FinishedPage]:
        leased = {each.page.task.key: each.page.lease.ledger_entry for each in batch}
        changed = self._context.ledger.changed_since(leased)
        return [each for each in batch if each.page.task.key not in changed]

    def _write_archive(self, batch: list[FinishedPage]) -> list[FinishedPage]:
        captured = [(each.entry, each.capture) for each in batch if each.entry and each.capture]
        positions = self._context.write_archive([capture for _, capture in captured])
        for (entry, _), position in zip(captured, positions, strict=True):
            entry.capture = list(position)
        return batch

    def _write_index(self, batch: list[FinishedPage]) -> list[FinishedPage]:
        refused = self._context.write_documents([doc for each in batch for doc in each.writes])
        for each in batch:
            each.page.counters["documents"] = sum(doc["uid"] not in refused for doc in each.writes)
        return [_without_refused(each, refused) for each in batch] if refused else batch

    def _write_ledger(self, batch: list[FinishedPage]) -> list[FinishedPage]:
        ledger, by_key = self._context.ledger, {each.page.task.key: each for each in batch}
        for key in ledger.swap_many(
            {key: (it.page.lease.ledger_entry, it.entry) for key, it in by_key.items() if it.entry}
        ):
            # Both jobs have written to the index, and either write may have been the last.
            late = by_key.pop(key)
            ledger.invalidate(key, late.page.task.url, [doc["uid"] for doc in late.writes])
        return list(by_key.values())

    def _acknowledge(self, finished: FinishedPage) -> None:
        page, task, has_failed = finished.page, finished.page.task, finished.status == "failed"
        fetched_at, began = (
            page.download.fetched_at.timestamp(),
            self._context.job.record.created_at,
        )
        # In a crawl, only a page that the job has checked is read again for a new template.
        is_old_capture = bool(task.capture and fetched_at < began and not task.new_template)
        outcome = Outcome(
            key=task.key,
            url=task.url,
            status=finished.status,
            reason=finished.reason,
            http_status=page.download.http_status,
            referrer=task.referrer,
            depth=task.depth,
            unchecked=task.if_due or is_old_capture,
            probed=task.probe or finished.is_unreached,
            retry=_for_retry(task).to_json() if has_failed else "",
        )
        self._signals.send_catch_log(
            signals.page_finished,
            url=task.url,
            status=finished.status,
            reason=finished.reason,
            http_status=outcome.http_status,
            documents=finished.writes,
            finished=finished,
        )
        events = [*page.events, *_events(finished, self._context.job.id)]
        self._client.acknowledge(page, Ack(page.lease.token, outcome, page.counters, events))


def _as_refreshed(finished: FinishedPage, job: str) -> FinishedPage:
    """An unknown page that is gone gets an entry too: a crawl may be about to write it."""
    entry, page = finished.entry, finished.page
    if entry is None and page.task.kind == "page" and page.download.http_status in GONE:
        entry = None if page.task.asks else Entry.tombstone(page.task.url, job)
    return replace(finished, entry=entry and replace(entry, refreshed_at=time.time()))


def _for_retry(task: Task) -> Task:
    request = credentials.for_state(task.request)
    return replace(task, tries=0, recheck=False, new_template=False, request=request)


def _events(finished: FinishedPage, job: str) -> list[str]:
    task, reason = finished.page.task, finished.reason
    if finished.status == "failed":
        return [event("page_failed", job, url=task.url, error=reason, retry_count=task.tries)]
    if finished.status in ("skipped", "duplicate"):
        return [event("page_skipped", job, url=task.url, reason=reason)]
    if not finished.writes:
        return []
    first = finished.writes[0]
    parent = first.get("parent_document_id")
    document_id = f"{parent}-blocks" if parent else first["uid"]
    return [event("document_indexed", job, url=task.url, document_id=document_id)]


def _without_refused(finished: FinishedPage, refused: dict[str, str]) -> FinishedPage:
    """For a refused document, the index still has the old version, if there was one."""
    entry, previous = finished.entry, finished.page.previous
    uids = [document["uid"] for document in finished.writes if document["uid"] in refused]
    if not (entry and uids):
        return finished
    entry.status = "failed"
    entry.require_rereading()
    for uid in uids:
        if old := previous.documents.get(uid):
            entry.documents[uid] = old
        else:
            entry.documents.pop(uid, None)
    return replace(finished, status="failed", reason=f"refused by the index: {refused[uids[-1]]}")
