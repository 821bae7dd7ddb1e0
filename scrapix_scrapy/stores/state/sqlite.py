"""State in one SQLite file, which the processes of one machine share."""

import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import chain
from pathlib import Path

from filelock import FileLock

from scrapix_scrapy.content.fingerprints import BUCKET_BYTES
from scrapix_scrapy.errors import ScrapixError, UnavailableError
from scrapix_scrapy.stores.state.base import (
    BUCKET_CAPACITY,
    FORMAT_VERSION,
    OVERFLOW_CAPACITY,
    Buckets,
    StateStore,
    Table,
    require_known_format,
)

SCAN_BATCH = 500
_DELETE_RECORD = "DELETE FROM fingerprints WHERE site = ? AND key = ?"


class SqliteStore(StateStore):
    def __init__(self, path: Path | None) -> None:
        """With no path, the state is private and is gone once closed."""
        self.location = str(path or "temporary state")
        self._lock = threading.RLock()
        with self._translated_errors():
            if path is None:
                self._open("")
                return
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # SQLite ignores its busy timeout when it switches a new file to WAL.
            with FileLock(path.with_suffix(".lock")):
                self._open(path)

    def _open(self, path: Path | str) -> None:
        self._db = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        require_known_format(version, self.location)
        self._db.execute("PRAGMA journal_mode = WAL")
        # A power cut may undo the last acknowledgements, which only repeats their pages.
        self._db.execute("PRAGMA synchronous = NORMAL")
        # Deleted rows held cookies. Some builds of SQLite leave them in the file by default.
        self._db.execute("PRAGMA secure_delete = ON")
        if version == 0:
            schema = files(__package__).joinpath("schema.sql").read_text()
            self._db.executescript(
                f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )

    def upgrade(self) -> None:
        with self.transaction() as db:
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ScrapixError(f"cannot use {self.location}: {error.strerror}") from error
        except sqlite3.Error as error:
            busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            kind = UnavailableError if busy else ScrapixError
            raise kind(f"cannot use {self.location}: {error}") from error

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[sqlite3.Connection]:
        with self._lock, self._translated_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield self._db

    def table(self, site: str, name: str) -> Table:
        return _SqliteTable(self, table_name(site, name))

    def buckets(self, site: str) -> Buckets:
        return _SqliteBuckets(self, site)

    def close(self) -> None:
        with self._lock:
            self._db.close()


def table_name(site: str, name: str) -> str:
    return f"{site}:{name}"


def read_entry(db: sqlite3.Connection, table: str, key: str) -> bytes | None:
    row = db.execute("SELECT value FROM entries WHERE tbl = ? AND key = ?", (table, key)).fetchone()
    return row[0] if row else None


class _SqliteTable(Table):
    def __init__(self, store: SqliteStore, name: str) -> None:
        self._store, self._name = store, name

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._store.transaction(writes=False) as db:
            return [read_entry(db, self._name, key) for key in keys]

    def put_many(self, values: Mapping[str, bytes]) -> None:
        with self._store.transaction() as db:
            rows = [(self._name, key, value) for key, value in values.items()]
            db.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def delete_many(self, keys: Sequence[str]) -> None:
        with self._store.transaction() as db:
            rows = [(self._name, key) for key in keys]
            db.executemany("DELETE FROM entries WHERE tbl = ? AND key = ?", rows)

    def swap(self, key: str, expected: bytes | None, value: bytes) -> bool:
        with self._store.transaction() as db:
            if read_entry(db, self._name, key) != expected:
                return False
            db.execute("REPLACE INTO entries VALUES (?, ?, ?)", (self._name, key, value))
            return True

    def swap_many(self, changes: Mapping[str, tuple[bytes | None, bytes]]) -> set[str]:
        with self._store.transaction() as db:
            refused = {
                key for key in changes if read_entry(db, self._name, key) not in changes[key]
            }
            rows = [
                (self._name, key, new) for key, (_, new) in changes.items() if key not in refused
            ]
            db.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
            return refused

    def scan(self) -> Iterator[dict[str, bytes]]:
        after = ""
        while True:
            with self._store.transaction(writes=False) as db:
                rows = db.execute(
                    "SELECT key, value FROM entries WHERE tbl = ? AND key > ? ORDER BY key LIMIT ?",
                    (self._name, after, SCAN_BATCH),
                ).fetchall()
            if not rows:
                return
            yield dict(rows)
            after = rows[-1][0]

    def clear(self) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM entries WHERE tbl = ?", (self._name,))


class _SqliteBuckets(Buckets):
    def __init__(self, store: SqliteStore, site: str) -> None:
        self._store, self._site, self._old_site = store, f"{site}:2", site

    def file(
        self,
        key: str,
        record: bytes,
        buckets: Mapping[bytes, Sequence[bytes]],
        *,
        if_old: bool = False,
    ) -> list[tuple[str, bytes]]:
        every = [*buckets, *chain(*buckets.values())]
        with self._store.transaction() as db:
            if if_old and not db.execute(_DELETE_RECORD, (self._old_site, key)).rowcount:
                return []
            _remove_record(db, self._site, key)
            found = db.execute(
                "SELECT bucket, key, record FROM buckets JOIN fingerprints ON id = fingerprint "
                f"WHERE buckets.site = ? AND bucket IN ({','.join('?' * len(every))}) "
                "ORDER BY id",
                (self._site, *every),
            ).fetchall()
            sizes = Counter(row[0] for row in found)
            listed_in = [
                bucket
                for first, overflow in buckets.items()
                for bucket in ([first] if sizes[first] < BUCKET_CAPACITY else overflow)
                if sizes[bucket] < OVERFLOW_CAPACITY
            ]
            number = db.execute(
                "INSERT INTO fingerprints (site, key, record, buckets) VALUES (?, ?, ?, ?)",
                (self._site, key, record, b"".join(listed_in)),
            ).lastrowid
            db.executemany(
                "INSERT OR IGNORE INTO buckets VALUES (?, ?, ?)",
                [(self._site, bucket, number) for bucket in listed_in],
            )
        return list({other: its_record for _, other, its_record in found}.items())

    def remove(self, keys: Sequence[str]) -> None:
        with self._store.transaction() as db:
            for key in keys:
                _remove_record(db, self._site, key)
                db.execute(_DELETE_RECORD, (self._old_site, key))

    def scan(self) -> Iterator[tuple[str, bytes]]:
        return self._scan(self._site)

    def scan_old(self) -> Iterator[tuple[str, bytes]]:
        return self._scan(self._old_site)

    def clear_old(self) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM fingerprints WHERE site = ?", (self._old_site,))
            db.execute("DELETE FROM buckets WHERE site = ?", (self._old_site,))

    def _scan(self, site: str) -> Iterator[tuple[str, bytes]]:
        after = ""
        while True:
            with self._store.transaction(writes=False) as db:
                rows = db.execute(
                    "SELECT key, record FROM fingerprints WHERE site = ? AND key > ? "
                    "ORDER BY key LIMIT ?",
                    (site, after, SCAN_BATCH),
                ).fetchall()
            if not rows:
                return
            yield from rows
            after = rows[-1][0]


def _remove_record(db: sqlite3.Connection, site: str, key: str) -> None:
    removed = db.execute(f"{_DELETE_RECORD} RETURNING id, buckets", (site, key)).fetchall()
    for number, joined in removed:
        starts = range(0, len(joined), BUCKET_BYTES)
        db.executemany(
            "DELETE FROM buckets WHERE site = ? AND bucket = ? AND fingerprint = ?",
            [(site, joined[at : at + BUCKET_BYTES], number) for at in starts],
        )
