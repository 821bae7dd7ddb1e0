"""What a job changed in each page's markdown, from the earlier versions in the undo log."""

import sqlite3
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import NamedTuple

import orjson

from scrapix_scrapy.config.services import IndexBackend
from scrapix_scrapy.content.line_diff import line_diff
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.exports.pages import IndexedPage, page_address
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import open_archive
from scrapix_scrapy.stores.archive.undo import UndoLog
from scrapix_scrapy.stores.index import Document, Index, open_index_by_uid
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.urls.identity import request_key, resolve

_SCHEMA = """
CREATE TABLE versions (turn INTEGER PRIMARY KEY, uid, is_own, page, url, json);
CREATE INDEX versions_by_uid ON versions (uid);
CREATE INDEX versions_by_page ON versions (page);
"""
_PAGES = """
SELECT min(url), page FROM versions WHERE page NOTNULL
AND uid IN (SELECT uid FROM versions WHERE is_own) GROUP BY page ORDER BY 1
"""


class PageDiff(NamedTuple):
    url: str
    diff: str
    """Unified. Empty if only other fields of the page's documents changed."""


def page_diffs(
    state: State,
    job: Job,
    backend: IndexBackend,
    urls: Sequence[str] = (),
    after: str = "",
    *,
    with_added_and_removed: bool = False,
) -> Generator[PageDiff, None, None]:
    """Of the pages that were indexed before the job and after it, in the order of their URLs.

    If added and removed pages are wanted too, they are compared with an empty text.
    """
    config = job.record.stored_config()
    archive = open_archive(config, state.directory)
    index = open_index_by_uid(job.record.index_uid, backend, state.directory, config.features)
    with closing(index), scratch_database(_SCHEMA) as db:
        history = _History(db, index, Ledger(state.store, job.record.site), job)
        if not history.read(archive.undo_log) and job.state().counters.get("changed"):
            raise ScrapixError(
                f"{archive.location} lacks the documents that job {job.id} replaced: the archive "
                "was off, or has been pruned or moved since"
            )
        wanted = {history.key_of(resolve(config.start_urls[0], url) or url) for url in urls}
        for url, key in db.execute(_PAGES):
            if url > after and (key in wanted or not wanted):
                before, since = history.markdown_around_job(key)
                if (before, since).count(None) <= with_added_and_removed:
                    yield PageDiff(url, line_diff(url, before or "", since or ""))


class _History:
    """The undo log from a job on. A document's version at a turn is the next one that was saved,
    or else the one that the index has now.
    """

    def __init__(self, db: sqlite3.Connection, index: Index, ledger: Ledger, job: Job) -> None:
        self._db, self._index, self._ledger, self._job = db, index, ledger, job
        self._rewriter = job.record.stored_config().rewriter

    def key_of(self, url: str) -> str:
        return request_key(self._rewriter.crawled(url))

    def read(self, log: UndoLog) -> bool:
        """False if the log has nothing of the job."""
        has_begun = False
        for job_id, uid, document in log.versions():
            if has_begun := has_begun or job_id == self._job.id:
                self._add(uid, document, is_own=job_id == self._job.id)
        rows = self._db.execute("SELECT DISTINCT uid FROM versions").fetchall()
        for at in range(0, len(rows), 500):
            for document in self._index.get([uid for (uid,) in rows[at : at + 500]]):
                self._add(document["uid"], document, is_own=False)
        return has_begun

    def _add(self, uid: str, document: Document | None, *, is_own: bool) -> None:
        url = page_address(document) if document else ""
        page = self.key_of(url) if "://" in url else None
        row = uid, is_own, page, url, document and orjson.dumps(document)
        self._db.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def markdown_around_job(self, key: str) -> tuple[str | None, str | None]:
        """None where the page had no documents."""
        rows = self._db.execute(
            "SELECT uid, is_own, json FROM versions "
            "WHERE uid IN (SELECT uid FROM versions WHERE page = ?) ORDER BY turn",
            (key,),
        ).fetchall()
        own = [turn for turn, (_, is_own, _) in enumerate(rows) if is_own]
        entry, saved = self._ledger.get_many([key]).get(key), {uid for uid, _, _ in rows}
        untouched = self._index.get(list(entry.documents.keys() - saved)) if entry else []

        def markdown_at(turn: int) -> str | None:
            versions = {uid: json for uid, _, json in reversed(rows[turn:])}
            documents = untouched + [orjson.loads(json) for json in versions.values() if json]
            return IndexedPage.of(documents).markdown if documents else None

        return markdown_at(own[0]), markdown_at(own[-1] + 1)
