"""Making visits durable: the archive, then the index, then the ledger, and only then the ack."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.control.events import event
from scrapix_scrapy.frontier.messages import Ack, Outcome
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.visit import Visit


def batch_size(config: CrawlConfig) -> int:
    return config.meilisearch.batch_size if config.meilisearch else 1000


class Committer:
    def __init__(self, crawl: Crawl, pump: Pump, on_error: Callable[[Exception], None]) -> None:
        self._crawl, self._pump = crawl, pump
        self.batcher = Batcher(
            self._commit,
            on_error,
            max_count=batch_size(crawl.config),
            max_age=crawl.settings.getfloat("SCRAPIX_FLUSH_SECONDS"),
        )

    def add(self, visit: Visit) -> None:
        if visit.settled or visit.void:
            return
        visit.settled = True
        self._pump.free_slot(visit)
        if visit.entry is None:
            self._acknowledge(visit)
        else:
            size = visit.size + (len(visit.capture.body) if visit.capture else 0)
            self.batcher.add(visit, size, count=max(len(visit.writes), 1))
            self._pump.absolve(visit)

    async def _commit(self, visits: list[Visit]) -> None:
        began = time.monotonic()
        for stage in (self._archive, self._index, self._remember):
            await self._pump.confirm_leases()
            visits = [visit for visit in visits if not visit.void]
            if visits:
                await self._crawl.on_stores(partial(stage, visits))
        for observer in self._crawl.observers:
            documents = sum(visit.tally["documents"] for visit in visits)
            observer.flushed(documents, time.monotonic() - began)
        for visit in visits:
            self._acknowledge(visit)
        self._pump.wake()

    def _archive(self, visits: list[Visit]) -> None:
        captured = [
            (visit.entry, visit.capture) for visit in visits if visit.entry and visit.capture
        ]
        positions = self._crawl.write_archive([capture for _, capture in captured])
        for (entry, _), position in zip(captured, positions, strict=True):
            entry.capture = list(position)
        for visit in visits:
            visit.capture = None

    def _index(self, visits: list[Visit]) -> None:
        refused = self._crawl.write_documents([doc for visit in visits for doc in visit.writes])
        for visit in visits:
            uids = [document["uid"] for document in visit.writes]
            visit.tally["documents"] = sum(uid not in refused for uid in uids)
            for uid in filter(refused.__contains__, uids):
                _mark_refused(visit, uid, refused[uid])

    def _remember(self, visits: list[Visit]) -> None:
        self._crawl.ledger.put_many(
            {visit.task.key: visit.entry for visit in visits if visit.entry}
        )

    def _acknowledge(self, visit: Visit) -> None:
        task, job = visit.task, self._crawl.job.id
        retry = (
            replace(task, tries=0, second_look=False).to_json() if visit.status == "failed" else ""
        )
        outcome = Outcome(
            key=task.key,
            url=task.url,
            status=visit.status,
            reason=visit.reason,
            http_status=visit.http_status,
            referrer=task.referrer,
            depth=task.depth,
            probed=task.probe or visit.unreached,
            retry=retry,
        )
        if visit.status == "failed":
            fields = {"url": task.url, "error": outcome.reason, "retry_count": task.tries}
            visit.events.append(event("page_failed", job, **fields))
        elif visit.status in ("skipped", "duplicate"):
            visit.events.append(event("page_skipped", job, url=task.url, reason=outcome.reason))
        elif visit.writes:
            first = visit.writes[0]
            parent = first.get("parent_document_id")
            document_id = f"{parent}-blocks" if parent else first["uid"]
            visit.events.append(
                event("document_indexed", job, url=task.url, document_id=document_id)
            )
        for observer in self._crawl.observers:
            observer.concluded(visit)
        visit.writes = []
        self._pump.acknowledge(visit, Ack(visit.lease.token, outcome, visit.tally, visit.events))


def _mark_refused(visit: Visit, uid: str, reason: str) -> None:
    """The index still has the old version, if there was one."""
    assert visit.entry
    visit.status = visit.entry.status = "failed"
    visit.reason = f"refused by the index: {reason}"
    visit.entry.recipe = ""
    if old := visit.previous.documents.get(uid):
        visit.entry.documents[uid] = old
    else:
        visit.entry.documents.pop(uid, None)
