"""The raw responses of one index and owner."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.stores.archive.entries import pack_entry, pack_segment, unpack_capture
from scrapix_scrapy.stores.archive.prune import Moved, PruneResult, prune
from scrapix_scrapy.stores.archive.records import Capture, Headers, Position, Removal
from scrapix_scrapy.stores.archive.rewind import changed_since
from scrapix_scrapy.stores.archive.scan import bytes_at, load_segment
from scrapix_scrapy.stores.archive.segments import SEGMENT_NAME, Segments, new_segment_name
from scrapix_scrapy.stores.archive.undo import UndoLog
from scrapix_scrapy.stores.archive.warc import DamagedError
from scrapix_scrapy.stores.index.files import scratch_database

_CREDENTIALS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})
_USER_INFO = re.compile(r"^(\w+://)[^/?#]*@")
_PAGES_A_REWIND = 100

_LATEST_SCHEMA = "CREATE TABLE latest (key PRIMARY KEY, age, segment, offset, length, capture);"
_KEEP_IF_NEWER = """
REPLACE INTO latest SELECT :key, :age, :segment, :offset, :length, :capture
WHERE NOT EXISTS (SELECT 1 FROM latest WHERE key = :key AND age >= :age)
"""


class Archive:
    """Every method blocks, and may be called from several threads and processes at once.

    An unreachable service raises UnavailableError, and the call is safe to repeat. A wrong key
    raises NotAuthorisedError, and any other permanent failure, such as a full disk, ScrapixError.
    """

    def __init__(self, segments: Segments, secret_headers: Iterable[str] = ()) -> None:
        self.location = segments.location
        """Where the archive is, for messages. It holds no secret."""
        self._segments = segments
        self.undo_log = UndoLog(segments.subfolder("undo"))
        self._secret_request_headers = _CREDENTIALS | {name.lower() for name in secret_headers}

    def check(self) -> None:
        """Raise unless the directory can be written, or the bucket exists and takes our key."""
        self._segments.check()

    def is_empty(self) -> bool:
        return not self._segments.names()

    def write(self, records: Sequence[Capture | Removal]) -> list[Position]:
        """Store the records as one new segment, and return where each is once that is durable."""
        if not records:
            return []
        name, now = new_segment_name(), time.time_ns()
        entries = [
            pack_entry(self._without_credentials(record), written=f"{now:020}.{number:09}")
            for number, record in enumerate(records)
        ]
        data, positions = pack_segment(name, entries)
        self._segments.put(name, data)
        return positions

    def read(self, position: Position) -> Capture:
        """Raises PageRefusedError if the capture is gone or damaged."""
        name, offset, length = position
        is_possible = SEGMENT_NAME.fullmatch(name) and offset >= 0 and length > 0
        entry = self._segments.get(name, offset, length) if is_possible else None
        if entry is None:
            raise PageRefusedError(f"its archive segment {name} is gone")
        try:
            return unpack_capture(entry)
        except DamagedError as error:
            raise PageRefusedError(f"its capture in {name} is damaged: {error}") from error

    def latest(self) -> Iterator[tuple[Position, Capture]]:
        """The newest capture of each key, unless a removal came after it.

        Every segment is read, once, before the first is given, so damage shows before any result.
        """
        with scratch_database(_LATEST_SCHEMA) as db:
            # Newest first, so that few superseded captures are ever copied.
            for name in reversed(self._segments.names()):
                data, entries = load_segment(self._segments, name)
                db.executemany(
                    _KEEP_IF_NEWER,
                    (
                        position._asdict()
                        | {"key": key, "age": age}
                        | {"capture": None if is_removal else bytes_at(position, data)}
                        for key, age, is_removal, position in reversed(entries)
                    ),
                )
            for name, offset, length, entry in db.execute(
                "SELECT segment, offset, length, capture FROM latest "
                "WHERE capture IS NOT NULL ORDER BY rowid DESC"
            ):
                yield Position(name, offset, length), unpack_capture(entry)

    def prune(self, moved: Moved) -> PruneResult:
        """Drop superseded captures, unneeded tombstones and the undo log. Nothing may write.

        `moved` gets keys and their new positions, to store before the old ones are deleted.
        """
        self.undo_log.clear()
        return prune(self._segments, moved)

    def rewind(self, to: datetime) -> Iterator[dict[str, tuple[Capture | None, Position]]]:
        """Make each page's newest record say what it did at that time. Nothing else may write.

        Gives the records that it has written, by key and in batches. None is a removal.
        """
        changed = changed_since(self._segments, to)
        while batch := list(islice(changed, _PAGES_A_REWIND)):
            now, records = datetime.now(UTC), list[Capture | Removal]()
            for then, newest in batch:
                page = self.read(then or newest)
                records.append(
                    replace(page, restored_at=now) if then else Removal(page.key, page.url, now)
                )
            yield {
                record.key: (record if isinstance(record, Capture) else None, position)
                for record, position in zip(records, self.write(records), strict=True)
            }

    def _without_credentials(self, record: Capture | Removal) -> Capture | Removal:
        url = _USER_INFO.sub(r"\1", record.url)
        if isinstance(record, Removal):
            return replace(record, url=url)
        return replace(
            record,
            url=url,
            headers=_without(_CREDENTIALS, record.headers),
            request_headers=_without(self._secret_request_headers, record.request_headers),
        )


def _without(names: frozenset[str], headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.strip().lower() not in names]
