"""Making visits durable: the archive, then the index, then the ledger, and only then the ack."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.frontier.messages import Ack, Outcome
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext


def batch_size(config: CrawlConfig) -> int:
    return config.meilisearch.batch_size if config.meilisearch else 1000


class Committer:
    def __init__(
        self, context: JobContext, client: FrontierClient, on_error: Callable[[Exception], None]
    ) -> None:
        self._context, self._client = context, client
        self.batcher = Batcher(
            self._commit,
            on_error,
            max_count=batch_size(context.config),
            max_age=context.settings.getfloat("SCRAPIX_FLUSH_SECONDS"),
        )

    def add(self, page: PageContext) -> None:
        if page.settled or page.lease_lost:
            return
        page.settled = True
        self._client.free_slot(page)
        if page.entry is None:
            self._acknowledge(page)
        else:
            size = page.size + (len(page.capture.body) if page.capture else 0)
            self.batcher.add(page, size, count=max(len(page.writes), 1))
            self._client.mark_processed(page)

    async def _commit(self, pages: list[PageContext]) -> None:
        began = time.monotonic()
        for stage in (self._archive, self._index, self._remember):
            await self._client.confirm_leases()
            pages = [page for page in pages if not page.lease_lost]
            if pages:
                await self._context.on_stores(partial(stage, pages))
        for observer in self._context.observers:
            documents = sum(page.counters["documents"] for page in pages)
            observer.flushed(documents, time.monotonic() - began)
        for page in pages:
            self._acknowledge(page)
        self._client.wake()

    def _archive(self, pages: list[PageContext]) -> None:
        captured = [(page.entry, page.capture) for page in pages if page.entry and page.capture]
        positions = self._context.write_archive([capture for _, capture in captured])
        for (entry, _), position in zip(captured, positions, strict=True):
            entry.capture = list(position)
        for page in pages:
            page.capture = None

    def _index(self, pages: list[PageContext]) -> None:
        refused = self._context.write_documents([doc for page in pages for doc in page.writes])
        for page in pages:
            uids = [document["uid"] for document in page.writes]
            page.counters["documents"] = sum(uid not in refused for uid in uids)
            for uid in filter(refused.__contains__, uids):
                _mark_refused(page, uid, refused[uid])

    def _remember(self, pages: list[PageContext]) -> None:
        self._context.ledger.put_many({page.task.key: page.entry for page in pages if page.entry})

    def _acknowledge(self, page: PageContext) -> None:
        task, job = page.task, self._context.job.id
        retry = replace(task, tries=0, recheck=False).to_json() if page.status == "failed" else ""
        outcome = Outcome(
            key=task.key,
            url=task.url,
            status=page.status,
            reason=page.reason,
            http_status=page.http_status,
            referrer=task.referrer,
            depth=task.depth,
            probed=task.probe or page.unreached,
            retry=retry,
        )
        if page.status == "failed":
            fields = {"url": task.url, "error": outcome.reason, "retry_count": task.tries}
            page.events.append(event("page_failed", job, **fields))
        elif page.status in ("skipped", "duplicate"):
            page.events.append(event("page_skipped", job, url=task.url, reason=outcome.reason))
        elif page.writes:
            first = page.writes[0]
            parent = first.get("parent_document_id")
            document_id = f"{parent}-blocks" if parent else first["uid"]
            page.events.append(
                event("document_indexed", job, url=task.url, document_id=document_id)
            )
        for observer in self._context.observers:
            observer.concluded(page)
        page.writes = []
        self._client.acknowledge(page, Ack(page.lease.token, outcome, page.counters, page.events))


def _mark_refused(page: PageContext, uid: str, reason: str) -> None:
    """The index still has the old version, if there was one."""
    assert page.entry
    page.status = page.entry.status = "failed"
    page.reason = f"refused by the index: {reason}"
    page.entry.extraction_hash = ""
    if old := page.previous.documents.get(uid):
        page.entry.documents[uid] = old
    else:
        page.entry.documents.pop(uid, None)
