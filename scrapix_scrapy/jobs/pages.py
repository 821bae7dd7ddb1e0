"""A job's pages in the shape of /scrape, in an order that holds while the job runs."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import orjson

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Schema
from scrapix_scrapy.content.documents import without_unset
from scrapix_scrapy.exports.pages import IndexedPage
from scrapix_scrapy.frontier.messages import INDEXED, UNFINISHED, Outcome
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import BATCH_FIELD
from scrapix_scrapy.stores.index import Document, Index
from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.stores.state.base import Table
from scrapix_scrapy.urls.identity import document_uid, page_url, request_key

Result = dict[str, Any]
Cursor = tuple[int, int]


_KEYS_A_RUN = 1000


def result_log(state: State, job_id: str) -> Table:
    return state.store.table("jobs", f"{job_id}:results")


class ResultReader:
    """The frontier keeps outcomes in no order. Readers add them to a log, in numbered runs."""

    def __init__(self, state: State, job: Job, index: Index, *, is_batch: bool = False) -> None:
        self._job, self._index, self._is_batch = job, index, is_batch
        self._log, self._ledger = result_log(state, job.id), Ledger(state.store, job.record.site)

    def page(self, cursor: Cursor, limit: int) -> tuple[list[Result], Cursor | None]:
        """The cursor that comes back is None once the job has ended and all has been read."""
        has_ended = self._job.state().status not in UNFINISHED
        keys: list[str] = []
        for position, key in self._keys(cursor):
            if len(keys) == limit:
                return self._results(keys), position
            keys.append(key)
            cursor = position[0], position[1] + 1
        return self._results(keys), None if has_ended else cursor

    def _keys(self, cursor: Cursor) -> Iterator[tuple[Cursor, str]]:
        has_caught_up = False
        for number in count(cursor[0]):
            data = self._log.get(str(number))
            if data is None and not has_caught_up:
                self._catch_up()
                has_caught_up, data = True, self._log.get(str(number))
            if data is None:
                return
            first = cursor[1] if number == cursor[0] else 0
            for at, key in enumerate(orjson.loads(data)[first:], first):
                yield (number, at), key

    def _catch_up(self) -> None:
        while True:
            runs = {int(name): data for name, data in self._log.read_all().items()}
            logged = {key for data in runs.values() for key in orjson.loads(data)}
            outcomes = self._job.frontier.outcomes()
            fresh = {
                each.key: (each.depth, each.url)
                for each in outcomes
                if each.key not in logged and self._is_result(each)
            }
            keys = sorted(fresh, key=fresh.__getitem__)
            parts = (keys[at : at + _KEYS_A_RUN] for at in range(0, len(keys), _KEYS_A_RUN))
            # A scan may miss a run that another reader adds meanwhile: its number is then taken.
            first = next(number for number in count() if number not in runs)
            numbered = enumerate(parts, first)
            if all(self._log.swap(str(at), None, orjson.dumps(part)) for at, part in numbered):
                return

    def _is_result(self, outcome: Outcome) -> bool:
        if self._is_batch:
            return outcome.status != "waiting" and not outcome.depth
        return outcome.status in (*INDEXED, "failed")

    def _results(self, keys: list[str]) -> list[Result]:
        outcomes, entries = self._job.frontier.visited(keys), self._ledger.get_many(keys)
        uids = {key: list(entry.documents) for key, entry in entries.items()}
        found = {it["uid"]: it for it in self._index.get([uid for u in uids.values() for uid in u])}
        return [
            self._result(outcomes[key], [found[uid] for uid in uids.get(key, ()) if uid in found])
            for key in keys
            if key in outcomes
        ]

    def _result(self, outcome: Outcome, documents: list[Document]) -> Result:
        status = 200 if outcome.http_status == 304 else outcome.http_status
        result = {"url": outcome.url, "status_code": status, "outcome": outcome.status}
        if outcome.status not in INDEXED or not documents:
            return result | {"success": False, "error": outcome.reason or "no longer in the index"}
        return result | as_result(documents)


def as_result(documents: list[Document]) -> Result:
    """The documents of one page, put together again."""
    if scraped := documents[0].get(BATCH_FIELD):
        return {"success": True, "url": documents[0]["url"], **orjson.loads(scraped)}
    page = IndexedPage.of(documents)
    first, meta = page.first, page.first.get("metadata") or {}
    keywords = [word.strip() for word in meta.get("keywords", "").split(",") if word.strip()]
    ai = {"summary": first.get("ai_summary"), "extract": first.get("ai_extraction")}
    return {
        "success": True,
        "url": page.url,
        "markdown": page.markdown,
        "content": page.text,
        "metadata": {
            "title": page.title or None,
            "description": page.description or None,
            "author": meta.get("author"),
            "keywords": keywords,
        },
    } | without_unset(
        {
            "language": first.get("language"),
            "extract": first.get("custom"),
            "schema": _schema(first),
            "ai": without_unset(ai),
            "crawled_at": first.get("crawled_at"),
        }
    )


def _schema(document: Document) -> dict[str, Any] | None:
    from scrapix_scrapy.content.schema import StructuredData

    return StructuredData.of_document(document).view(Schema()) if document.get("schema") else None


def indexed_page(
    state: State, index: Index, index_uid: str, url: str, anchor: str | None = None
) -> Result | None:
    """A page that was split has no document under its own uid: the ledger knows its parts."""
    uids = [document_uid(page_url(url))]
    sites = {job.record.site: job for job in state.jobs() if job.record.index_uid == index_uid}
    for site, job in sites.items():
        named = {key: job.record.config.get(key) for key in ("start_urls", "url_rewrite")}
        key = request_key(CrawlConfig.model_validate(named).rewriter.crawled(url))
        for entry in Ledger(state.store, site).get_many([key]).values():
            uids = list(entry.documents) or uids
    documents = index.get(uids)
    if not documents:
        return None
    result = as_result(documents)
    return result | _section(documents, anchor) if anchor else result


def _section(documents: list[Document], anchor: str) -> Result:
    from scrapix_scrapy.content.split.outline import plain_text
    from scrapix_scrapy.exports.anchors import section_at

    page = IndexedPage.of(documents)
    if (text := section_at(page, anchor)) is None:
        return {"warning": f"the index knows no section #{anchor[:200]}: this is the whole page"}
    return {"url": f"{page.url}#{anchor}", "markdown": text, "content": plain_text(text)}
