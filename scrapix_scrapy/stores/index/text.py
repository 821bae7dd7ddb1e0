"""A document's searchable text, and which documents count as one hit."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.words import MATCH_END, MATCH_START

# Scripts written without spaces (Thai, Lao, Burmese, Khmer, kana, Han, and Hangul for its
# particles) are indexed a character at a time, and searched as phrases.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]+"
)
GAP = "\x1f"
"""Separates the characters of such a script. It is removed from snippets."""

_HEADINGS = (
    *(f"h{level}" for level in range(1, 7)),
    *(f"hierarchy_lvl{level}" for level in range(7)),
)
_NOT_SEARCHED_AS_OTHER = {
    *_HEADINGS,
    *(f"hierarchy_radio_lvl{level}" for level in range(7)),
    *("title", "content", "content_overflow", "markdown", "page_markdown", "heading_path"),
    *("uid", "url", "domain", "source", "urls_tags", "language", "crawled_at"),
    *("metadata", "schema", "parent_document_id", "page_block", "anchor", "block_url"),
}
_DOCSEARCH_FIELDS = {"type", "level", "position", "page_rank"}
_FENCE_OR_HEADING = re.compile(r"\n(?:(`{3,}|~{3,})|#{1,6} ([^\n]*))")
_LINK_TARGET = re.compile(r"\]\([^()]*\)")


def columns(document: Document) -> tuple[str, str, str, str]:
    """A document's title, headings, content and all its other text, a spider's fields included."""
    own_fields = document.keys() - _NOT_SEARCHED_AS_OTHER - set(document.get("_fields") or ())
    if "hierarchy_lvl0" in document:
        own_fields -= _DOCSEARCH_FIELDS
    markdown = document.get("markdown")
    headings = [document[name] for name in _HEADINGS if name in document]
    if not headings and isinstance(markdown, str):
        headings = list(_markdown_headings(markdown))
    return (
        indexable(document.get("title")),
        indexable(headings),
        indexable(document.get("content", markdown)),
        indexable([v for k, v in document.items() if k in own_fields and str(k)[:1] != "_"]),
    )


def group(document: Document) -> str:
    """Documents of one group make one hit: a DocSearch section, or else a page."""
    name = "url" if "hierarchy_lvl0" in document else "parent_document_id"
    return str(document.get(name) or document["uid"])


def _markdown_headings(markdown: str) -> Iterator[str]:
    open_fence = ""
    for fence, heading in _FENCE_OR_HEADING.findall("\n" + markdown):
        if open_fence:
            open_fence = "" if fence.startswith(open_fence) else open_fence
        elif fence:
            open_fence = fence
        else:
            yield _LINK_TARGET.sub(" ", heading)


def indexable(value: Any) -> str:
    text = "\n".join(_texts(value))
    for reserved in ("\0", GAP, MATCH_START, MATCH_END):
        text = text.replace(reserved, " ")
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    return UNSPACED.sub(lambda run: GAP + GAP.join(run[0]) + GAP, text)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)
