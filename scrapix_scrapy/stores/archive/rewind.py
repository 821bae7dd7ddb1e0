"""Finding what the archive held for each page at an earlier time."""

from collections.abc import Iterator
from datetime import UTC, datetime

from scrapix_scrapy.stores.archive.records import Position
from scrapix_scrapy.stores.archive.scan import load_segment
from scrapix_scrapy.stores.archive.segments import Segments
from scrapix_scrapy.stores.index.files import scratch_database

_SCHEMA = "CREATE TABLE entries (key, age, is_removal, segment, offset, length);"
# With max(), SQLite takes the other columns from the row that has it.
_NEWEST = "SELECT *, max(age) FROM entries WHERE age < {} GROUP BY key"
_CHANGED = f"""
WITH now AS ({_NEWEST.format("'~'")}), before AS ({_NEWEST.format(":time")})
SELECT now.key, before.segment, before.offset, before.length, now.segment, now.offset, now.length
FROM now LEFT JOIN before ON before.key = now.key AND NOT before.is_removal
WHERE now.age >= :time AND (before.key IS NOT NULL OR NOT now.is_removal)
"""


def changed_since(segments: Segments, time: datetime) -> Iterator[tuple[Position | None, Position]]:
    """For each page with a later record: the capture that it had then, if any, and its newest."""
    with scratch_database(_SCHEMA) as db:
        for name in segments.names():
            rows = [(*entry[:3], *entry.position) for entry in load_segment(segments, name)[1]]
            db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", rows)
        cutoff = time.astimezone(UTC).isoformat(timespec="microseconds")
        for row in db.execute(_CHANGED, {"time": cutoff}):
            yield Position(*row[1:4]) if row[1] else None, Position(*row[4:])
