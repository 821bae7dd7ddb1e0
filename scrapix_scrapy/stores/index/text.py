"""For back ends: a document's searchable text, and which documents count as one hit."""

import unicodedata
from typing import Any

from scrapix_scrapy.search.passages import HEADING_FIELDS, markdown_headings, other_text, text_in
from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.words import MATCH_END, MATCH_START


def columns(document: Document) -> tuple[str, str, str, str]:
    """A document's title, headings, content and all its other text, a spider's fields included."""
    markdown = document.get("markdown")
    headings = [document[name] for name in HEADING_FIELDS if name in document]
    if not headings and isinstance(markdown, str):
        headings = [text for _, text in markdown_headings(markdown)]
    return (
        _indexable(document.get("title")),
        _indexable(headings),
        _indexable(document.get("content", markdown)),
        _indexable(other_text(document)),
    )


def group(document: Document) -> str:
    """Documents of one group make one hit: a DocSearch section, or else a page."""
    name = "url" if "hierarchy_lvl0" in document else "parent_document_id"
    return str(document.get(name) or document["uid"])


def _indexable(value: Any) -> str:
    text = text_in(value)
    for reserved in ("\0", MATCH_START, MATCH_END):
        text = text.replace(reserved, " ")
    return unicodedata.normalize("NFC", text)
