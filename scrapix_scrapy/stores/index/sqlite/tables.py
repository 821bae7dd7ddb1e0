"""The file's tables, and the changes that keep the search tables in step with `documents`."""

import logging
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from scrapix_scrapy.search.features import features_of
from scrapix_scrapy.search.passages import page_id_of
from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.sqlite import common_keys
from scrapix_scrapy.stores.index.sqlite.postings import WordCounts, postings_of

logger = logging.getLogger(__name__)

LONG_FIELDS = {
    *("content", "content_overflow", "markdown", "page_markdown"),
    *("_outline", "_chunks", "_vectors"),
}
"""Left out of a document's summary, which is what filters and facets read."""

# `documents` is the record, and has not changed since format 1. The others are made from it, and
# their rows have the id of their document.
_TABLES = """
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    owner TEXT,
    hit_group TEXT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS documents_by_owner ON documents (owner);
DROP TABLE IF EXISTS words;
CREATE TABLE summaries (id INTEGER PRIMARY KEY, page TEXT NOT NULL, json BLOB NOT NULL);
CREATE TABLE features (id INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE VIRTUAL TABLE postings USING fts5(keys, tokenize = ascii, detail = none, columnsize = 0);
CREATE TABLE vocabulary (word TEXT, key INT, documents INT, PRIMARY KEY (word, key)) WITHOUT ROWID;
CREATE TABLE languages (code TEXT PRIMARY KEY, documents INT)
"""
_UPGRADE_ROWS = 500


class Analysed(NamedTuple):
    page: str
    summary: bytes
    features: bytes
    postings: str


def analyse(document: Document, words: WordCounts) -> Analysed:
    """Also adds its words to `words`."""
    tokens: set[bytes] = set()
    features = features_of(document, tokens)
    words.add(document, tokens)
    summary = orjson.dumps({k: v for k, v in document.items() if k not in LONG_FIELDS})
    return Analysed(page_id_of(document), summary, features.to_bytes(), postings_of(features))


def analyse_all(stored: Sequence[bytes]) -> tuple[list[Analysed], WordCounts]:
    """Documents as JSON, so that a removal subtracts the very words that were added."""
    words = WordCounts()
    analysed = [analyse(orjson.loads(json), words) for json in stored]
    words.count_words()
    return analysed, words


def create_tables(db: sqlite3.Connection, version: int) -> None:
    """In a new file or one of an older format, within the caller's transaction."""
    common_keys.create_tables(db)
    if version == 2:
        common_keys.choose_keys(db)
        return
    for statement in _TABLES.split(";"):
        db.execute(statement)
    if count := db.execute("SELECT count(*) FROM documents").fetchone()[0]:
        logger.info("Upgrading the embedded index, once: %s documents", f"{count:,}")
    stored = db.execute("SELECT id, json FROM documents ORDER BY id")
    while rows := stored.fetchmany(_UPGRADE_ROWS):
        analysed, words = analyse_all([json for _, json in rows])
        put_rows(db, [row_id for row_id, _ in rows], analysed)
        words.store(db)


def put_rows(db: sqlite3.Connection, ids: Sequence[int], analysed: Sequence[Analysed]) -> None:
    # FTS5 writes out its buffer whenever a rowid is lower than the one before.
    rows = sorted(zip(ids, analysed, strict=True))
    db.executemany("REPLACE INTO summaries VALUES (?, ?, ?)", ((n, *it[:2]) for n, it in rows))
    db.executemany("REPLACE INTO features VALUES (?, ?)", ((n, it.features) for n, it in rows))
    postings = [(n, it.postings) for n, it in rows]
    db.executemany("REPLACE INTO postings (rowid, keys) VALUES (?, ?)", postings)
    common_keys.update(db, postings)
    if any(n % common_keys.CHOOSE_EVERY == 0 for n in ids):
        common_keys.choose_keys(db)


def delete_rows(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    for table in ("postings", "features", "summaries", "documents"):
        db.executemany(f"DELETE FROM {table} WHERE rowid = ?", zip(sorted(ids)))
    common_keys.update(db, ((n, "[]") for n in sorted(ids)))
