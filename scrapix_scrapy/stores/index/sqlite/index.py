"""The embedded index: one SQLite file, searched with FTS5."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Self

import orjson

from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.index.base import Document, Hit, Index, IndexSpec
from scrapix_scrapy.stores.index.documents import cut, encode_all, is_uid
from scrapix_scrapy.stores.index.files import probe_writable, safe_name
from scrapix_scrapy.stores.index.sqlite.queries import all_words, any_word
from scrapix_scrapy.stores.index.text import GAP, columns, group
from scrapix_scrapy.stores.index.vectors import nearest_by_scan
from scrapix_scrapy.stores.index.words import MATCH_END, MATCH_START, query_words, snippet

FORMAT = 1

_BUSY_SECONDS = 30
_SCAN_ROWS = 100

# A row of `words` has the rowid of its document.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    owner TEXT,
    hit_group TEXT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS documents_by_owner ON documents (owner);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    title, headings, content, other,
    tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M*' separators '\ufe0e\ufe0f'"
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_UPSERT = """
INSERT INTO documents (uid, owner, hit_group, json) VALUES (?, ?, ?, CAST(? AS TEXT))
ON CONFLICT (uid) DO UPDATE
SET owner = excluded.owner, hit_group = excluded.hit_group, json = excluded.json
"""

# BM25 ranks a long page below short ones that only mention its title, so a match in the
# title comes first (the less else it holds, the better), then one in the headings.
_RANKED = """
SELECT documents.id, hit_group FROM words JOIN documents ON documents.id = words.rowid
WHERE words MATCH :match
ORDER BY
    CASE WHEN documents.id IN (SELECT rowid FROM words WHERE words MATCH 'title: (' || :all || ')')
        THEN length(title) END NULLS LAST,
    documents.id IN (
        SELECT rowid FROM words WHERE words MATCH '{title headings}: (' || :all || ')'
    ) DESC,
    bm25(words, 20, 8, 1, 1),
    uid
"""

_HIT = """
SELECT json, highlight(words, 2, :start, :end), highlight(words, 3, :start, :end)
FROM words JOIN documents ON documents.id = words.rowid
WHERE words MATCH :match AND words.rowid = :id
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
        texts = [columns(each.document) for each in accepted]
        with self._locked(), self._created() as db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany(
                _UPSERT,
                (
                    (uid, _owner(document), group(document), json)
                    for uid, json, document in accepted
                ),
            )
            # FTS5 writes out its buffer whenever a rowid is lower than the one before.
            ids = [_row_id(db, each.uid) for each in accepted]
            db.executemany(
                "REPLACE INTO words (rowid, title, headings, content, other) VALUES (?,?,?,?,?)",
                sorted((row_id, *text) for row_id, text in zip(ids, texts, strict=True)),
            )
        return refused

    def delete(self, uids: Sequence[str]) -> None:
        with self._locked():
            if (db := self._existing()) is None:
                return
            with db:
                db.execute("BEGIN IMMEDIATE")
                ids = sorted((_row_id(db, uid),) for uid in uids if is_uid(uid))
                db.executemany("DELETE FROM words WHERE rowid = ?", ids)
                db.executemany("DELETE FROM documents WHERE id = ?", ids)

    def get(self, uids: Sequence[str]) -> list[Document]:
        with self._locked():
            if (db := self._existing()) is None:
                return []
            return [
                orjson.loads(json)
                for uid in filter(is_uid, uids)
                for (json,) in db.execute("SELECT json FROM documents WHERE uid = ?", (uid,))
            ]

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
        words = query_words(query)
        with self._locked():
            if not words or (db := self._existing()) is None:
                return []
            with db:
                db.execute("BEGIN")
                match = every = all_words(words)
                if not db.execute("SELECT 1 FROM words(?) LIMIT 1", (every,)).fetchall():
                    match = any_word(words)
                with closing(db.execute(_RANKED, {"match": match, "all": every})) as ranked:
                    ids = list(islice(_first_of_each_group(ranked), offset, offset + limit))
                return [_hit(db, match, row_id) for row_id in ids]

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
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ScrapixError(
                f"The index at {self.location} has format {version}, and this version of Scrapix "
                f"reads up to {FORMAT}: upgrade scrapix-scrapy"
            )
        return db if version else None

    def _created(self) -> sqlite3.Connection:
        if (db := self._existing()) is not None:
            return db
        self._path.parent.mkdir(parents=True, exist_ok=True)
        db = self._connect()
        _switch_to_wal(db)
        with db:
            db.executescript(_SCHEMA)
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


def _first_of_each_group(ranked: sqlite3.Cursor) -> Iterator[int]:
    seen = set()
    for row_id, name in ranked:
        if name not in seen:
            seen.add(name)
            yield row_id


def _hit(db: sqlite3.Connection, match: str, row_id: int) -> Hit:
    values = {"match": match, "id": row_id, "start": MATCH_START, "end": MATCH_END}
    json, content, other = db.execute(_HIT, values).fetchone()
    text = other if MATCH_START in other and MATCH_START not in content else content or other
    return Hit(orjson.loads(json), snippet(text.replace(GAP, "")))
