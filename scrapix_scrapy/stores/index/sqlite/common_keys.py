"""A second copy of the longest posting lists, as arrays with a byte for each document.

FTS5 takes about 15 ms to list 100,000 documents, and a question has several such words. A byte is
0 if the document lacks the key, and otherwise one more than the digit of its impact.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

Array = NDArray[Any]

DIGITS = 10
BLOCK = 1000
"""Documents in a stored piece of an array. It is part of the stored format."""
CHOOSE_EVERY = 5000
"""Keys are chosen whenever the document with a multiple of this id is written."""

_SAMPLE = 500
_COMMON_SHARE = 0.1
_PUT = "REPLACE INTO common_postings VALUES (? << 32 | ?, ?)"
_PIECES = """
SELECT value, digits FROM json_each(?) JOIN common_postings ON common_postings.id = value << 32 | ?
"""


def create_tables(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE IF NOT EXISTS common_keys (key INTEGER PRIMARY KEY)")
    db.execute("CREATE TABLE IF NOT EXISTS common_postings (id INTEGER PRIMARY KEY, digits BLOB)")


def size_of(db: sqlite3.Connection) -> int:
    """Of an array that has a place for every document."""
    return 1 + int(db.execute("SELECT coalesce(max(id), 0) FROM summaries").fetchone()[0])


def listed(db: sqlite3.Connection, key: int) -> Iterator[tuple[int, Array]]:
    """From FTS5: each digit of a key, common or not, with the ids of its documents."""
    for digit in range(DIGITS):
        query = "SELECT group_concat(rowid) FROM postings(?)"
        if ids := db.execute(query, (str(key * 10 + digit),)).fetchone()[0]:
            yield digit, np.fromstring(ids, np.int64, sep=",")


def array_of(db: sqlite3.Connection, key: int, size: int) -> Array | None:
    """None unless the key is common."""
    if not db.execute("SELECT 1 FROM common_keys WHERE key = ?", (key,)).fetchall():
        return None
    blocks = list(range(size // BLOCK + 1))
    pieces, empty = dict(db.execute(_PIECES, (str(blocks), key))), bytes(BLOCK)
    return np.frombuffer(b"".join(pieces.get(it, empty) for it in blocks), np.uint8, size)


def update(db: sqlite3.Connection, postings: Iterable[tuple[int, str]]) -> None:
    """Takes ids in order, each with its list of tokens, which is empty for a deleted document."""
    keys = np.array([key for (key,) in db.execute("SELECT key FROM common_keys ORDER BY key")])
    for block, rows in groupby(postings if len(keys) else (), lambda row: row[0] // BLOCK):
        before = np.zeros((len(keys), BLOCK), np.uint8)
        query = "SELECT id & 0xFFFFFFFF, digits FROM common_postings WHERE id BETWEEN ? AND ?"
        if stored := db.execute(query, (block << 32, block << 32 | 0xFFFFFFFF)).fetchall():
            pieces = np.frombuffer(b"".join(piece for _, piece in stored), np.uint8)
            before[keys.searchsorted([key for key, _ in stored])] = pieces.reshape(-1, BLOCK)
        after = before.copy()
        for row_id, tokens in rows:
            own, digits = _keys_and_digits(tokens)
            at = np.minimum(keys.searchsorted(own), len(keys) - 1)
            is_common = keys[at] == own
            after[:, row_id % BLOCK] = 0
            after[at[is_common], row_id % BLOCK] = digits[is_common] + 1
        changed = np.flatnonzero((before != after).any(axis=1))
        db.executemany(_PUT, ((block, int(keys[it]), after[it].tobytes()) for it in changed))


def choose_keys(db: sqlite3.Connection) -> None:
    """Copy the lists of the keys that have become common, as a sample of the documents shows."""
    if (size := size_of(db)) <= CHOOSE_EVERY:
        return
    ids = np.unique(np.random.default_rng(0).integers(1, size, _SAMPLE)).tolist()
    query = "SELECT keys FROM json_each(?) JOIN postings ON postings.rowid = value"
    sample = [_keys_and_digits(tokens)[0] for (tokens,) in db.execute(query, (str(ids),))]
    keys, counts = np.unique(np.concatenate([np.zeros(0, np.int64), *sample]), return_counts=True)
    for key in keys[counts >= _COMMON_SHARE * len(ids)].tolist():
        if db.execute("INSERT OR IGNORE INTO common_keys VALUES (?)", (key,)).rowcount:
            pieces = np.zeros((size // BLOCK + 1, BLOCK), np.uint8)
            for digit, rows in listed(db, key):
                pieces.reshape(-1)[rows] = digit + 1
            db.executemany(_PUT, ((n, key, it.tobytes()) for n, it in enumerate(pieces)))


def _keys_and_digits(tokens: str) -> tuple[Array, Array]:
    return np.divmod(np.array(orjson.loads(tokens), np.int64), 10)
