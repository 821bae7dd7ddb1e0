"""Pages put together again from their documents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Self
from urllib.parse import unquote

import orjson

from scrapix_scrapy.content.documents import FIELD_NAMES
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.urls.identity import without_anchor

_SCHEMA = """
CREATE TABLE documents (url, page, block, json);
CREATE INDEX in_order ON documents (url, page, block);
"""


@dataclass(frozen=True)
class IndexedPage:
    documents: list[Document]
    """The page's one document, or its blocks, chunks or DocSearch records in order."""

    @classmethod
    def of(cls, documents: Iterable[Document]) -> Self:
        """From one page's documents, in any order."""
        return cls(sorted(documents, key=block_number))

    @property
    def first(self) -> Document:
        return self.documents[0]

    @property
    def id(self) -> str:
        return page_id(self.first)

    @property
    def url(self) -> str:
        return page_address(self.first)

    @property
    def title(self) -> str:
        """A section's title is the page's, then its own heading."""
        first = self.first
        title = text_field(first, "title") or text_field(first, "hierarchy_lvl1")
        return title.removesuffix(f" - {_deepest(first, 'h', 2)}") if is_part(first) else title

    @property
    def description(self) -> str:
        return self._meta("description")

    @property
    def site_name(self) -> str:
        return self._meta("site_name")

    def _meta(self, name: str) -> str:
        metadata = self.first.get("metadata")
        return text_field(metadata, name) if isinstance(metadata, dict) else ""

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, map(content_of, self.documents)))

    @property
    def markdown(self) -> str:
        """Plain text where the crawl made no markdown."""
        if is_chunk(self.first):
            return text_field(self.first, "page_markdown") or "\n\n".join(map(body, self.documents))
        return text_field(self.first, "markdown") or self.text


def pages(documents: Iterable[Document]) -> Iterator[IndexedPage]:
    """In the order of their URLs, sorted on disk."""
    with scratch_database(_SCHEMA) as db:
        db.executemany(
            "INSERT INTO documents VALUES (?, ?, ?, ?)",
            (
                (page_address(each), page_id(each), block_number(each), orjson.dumps(each))
                for each in documents
            ),
        )
        rows = db.execute("SELECT page, json FROM documents ORDER BY url, page, block")
        for _, group in groupby(rows, key=lambda row: row[0]):
            yield IndexedPage([orjson.loads(json) for _, json in group])


def text_field(document: Document, name: str) -> str:
    """A field that should be text. Spiders and other writers may have put anything there."""
    value = document.get(name)
    return value if isinstance(value, str) else ""


def is_part(document: Document) -> bool:
    return bool(text_field(document, "parent_document_id"))


def is_chunk(document: Document) -> bool:
    return is_part(document) and "heading_path" in document


def page_id(document: Document) -> str:
    return text_field(document, "parent_document_id") or str(document["uid"])


def page_address(document: Document) -> str:
    """The URL of a DocSearch record ends in its anchor."""
    url = text_field(document, "url")
    return without_anchor(url) if "hierarchy_lvl0" in document else url


def heading_path_of(document: Document) -> list[tuple[int, str]]:
    """The level and text of each heading that a part is under."""
    prefix = "hierarchy_lvl" if "hierarchy_lvl0" in document else "h"
    texts = ((level, text_field(document, f"{prefix}{level}")) for level in range(1, 7))
    return [(level, text) for level, text in texts if text]


def anchor_of(document: Document) -> str:
    """As the page's id. A DocSearch record holds it as a URL's fragment."""
    anchor = text_field(document, "anchor")
    return unquote(anchor.removeprefix("#")) if "hierarchy_lvl0" in document else anchor


def fields_of(document: Document) -> Document:
    """Those that it has from the config's `sections`."""
    names = document.get(FIELD_NAMES)
    return {name: it for name, it in document.items() if isinstance(names, list) and name in names}


def content_of(document: Document) -> str:
    """A DocSearch record may be no more than its heading."""
    return text_field(document, "content") or _deepest(document, "hierarchy_lvl", 1)


def _deepest(document: Document, prefix: str, least: int) -> str:
    headings = (text_field(document, f"{prefix}{level}") for level in range(6, least - 1, -1))
    return next(filter(None, headings), "")


def body(document: Document) -> str:
    """The document's own text, as markdown if it has that. A first block's is the whole page's."""
    has_own = is_chunk(document) or not is_part(document)
    return (has_own and text_field(document, "markdown")) or content_of(document)


def block_number(document: Document) -> int:
    number = document.get("page_block")
    return number if isinstance(number, int) else 0
