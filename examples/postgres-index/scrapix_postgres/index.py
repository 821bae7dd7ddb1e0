"""Documents in PostgreSQL. An index's uid is a value in a column, and never a table's name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DiskFull, UndefinedTable

from scrapix_postgres.terms import mark_matches, terms, tsquery
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.index import Document, Hit, Index, IndexSpec
from scrapix_scrapy.stores.index.documents import cut, encode_all, is_uid
from scrapix_scrapy.stores.index.text import columns, group
from scrapix_scrapy.stores.index.vectors import nearest_by_scan
from scrapix_scrapy.stores.index.words import query_words, snippet

_MAX_TSVECTOR_BYTES = 1_000_000
_SCAN_ROWS = 200

# The lock is needed because two concurrent CREATE TABLE IF NOT EXISTS can both try to create.
# `text` and `jsonb` cannot hold a NUL character, and crawled text can: hence `bytea` and `json`.
_SCHEMA = """
SELECT pg_advisory_xact_lock(hashtext('scrapix_documents'));
CREATE TABLE IF NOT EXISTS scrapix_indexes (uid text PRIMARY KEY);
CREATE TABLE IF NOT EXISTS scrapix_documents (
    index_uid text REFERENCES scrapix_indexes ON DELETE CASCADE,
    uid text,
    owner bytea,
    hit_group bytea NOT NULL,
    title tsvector NOT NULL,
    words tsvector NOT NULL,
    document json NOT NULL,
    PRIMARY KEY (index_uid, uid)
);
CREATE INDEX IF NOT EXISTS scrapix_documents_words ON scrapix_documents USING gin (words);
"""

_UPSERT = """
INSERT INTO scrapix_documents
VALUES (%s, %s, %s, %s, array_to_tsvector(%s::text[]), array_to_tsvector(%s::text[]), %s::json)
ON CONFLICT (index_uid, uid) DO UPDATE
SET owner = excluded.owner, hit_group = excluded.hit_group,
    title = excluded.title, words = excluded.words, document = excluded.document
"""

_SCAN = """
SELECT uid, document FROM scrapix_documents
WHERE index_uid = %(index)s AND uid > %(after)s AND (%(owner)s::bytea IS NULL OR owner = %(owner)s)
ORDER BY uid LIMIT %(limit)s
"""

# Titles that hold every term come first, shortest first. Then the more terms match, the better.
_SEARCH = """
SELECT document FROM (
    SELECT DISTINCT ON (hit_group) uid, document,
        CASE WHEN title @@ %(all)s::tsquery THEN length(title) END AS title_length,
        ts_rank(words, %(any)s::tsquery) AS rank
    FROM scrapix_documents
    WHERE index_uid = %(index)s AND words @@ %(any)s::tsquery
    ORDER BY hit_group, title_length, rank DESC, uid
) AS best_of_each_group
ORDER BY title_length, rank DESC, uid LIMIT %(limit)s OFFSET %(offset)s
"""


class PostgresIndex(Index):
    batch_size = 500

    def __init__(self, uid: str, dsn: str) -> None:
        try:
            self._parameters: dict[str, Any] = {"connect_timeout": 10} | conninfo_to_dict(dsn)
        except psycopg.Error:
            # The driver's message quotes the text, which may hold a password.
            raise ConfigError("the option `dsn` is not a PostgreSQL connection string") from None
        self._uid = uid
        self.service = f"PostgreSQL at {self._parameters.get('host', 'its default address')}"
        self.location = f"index {uid} in {self.service}"

    @classmethod
    def from_spec(cls, spec: IndexSpec) -> Self:
        if set(spec.options) != {"dsn"} or not isinstance(spec.options["dsn"], str):
            raise ConfigError("the postgres back end takes one option: `dsn`, a connection string")
        return cls(spec.uid, spec.options["dsn"])

    def check(self) -> None:
        self._query("SELECT 1")

    def exists(self) -> bool:
        return bool(self._query("SELECT 1 FROM scrapix_indexes WHERE uid = %(index)s"))

    def prepare(self) -> None:
        if not self.exists():
            with self._transaction() as cursor:
                cursor.execute(_SCHEMA)
                cursor.execute(
                    "INSERT INTO scrapix_indexes VALUES (%s) ON CONFLICT DO NOTHING", [self._uid]
                )

    def write(self, documents: Sequence[Document]) -> dict[str, str]:
        accepted, refused = encode_all(documents)
        rows = []
        # Sorted, so that concurrent writers lock rows in the same order.
        for uid, encoded, document in sorted(accepted, key=lambda each: each.uid):
            texts = columns(document)
            words = terms(" ".join(texts))
            if len("".join(words).encode()) > _MAX_TSVECTOR_BYTES:
                refused[uid] = "it has more than 1 MB of distinct words"
                continue
            keys = self._uid, uid, _bytes(document.get("_owner")), _bytes(group(document))
            rows.append((*keys, terms(texts[0]), words, encoded.decode()))
        if rows:
            self.prepare()
            with self._transaction() as cursor:
                cursor.executemany(_UPSERT, rows)
        return refused

    def delete(self, uids: Sequence[str]) -> None:
        self._query(
            "DELETE FROM scrapix_documents WHERE index_uid = %(index)s AND uid = ANY(%(uids)s)",
            uids=list(filter(is_uid, uids)),
        )

    def get(self, uids: Sequence[str]) -> list[Document]:
        rows = self._query(
            "SELECT uid, document FROM scrapix_documents "
            "WHERE index_uid = %(index)s AND uid = ANY(%(uids)s)",
            uids=list(filter(is_uid, uids)),
        )
        found = dict(rows)
        return [found[uid] for uid in uids if uid in found]

    def scan(
        self, owner: str | None = None, fields: Sequence[str] | None = None
    ) -> Iterator[Document]:
        after = ""
        while rows := self._query(_SCAN, after=after, owner=_bytes(owner), limit=_SCAN_ROWS):
            after = rows[-1][0]
            yield from (cut(document, fields) for _, document in rows)

    def search(self, query: str, limit: int = 20, offset: int = 0) -> list[Hit]:
        if not (wanted := terms(" ".join(query_words(query)))):
            return []
        rows = self._query(
            _SEARCH, all=tsquery(wanted, "&"), any=tsquery(wanted, "|"), limit=limit, offset=offset
        )
        return [
            Hit(document, snippet(mark_matches(str(document.get("content") or ""), wanted)))
            for (document,) in rows
        ]

    def nearest(self, vector: Sequence[float], limit: int) -> list[Hit]:
        return nearest_by_scan(self, vector, limit)

    def close(self) -> None:
        """No connection is kept between calls."""

    def drop(self) -> None:
        self._query("DELETE FROM scrapix_indexes WHERE uid = %(index)s")

    def _query(self, statement: str, **values: Any) -> list[Any]:
        """Before the first write there are no tables, which counts as no rows."""
        with self._transaction() as cursor, suppress(UndefinedTable):
            cursor.execute(statement, values | {"index": self._uid})
            return cursor.fetchall() if cursor.description else []
        return []

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Cursor[Any]]:
        """Each call has its own connection, so threads share nothing and a restart is harmless."""
        try:
            with psycopg.connect(**self._parameters) as connection:
                yield connection.cursor()
        except psycopg.Error as error:
            reason = str(error).partition("\n")[0]
            raise _error_class(error)(f"Cannot use {self.service}: {reason}") from error


def _error_class(error: psycopg.Error) -> type[ScrapixError]:
    # libpq gives no error code for a failure to connect, only text.
    if "authentication failed" in str(error) or "no password supplied" in str(error):
        return NotAuthorisedError
    if isinstance(error, DiskFull) or "does not exist" in str(error):
        return ScrapixError
    return UnavailableError if isinstance(error, psycopg.OperationalError) else ScrapixError


def _bytes(text: object) -> bytes | None:
    return text.encode() if isinstance(text, str) else None
