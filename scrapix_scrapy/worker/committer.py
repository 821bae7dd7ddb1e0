"""The commit order: the archive, then the index, then the ledger, and only then the ack."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scrapy.signalmanager import SignalManager

from scrapix_scrapy import signals
from scrapix_scrapy.frontier.messages import Ack, Outcome
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.entries import FinishedPage


class Committer:
    """Stores finished pages in batches. Each write is safe to repeat after a crash."""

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
        if finished.entry is None:
            self._acknowledge(finished)
        else:
            self._client.mark_processed(finished.page)
            size = finished.size + (len(finished.capture.body) if finished.capture else 0)
            self.batcher.add(finished, size, count=max(len(finished.writes), 1))

    async def _commit(self, batch: list[FinishedPage]) -> None:
        began = time.monotonic()
        for write in (self._write_archive, self._write_index, self._write_ledger):
            await self._client.confirm_leases()
            if batch := [each for each in batch if not each.page.lease_lost]:
                batch = await self._context.on_stores(partial(write, batch))
        documents = sum(each.page.counters["documents"] for each in batch)
        self._signals.send_catch_log(
            signals.batch_committed, documents=documents, seconds=time.monotonic() - began
        )
        for finished in batch:
            self._acknowledge(finished)
        self._client.wake()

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
        entries = {each.page.task.key: each.entry for each in batch if each.entry}
        self._context.ledger.put_many(entries)
        return batch

    def _acknowledge(self, finished: FinishedPage) -> None:
        page, task, has_failed = finished.page, finished.page.task, finished.status == "failed"
        outcome = Outcome(
            key=task.key,
            url=task.url,
            status=finished.status,
            reason=finished.reason,
            http_status=page.download.http_status,
            referrer=task.referrer,
            depth=task.depth,
            probed=task.probe or finished.is_unreached,
            retry=replace(task, tries=0, recheck=False).to_json() if has_failed else "",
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
