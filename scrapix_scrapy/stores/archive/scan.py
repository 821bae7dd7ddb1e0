"""Reading segments whole, to scan an archive."""

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.archive.entries import ArchiveEntry, list_entries
from scrapix_scrapy.stores.archive.records import Position
from scrapix_scrapy.stores.archive.segments import Segments
from scrapix_scrapy.stores.archive.warc import DamagedError


def load_segment(segments: Segments, name: str) -> tuple[bytes, list[ArchiveEntry]]:
    data = segments.get(name)
    if data is None:
        raise ScrapixError(f"{segments.location}/{name} was deleted while the archive was read")
    try:
        return data, list_entries(name, data)
    except DamagedError as error:
        raise ScrapixError(
            f"The archive segment {segments.location}/{name} is damaged: {error}. "
            "Restore it, or delete it and crawl with --fresh"
        ) from error


def bytes_at(position: Position, segment: bytes) -> bytes:
    return segment[position.offset : position.offset + position.length]
