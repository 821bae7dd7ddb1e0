"""A page's items on their way through the item pipelines."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.stores.duplicates import KeptPage
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.documents import Documents
from scrapix_scrapy.worker.page.entries import unchanged
from scrapix_scrapy.worker.page.results import Extracted, Indexed, NoDocuments, Reading, Result

_STAMPS = ("crawled_at", "_crawl_job_id", "_spider")
_NOT_YET = Extracted(Reading(), [])


class PageItems:
    """Collects what the pipelines make of one page's items, and turns that into its result."""

    def __init__(self, page: PageContext, documents: Documents) -> None:
        self.page, self._documents = page, documents
        self.extracted = _NOT_YET
        """For a spider's callback, it is known only after the items."""
        self._texts: list[tuple[str, str] | None] = []
        self.duplicate_check: asyncio.Future[KeptPage | None] | None = None
        """DedupPipeline's check, which all the page's items share."""
        self.vectors: asyncio.Future[dict[str, list[float]]] | None = None
        """AiPipeline's vectors for all the page's documents, by their text."""
        self._missing: dict[str, None] = {}
        self._digests: dict[str, str] = {}
        self._writes: list[Document] = []
        self._size = 0

    @property
    def is_from_index(self) -> bool:
        """The page answered 304, and its items are only for a feed."""
        return self.extracted.reading is None

    @property
    def is_extracted(self) -> bool:
        return self.extracted is not _NOT_YET

    @property
    def only_text(self) -> tuple[str, str] | None:
        """The content and title of the page's one item, to check for duplicates."""
        return self._texts[0] if len(self._texts) == 1 and self._digests else None

    def note_text(self, text: tuple[str, str] | None) -> None:
        self._texts = [*self._texts[:1], text]

    def complete(self, record: Document) -> Document:
        return self._documents.complete(self.page, record)

    @property
    def has_documents(self) -> bool:
        return bool(self._digests)

    def add_missing(self, fields: Iterable[str]) -> None:
        self._missing |= dict.fromkeys(fields)

    def add_document(self, fields: Document) -> bool:
        """Take a document for the index. Returns whether it differs from what the index has."""
        document = fields
        if not (self.extracted.documents and "uid" in fields):
            document = fields if self._documents.is_complete(fields) else self.complete(fields)
            document = {name: value for name, value in document.items() if value is not None}
        stamps = {name: document[name] for name in _STAMPS if name in document}
        packed = _without_stamps(document)
        uid = document["uid"]
        if uid in self._digests:
            raise PageRefusedError(f"two records have the URL {document['url']}: give each a `key`")
        self._digests[uid] = xxh3_64_hexdigest(packed)
        if self.page.previous.documents.get(uid, [""])[0] == self._digests[uid]:
            return False
        self._writes.append(orjson.loads(packed) | stamps)
        self._size += len(packed)
        return True

    def add_unindexed(self, body: bytes) -> None:
        """In a job with no index, the response tells whether a page with items has changed."""
        self._digests = self._digests or {self.page.task.key: xxh3_64_hexdigest(body)}

    def result(self, job: str) -> Result:
        reading = self.extracted.reading
        if reading is None:
            return unchanged(self.page, job)
        if self._missing:
            missing = (*reading.missing, *self._missing)
            reading = replace(reading, missing=missing, is_repeatable=False)
        if self.duplicate_check and (kept := self.duplicate_check.result()):
            duplicate_of = [kept.key, kept.text_hash]
            return NoDocuments("duplicate", f"duplicate of {kept.url}", reading, duplicate_of)
        if not self._digests:
            reading = replace(reading, is_repeatable=False)
            return NoDocuments("skipped", self.extracted.reason_if_empty, reading)
        return Indexed(reading, self._digests, self._writes, self._size)


def document_digest(document: Document) -> str:
    """As the ledger holds it."""
    return xxh3_64_hexdigest(_without_stamps(document))


def _without_stamps(document: Document) -> bytes:
    return as_json({name: value for name, value in document.items() if name not in _STAMPS})


def as_json(document: Document) -> bytes:
    try:
        return orjson.dumps(document, default=_plain, option=orjson.OPT_SORT_KEYS)
    except TypeError as error:
        raise PageRefusedError(f"a document is not JSON: {error}") from None


def _plain(value: object) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError
