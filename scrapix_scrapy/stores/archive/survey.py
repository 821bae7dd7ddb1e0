"""Going through a whole archive in flat memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.archive.entries import Entry, list_entries
from scrapix_scrapy.stores.archive.records import Position
from scrapix_scrapy.stores.archive.segments import Segments
from scrapix_scrapy.stores.archive.warc import DamagedError


@contextmanager
def scratch_database(schema: str) -> Iterator[sqlite3.Connection]:
    """A database in a temporary file, which SQLite removes even if we are killed."""
    try:
        with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as db:
            db.executescript(f"PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; {schema}")
            yield db
    except sqlite3.OperationalError as error:
        message = f"Cannot sort the archive in a temporary file: {error}; TMPDIR says where"
        raise ScrapixError(message) from error


def load_segment(segments: Segments, name: str) -> tuple[bytes, list[Entry]]:
    data = segments.get(name)
    if data is None:
        raise ScrapixError(f"{segments.location}/{name} went away while the archive was read")
    try:
        return data, list_entries(name, data)
    except DamagedError as error:
        raise ScrapixError(
            f"The archive segment {segments.location}/{name} is damaged: {error}. "
            "Restore it, or delete it and crawl with --fresh"
        ) from error


def bytes_at(position: Position, segment: bytes) -> bytes:
    return segment[position.offset : position.offset + position.length]
