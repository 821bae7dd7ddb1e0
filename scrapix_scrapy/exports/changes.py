"""The change feed: deletions, then upserts."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import groupby

import orjson

from scrapix_scrapy.content.documents import CHUNKS
from scrapix_scrapy.exports.pages import IndexedPage, is_part, page_id, pages
from scrapix_scrapy.exports.rag import By, Row
from scrapix_scrapy.search.filters import Predicate
from scrapix_scrapy.stores.archive.undo import EarlierVersion
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.urls.identity import document_uid, without_anchor

_SCHEMA = """
CREATE TABLE gone (id UNIQUE, url);
CREATE TABLE deleted (page, uid, url, had_chunks);
CREATE INDEX deleted_by_page ON deleted (page);
CREATE TABLE versions (uid, job, json);
CREATE INDEX versions_by_uid ON versions (uid);
CREATE TABLE upserts (json);
"""
_DELETE = "INSERT OR IGNORE INTO gone VALUES (?, ?)"


@dataclass(frozen=True)
class History:
    """What the store that follows the feed has already, so that it is not sent again."""

    loaded_jobs: Set[str] = frozenset()
    replaced: Iterable[EarlierVersion] = ()
    """The documents that later jobs replaced, oldest first. It may have gaps."""


@dataclass(frozen=True)
class Feed:
    rows: Callable[[list[Document]], Iterable[Row]]
    """The rows of some documents of one page."""
    by: By
    cuts_chunks: bool
    """Whether a row may be a chunk that is no document of the index."""
    is_wanted: Predicate
    history: History

    def lines(self, deletions: Iterable[Document], upserts: Iterable[Document]) -> Iterator[Row]:
        with scratch_database(_SCHEMA) as db:
            for document in deletions:
                self._note_deletion(db, document)
            db.executemany(
                "INSERT INTO versions VALUES (?, ?, ?)",
                ((it.uid, it.job, orjson.dumps(it.document)) for it in self.history.replaced),
            )
            for page in pages(upserts):
                stale, fresh = self._changes(page, self._earlier_states(db, page))
                db.execute("DELETE FROM deleted WHERE page = ?", (page.id,))
                db.executemany(_DELETE, ((each, page.url) for each in stale))
                db.executemany("INSERT INTO upserts VALUES (?)", zip(map(orjson.dumps, fresh)))
            if self.cuts_chunks:
                db.execute(
                    "INSERT OR IGNORE INTO gone SELECT page, url FROM deleted WHERE had_chunks"
                )

            for uid, url in db.execute("SELECT id, url FROM gone ORDER BY rowid"):
                yield {"op": "delete", "id": uid, "url": url}
            for (json,) in db.execute("SELECT json FROM upserts"):
                yield {"op": "upsert", **orjson.loads(json)}

    def _note_deletion(self, db: sqlite3.Connection, document: Document) -> None:
        uid, url = document["uid"], document.get("url")
        db.execute(_DELETE, (uid, url))
        if url:
            page = document.get("parent_document_id") or document_uid(without_anchor(url))
            db.execute(
                "INSERT INTO deleted VALUES (?, ?, ?, ?)", (page, uid, url, CHUNKS in document)
            )
            if self.by == "page":
                # It may have been a part, whose row has the id of its page.
                db.execute(_DELETE, (page, url))

    def _changes(
        self, page: IndexedPage, states: list[list[Document]]
    ) -> tuple[Iterable[str], list[Row]]:
        """The ids to delete and the rows to send."""
        now = self._rows_by_id(page.documents)
        if states and self.by != "page":
            earlier = list(map(self._rows_by_id, states))
            stale = dict.fromkeys(key for rows in earlier for key in rows if key not in now)
            return stale, [
                row
                for key, row in now.items()
                if not all(_same(row, it.get(key)) for it in earlier)
            ]
        is_cut = CHUNKS in page.first or (self.by == "chunk" and not is_part(page.first))
        if self.cuts_chunks and is_cut:
            # The page's earlier chunks are unknown, so all are deleted first.
            return [page.id], list(now.values())
        if self.by == "page":
            return [] if now else [page.id], list(now.values())
        written = [each for each in page.documents if not self._is_loaded(each)]
        unwanted = [each["uid"] for each in written if not self.is_wanted(each)]
        return unwanted, list(self._rows_by_id(written).values())

    def _earlier_states(self, db: sqlite3.Connection, page: IndexedPage) -> list[list[Document]]:
        """The page before each job that changed it. Empty unless that reaches the loaded jobs."""
        state: dict[str, Document | None] = {each["uid"]: each for each in page.documents}
        deleted = {
            uid for (uid,) in db.execute("SELECT uid FROM deleted WHERE page = ?", (page.id,))
        }
        query = "SELECT rowid, job, uid, json FROM versions WHERE uid = ?"
        versions = [row for uid in state.keys() | deleted for row in db.execute(query, (uid,))]
        states = []
        for _, rows in groupby(sorted(versions, reverse=True), key=lambda row: row[1]):
            state |= {uid: orjson.loads(json) for _, _, uid, json in rows}
            states.append([each for each in state.values() if each and page_id(each) == page.id])
        is_whole = states and states[-1] and deleted <= state.keys()
        return states if is_whole and all(map(self._is_loaded, states[-1])) else []

    def _is_loaded(self, document: Document) -> bool:
        return document.get("_crawl_job_id") in self.history.loaded_jobs

    def _rows_by_id(self, documents: list[Document]) -> dict[str, Row]:
        return {row["id"]: row for row in self.rows(list(filter(self.is_wanted, documents)))}


def _same(row: Row, other: Row | None) -> bool:
    return other is not None and row | {"timestamp": None} == other | {"timestamp": None}


def document_rows(documents: Iterable[Document]) -> Iterator[Row]:
    """Nested, as a spider's own fields may be named `op` or `id`."""
    return ({"id": each["uid"], "url": each.get("url"), "document": each} for each in documents)
