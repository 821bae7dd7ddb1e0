"""The documents that jobs have replaced or deleted, kept so that a job can be rolled back."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import orjson

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.archive import warc
from scrapix_scrapy.stores.archive.segments import Segments, new_segment_name
from scrapix_scrapy.stores.index import Document, Index

FORMAT = 1


class EarlierVersion(NamedTuple):
    job: str
    """The job that went on to write or delete the uid."""
    uid: str
    document: Document | None
    """None if the index did not have it."""


class UndoLog:
    """Each segment is one WARC `resource` record of JSON, for one batch of one job."""

    def __init__(self, segments: Segments) -> None:
        self._segments = segments

    def save(self, job: str, index: Index, uids: Sequence[str]) -> None:
        """Call it before the job changes these uids. Safe to repeat: the first version counts."""
        found = {document["uid"]: document for document in index.get(uids)}
        earlier = {
            uid: found.get(uid) for uid in uids if found.get(uid, {}).get("_crawl_job_id") != job
        }
        if earlier:
            payload = orjson.dumps({"format": FORMAT, "job": job, "documents": earlier})
            target = {"WARC-Target-URI": f"urn:scrapix:job:{job}"}
            record = warc.pack("resource", datetime.now(UTC), "application/json", target, payload)
            self._segments.put(new_segment_name(), record)

    def versions(self) -> Iterator[EarlierVersion]:
        """Oldest first."""
        for name in self._segments.names():
            where = f"{self._segments.location}/{name}"
            try:
                [record] = warc.unpack(self._segments.get(name) or b"")
                saved = orjson.loads(record.block)
            except (warc.DamagedError, ValueError) as error:
                raise ScrapixError(f"{where} is damaged: restore it, or delete it") from error
            if saved["format"] > FORMAT:
                raise ScrapixError(f"{where} has format {saved['format']}: upgrade scrapix-scrapy")
            for uid, document in saved["documents"].items():
                yield EarlierVersion(saved["job"], uid, document)

    def clear(self) -> None:
        """Nothing may write meanwhile."""
        for name in self._segments.names():
            self._segments.delete(name)
        self._segments.sweep()
