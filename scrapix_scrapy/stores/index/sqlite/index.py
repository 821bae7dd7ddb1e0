"""The embedded index: one SQLite file, searched with FTS5."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import orjson

from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.search.filters import parse_filter
from scrapix_scrapy.search.hits import Results, SearchRequest
from scrapix_scrapy.stores.index.base import Document, Hit, Index, IndexSpec
from scrapix_scrapy.stores.index.documents import cut, encode_all, is_uid
from scrapix_scrapy.stores.index.files import probe_writable, safe_name
from scrapix_scrapy.stores.index.sqlite import tables
from scrapix_scrapy.stores.index.sqlite.postings import WordCounts
from scrapix_scrapy.stores.index.sqlite.search import find
from scrapix_scrapy.stores.index.text import group
from scrapix_scrapy.stores.index.vectors import nearest_by_scan

FORMAT = 3
InParts = Callable[[Callable[[Sequence[bytes]], Any], Sequence[bytes]], list[Any]]

_BUSY_SECONDS = 30
_SCAN_ROWS = 100

_UPSERT = """
INSERT INTO documents (uid, owner, hit_group, json) VALUES (?, ?, ?, CAST(? AS TEXT))
ON CONFLICT (uid) DO UPDATE
SET owner = excluded.owner, hit_group = excluded.hit_group, json = excluded.json
"""


class SqliteIndex(Index):
    service = "the embedded index"
    is_local = True

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path.absolute()
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self.in_parts: InParts = lambda function, stored: [function(stored)]
        """Calls the function on consecutive parts of a batch. A worker does so in its parsers."""

    @classmethod
    def from_spec(cls, spec: IndexSpec) -> Self:
        if spec.options:
            raise ConfigError("index_backend.options: the embedded index takes none")
        return cls(spec.state_dir / "indexes" / f"{safe_name(spec.uid)}.sqlite3")

    def check(self) -> None:
        with self._locked():
            if self._existing() is None:
                probe_writable(self._path.parent)

    def exists(self) -> bool:
        with self._locked():
            return self._existing() is not None

    def prepare(self) -> None:
        with self._locked():
            self._created()

    def write(self, documents: Sequence[Document]) -> dict[str, str]:
        accepted, refused = encode_all(documents)
        if not accepted:
            return refused
        uids = [each.uid for each in accepted]
        (analysed, words), *others = self.in_parts(tables.analyse_all, [it.json for it in accepted])
        for more, their_words in others:
            analysed += more
            words.merge(their_words)
        with self._locked(), self._created() as db:
            db.execute("BEGIN IMMEDIATE")
            words.subtract(_documents(db, uids))
            db.executemany(
                _UPSERT,
                (
                    (uid, _owner(document), group(document), json)
                    for uid, json, document in accepted
                ),
            )
            tables.put_rows(db, [_row_id(db, uid) for uid in uids], analysed)
            words.store(db)
        return refused

    def delete(self, uids: Sequence[str]) -> None:
        uids, words = list(dict.fromkeys(filter(is_uid, uids))), WordCounts()
        with self._locked():
            if not uids or self._existing() is None:
                return
            with self._created() as db:
                db.execute("BEGIN IMMEDIATE")
                words.subtract(_documents(db, uids))
                tables.delete_rows(db, [_row_id(db, uid) for uid in uids])
                words.store(db)

    def get(self, uids: Sequence[str]) -> list[Document]:
        with self._locked():
            if (db := self._existing()) is None:
                return []
            return list(_documents(db, list(filter(is_uid, uids))))

    def scan(
        self, owner: str | None = None, fields: Sequence[str] | None = None
    ) -> Iterator[Document]:
        of_owner = "" if owner is None else "AND owner = :owner"
        query = f"SELECT id, json FROM documents WHERE id > :after {of_owner} ORDER BY id LIMIT :n"
        after = 0
        while True:
            with self._locked():
                if (db := self._existing()) is None:
                    return
                values = {"after": after, "owner": owner, "n": _SCAN_ROWS}
                rows = db.execute(query, values).fetchall()
            if not rows:
                return
            after = rows[-1][0]
            for _, json in rows:
                yield cut(orjson.loads(json), fields)

    def search(self, query: str, limit: int = 20, offset: int = 0) -> list[Hit]:
        return self._find(SearchRequest(query, limit, offset), by_section=True).hits

    def find(self, request: SearchRequest) -> Results:
        return self._find(request, by_section=False)

    def find_nearest(self, vector: Sequence[float], request: SearchRequest) -> list[Hit]:
        passes = parse_filter(request.filter, tables.LONG_FIELDS)
        return nearest_by_scan(self, vector, request.limit, passes)

    def nearest(self, vector: Sequence[float], limit: int) -> list[Hit]:
        return nearest_by_scan(self, vector, limit)

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    def drop(self) -> None:
        with self._locked():
            self.close()
            for file in self._path.parent.glob(f"{self._path.name}*"):
                file.unlink(missing_ok=True)

    def _find(self, request: SearchRequest, by_section: bool) -> Results:
        with self._locked():
            if self._existing() is None:
                return Results()
            with self._created() as db:
                db.execute("BEGIN")
                return find(db, request, by_section=by_section)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Lock the connection for this thread, and raise its failures as Scrapix errors."""
        with self._lock:
            try:
                yield
            except OSError as error:
                message = f"Cannot use the index at {self.location}: {error.strerror}"
                raise ScrapixError(message) from error
            except sqlite3.DatabaseError as error:
                kind = UnavailableError if _is_busy(error) else ScrapixError
                raise kind(f"Cannot use the index at {self.location}: {error}") from error

    def _existing(self) -> sqlite3.Connection | None:
        if not self._path.exists():
            self.close()
            return None
        db = self._connect()
        if (version := _format(db)) > FORMAT:
            raise ScrapixError(
                f"The index at {self.location} has format {version}, and this version of Scrapix "
                f"reads up to {FORMAT}: upgrade scrapix-scrapy"
            )
        return db if version else None

    def _created(self) -> sqlite3.Connection:
        """Also upgrades a file of an older format, which plain reading has no need to do."""
        if (db := self._existing()) is not None and _format(db) == FORMAT:
            return db
        self._path.parent.mkdir(parents=True, exist_ok=True)
        db = self._connect()
        _switch_to_wal(db)
        with db:
            db.execute("BEGIN IMMEDIATE")
            # Another process may have been first.
            if (version := _format(db)) < FORMAT:
                tables.create_tables(db, version)
                db.execute(f"PRAGMA user_version = {FORMAT}")
        return db

    def _connect(self) -> sqlite3.Connection:
        # Writes to a file that was deleted or replaced by another process would be lost.
        if self._connection is not None and self._path.stat().st_ino == self._inode:
            return self._connection
        self.close()
        db = self._connection = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._inode = None
        db.execute("PRAGMA synchronous = FULL")
        self._inode = self._path.stat().st_ino
        return db


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """SQLite ignores its busy timeout here, so processes that start together retry."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _owner(document: Document) -> str | None:
    owner = document.get("_owner")
    return owner if isinstance(owner, str) else None


def _row_id(db: sqlite3.Connection, uid: str) -> int:
    """0, which no row has, for an unknown uid."""
    row = db.execute("SELECT id FROM documents WHERE uid = ?", (uid,)).fetchone()
    return int(row[0]) if row else 0


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _documents(db: sqlite3.Connection, uids: Sequence[str]) -> Iterator[Document]:
    for uid in uids:
        for (json,) in db.execute("SELECT json FROM documents WHERE uid = ?", (uid,)).fetchall():
            yield orjson.loads(json)
