"""Putting an owner's documents back as they were before a job, from the archive's undo log."""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import orjson

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.services import MEILISEARCH, IndexBackend
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.exports.pages import IndexedPage
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.exclusive import exclusive
from scrapix_scrapy.jobs.job import ROLLBACK, Job
from scrapix_scrapy.jobs.joining import abandon
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import open_archive
from scrapix_scrapy.stores.index import Document, Index, open_index_by_uid
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.stores.ledger import Entry, Ledger
from scrapix_scrapy.urls.identity import request_key, resolve
from scrapix_scrapy.worker.page.items import document_digest

_BATCH = 500
_SCHEMA = """
CREATE TABLE saved (job, uid, PRIMARY KEY (job, uid));
CREATE TABLE earlier (uid PRIMARY KEY, turn, json, url, written_by, page);
CREATE TABLE pages (key PRIMARY KEY, url);
CREATE INDEX earlier_by_page ON earlier (page);
"""
_KEEP_IF_EARLIER = """
REPLACE INTO earlier SELECT :uid, :turn, :json, :url, :written_by, NULL
WHERE NOT EXISTS (SELECT 1 FROM earlier WHERE uid = :uid AND turn <= :turn)
"""


@dataclass(frozen=True)
class RolledBack:
    job_id: str
    """The rollback's own job, which can be rolled back in turn."""
    undone: list[str]
    restored: int
    removed: int


def roll_back(state: State, job: Job, backend: IndexBackend) -> RolledBack:
    """Undo the job and all later ones of its owner. It changes nothing unless it can undo all.

    Safe to repeat after a crash.
    """
    record = job.record
    config = record.stored_config()
    if backend.name == MEILISEARCH:
        backend = backend.model_copy(update={"options": backend.options | {"keep_settings": True}})
    index = open_index_by_uid(record.index_uid, backend, state.directory, config.features)
    with closing(index), scratch_database(_SCHEMA) as db:
        if not index.exists():
            raise ScrapixError(f"job {job.id} has no index to roll back ({index.location})")
        with exclusive(state, record.site):
            return _Rollback(state, job, config, index, db).run()


class _Rollback:
    def __init__(
        self, state: State, job: Job, config: CrawlConfig, index: Index, db: sqlite3.Connection
    ) -> None:
        self._state, self._job, self._config, self._index, self._db = state, job, config, index, db
        self._archive = open_archive(config, state.directory)
        self._ledger = Ledger(state.store, job.record.site)
        self._id = str(uuid.uuid4())
        history = state.history(job.record.site)
        self._before, undone = history[: history.index(job.id)], history[history.index(job.id) :]
        self._turns = {job_id: turn for turn, job_id in enumerate(undone)}

    def run(self) -> RolledBack:
        self._read_undo_log()
        self._require_whole_log()
        self._archive.check()
        for job in filter(None, map(self._state.find_job, self._turns)):
            abandon(job)
        own = self._start_job()
        restored, removed = self._restore_documents()
        self._rewind_archive()
        self._rebuild_ledger()
        done = {"job_id": self._job.id, "restored": restored, "removed": removed}
        ended = {"error": "", "completed_at": str(time.time())}
        ended["rolled_back"] = orjson.dumps(done).decode()
        own.frontier.set_status("completed", ["failed"], ended)
        self._state.prune_old_jobs(own.record.site)
        return RolledBack(own.id, list(self._turns), restored, removed)

    def _read_undo_log(self) -> None:
        for job, uid, document in self._archive.undo_log.versions():
            if job in self._turns:
                self._db.execute("INSERT OR IGNORE INTO saved VALUES (?, ?)", (job, uid))
                is_ours = document and document.get("_owner") == self._config.owner
                row = {
                    "uid": uid,
                    "turn": self._turns[job],
                    "json": document and orjson.dumps(document),
                    "url": str(document.get("url")) if document and is_ours else None,
                    "written_by": document and str(document.get("_crawl_job_id")),
                }
                self._db.execute(_KEEP_IF_EARLIER, row)

    def _require_whole_log(self) -> None:
        for job, uid in self._known_changes():
            query = "SELECT 1 FROM saved WHERE job = ? AND uid = ?"
            if job in self._turns and not self._db.execute(query, (job, uid)).fetchone():
                raise ScrapixError(
                    f"cannot roll back job {self._job.id}, so nothing was changed: {self._gap(job)}"
                )

    def _known_changes(self) -> Iterator[tuple[str, str]]:
        """Each job and uid for which there is evidence of a write or a deletion."""
        yield from self._db.execute("SELECT written_by, uid FROM earlier")
        for deleted in self._ledger.deletions():
            yield deleted["job"], deleted["uid"]
        for document in self._index.scan(self._config.owner, ["uid", "_crawl_job_id"]):
            yield str(document.get("_crawl_job_id")), document["uid"]

    def _gap(self, job_id: str) -> str:
        if (job := self._state.find_job(job_id)) is None:
            return "its owner has been dropped since"
        if not job.record.config.get("archive", {}).get("enabled", True):
            return f"job {job_id} ran with archive.enabled off"
        return (
            f"{self._archive.location} lacks the documents that job {job_id} replaced. The archive "
            "has been pruned or moved since, or a release without rollback ran that job"
        )

    def _start_job(self) -> Job:
        """It shows as failed until it is done, so that no worker joins it and a crash is seen."""
        now = time.time()
        record = replace(self._job.record, id=self._id, digest=ROLLBACK, created_at=now, only=[])
        own = self._state.add_job(record)
        own.frontier.open(None)
        error = f"the rollback of job {self._job.id} has not finished: if it stopped, run it again"
        own.frontier.set_status("failed", UNFINISHED, {"error": error, "joined": str(now)})
        return own

    def _restore_documents(self) -> tuple[int, int]:
        owner, restored, removed = self._config.owner, 0, 0
        for rows in self._batches("SELECT uid, json FROM earlier"):
            earlier = {uid: json and orjson.loads(json) for uid, json in rows}
            now = {document["uid"]: document for document in self._index.get(list(earlier))}
            changed = {
                uid: then
                for uid, then in earlier.items()
                # A document that another owner has taken over since is left to it.
                if now.get(uid, {}).get("_owner", owner) == owner
                and _without_job(then) != _without_job(now.get(uid))
            }
            self._archive.undo_log.save(self._id, self._index, list(changed))
            given_up = {
                uid: str(now[uid].get("url"))
                for uid, then in changed.items()
                if uid in now and (then or {}).get("_owner") != owner
            }
            self._ledger.log_deletions(given_up, self._id)
            # Stamped anew, since the change feed and later rollbacks go by the job of a document.
            writes = [
                then | {"_crawl_job_id": self._id} if then.get("_owner") == owner else then
                for then in filter(None, changed.values())
            ]
            for uid, reason in self._index.write(writes).items():
                raise ScrapixError(f"the index refused the earlier version of {uid}: {reason}")
            self._index.delete([uid for uid, then in changed.items() if not then])
            restored, removed = restored + len(writes), removed + len(changed) - len(writes)
        return restored, removed

    def _rewind_archive(self) -> None:
        """Or else a re-extraction would bring the undone pages back."""
        began = self._job.record.created_at
        # A job of the API may have been created while the one before it still ran.
        if self._before and (previous := self._state.find_job(self._before[-1])):
            ended = float(previous.state().metadata.get("completed_at") or 0)
            began = max(began, min(ended, float(self._job.state().metadata.get("joined") or 0)))
        for pages in self._archive.rewind(datetime.fromtimestamp(began, UTC)):
            entries = self._ledger.get_many(list(pages))
            for key, (capture, position) in pages.items():
                if capture and key not in entries:
                    entries[key] = Entry(capture.url, capture.task.get("request"))
                if entry := entries.get(key):
                    entry.capture, entry.payload_hash = list(position) if capture else None, ""
                    entry.require_rereading()
            self._ledger.put_many(entries)

    def _rebuild_ledger(self) -> None:
        """Describe each affected page by its documents, so the next crawl compares with those."""
        self._find_pages()
        for rows in self._batches("SELECT key, url FROM pages"):
            urls, entries = dict(rows), self._ledger.get_many([key for key, _ in rows])
            rebuilt = {key: self._entry(key, entries.get(key, Entry(urls[key]))) for key in urls}
            self._state.store.buckets(self._job.record.site).remove(list(urls))
            self._ledger.put_many({key: it for key, it in rebuilt.items() if it.documents})
            self._ledger.delete_many([key for key, it in rebuilt.items() if not it.documents])

    def _find_pages(self) -> None:
        db, config = self._db, self._config
        claim, add = "UPDATE earlier SET page = ? WHERE uid = ?", "REPLACE INTO pages VALUES (?, ?)"
        for entries in self._ledger.scan():
            for key, entry in entries.items():
                uids = [*entry.documents, *entry.leftovers]
                if uids and db.executemany(claim, [(key, uid) for uid in uids]).rowcount:
                    db.execute(add, (key, entry.url))
        # A document that no entry lists any more belongs to the page at its URL.
        for uid, url in db.execute("SELECT uid, url FROM earlier WHERE url NOTNULL ORDER BY rowid"):
            url = config.rewriter.crawled(resolve(url, url, routes=config.keeps_routes) or url)
            if db.execute(f"{claim} AND page ISNULL", (request_key(url), uid)).rowcount:
                db.execute(add, (request_key(url), url))

    def _entry(self, key: str, old: Entry) -> Entry:
        claimed = [
            uid for (uid,) in self._db.execute("SELECT uid FROM earlier WHERE page = ?", (key,))
        ]
        found = self._index.get(list({*claimed, *old.documents, *old.leftovers}))
        documents = [each for each in found if each.get("_owner") == self._config.owner]
        entry = Entry(old.url, old.request, capture=old.capture, job=self._id)
        if documents:
            page = IndexedPage.of(documents)
            text = Fingerprint.of(page.text, page.title, "", self._config.features.dedup)
            entry.title, entry.text_hash = page.title[:200], text.text_hash
            entry.simhash = text.simhash.value
            entry.documents = {
                each["uid"]: [document_digest(each), each.get("_crawl_job_id", "")]
                for each in documents
            }
        return entry

    def _batches(self, query: str) -> Iterator[list[Any]]:
        rows = self._db.execute(query)
        while batch := list(islice(rows, _BATCH)):
            yield batch


def _without_job(document: Document | None) -> Document | None:
    return document and document | {"_crawl_job_id": None}
