"""Dropping what the archive no longer needs, so that a kill at any point loses nothing."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass

from scrapix_scrapy.stores.archive.entries import pack_segment
from scrapix_scrapy.stores.archive.records import Position
from scrapix_scrapy.stores.archive.scan import bytes_at, load_segment
from scrapix_scrapy.stores.archive.segments import Segments, new_segment_name
from scrapix_scrapy.stores.index.files import scratch_database

Moved = Callable[[list[tuple[str, Position]]], None]

_SCHEMA = """
CREATE TABLE entries (
    key, age, is_removal, segment, offset, length, is_newest DEFAULT 0,
    PRIMARY KEY (segment, offset)
);
CREATE INDEX entries_by_key ON entries (key, age, segment, offset);
"""

_MARK_NEWEST = """
UPDATE entries SET is_newest = 1 WHERE rowid = (
    SELECT rowid FROM entries AS other WHERE other.key = entries.key
    ORDER BY age DESC, segment DESC, offset DESC LIMIT 1
)
"""

_COPIED = """
SELECT key, segment, offset, length FROM entries WHERE is_newest AND NOT is_removal AND EXISTS (
    SELECT 1 FROM entries AS other
    WHERE other.key = entries.key AND other.age = entries.age AND NOT other.is_newest
)
"""

# A tombstone stays until no other segment holds a capture that it hides.
_NEEDED = """
SELECT key, is_removal, offset, length, is_newest AND (
    NOT is_removal OR EXISTS (
        SELECT 1 FROM entries AS other
        WHERE other.key = entries.key AND other.segment != entries.segment AND NOT other.is_removal
    )
)
FROM entries WHERE segment = ? ORDER BY offset
"""

_TOTALS = """
SELECT count(*) FILTER (WHERE NOT is_removal), count(*) FILTER (WHERE is_removal) FROM entries
"""


@dataclass(frozen=True)
class PruneResult:
    captures_kept: int
    captures_dropped: int
    removals_dropped: int
    bytes_before: int
    bytes_after: int


def prune(segments: Segments, moved: Moved) -> PruneResult:
    with scratch_database(_SCHEMA) as db:
        sizes = {}
        for name in segments.names():
            data, entries = load_segment(segments, name)
            sizes[name] = len(data)
            db.executemany(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, 0)",
                ((each.key, each.age, each.is_removal, *each.position) for each in entries),
            )
        db.execute(_MARK_NEWEST)
        captures, removals = db.execute(_TOTALS).fetchone()
        bytes_before = sum(sizes.values())

        # A prune that was killed leaves two copies of a capture, and the caller may know either.
        copied = db.execute(_COPIED)
        while rows := copied.fetchmany(1000):
            moved([(key, Position(*position)) for key, *position in rows])

        # The first round drops every superseded capture, so the second can drop the tombstones.
        for _ in range(2):
            for name in sorted(sizes):
                _prune_segment(segments, db, name, sizes, moved)
        segments.sweep()
        kept, _ = db.execute(_TOTALS).fetchone()
        return PruneResult(kept, captures - kept, removals, bytes_before, sum(sizes.values()))


def _prune_segment(
    segments: Segments, db: sqlite3.Connection, name: str, sizes: dict[str, int], moved: Moved
) -> None:
    rows = db.execute(_NEEDED, (name,)).fetchall()
    needed = [
        (key, is_removal, Position(name, offset, length))
        for key, is_removal, offset, length, is_needed in rows
        if is_needed
    ]
    if len(needed) == len(rows):
        return
    if needed:
        old, _ = load_segment(segments, name)
        new_name = new_segment_name()
        data, positions = pack_segment(new_name, [bytes_at(was, old) for _, _, was in needed])
        segments.put(new_name, data)
        sizes[new_name] = len(data)
        moves = []
        for (key, is_removal, was), now in zip(needed, positions, strict=True):
            db.execute(
                "UPDATE entries SET segment = ?, offset = ? WHERE segment = ? AND offset = ?",
                (now.segment, now.offset, was.segment, was.offset),
            )
            if not is_removal:
                moves.append((key, now))
        if moves:
            moved(moves)
    segments.delete(name)
    db.execute("DELETE FROM entries WHERE segment = ?", (name,))
    del sizes[name]
