"""DocSearch records as Meilisearch holds them.

Their front ends query Meilisearch directly and put its text in the page as HTML. So the text is
escaped on its way in, and is plain again wherever Scrapix reads it.
"""

import html
import re

from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.words import MATCH_END, MATCH_START

ESCAPED_FIELDS = "_escaped"
"""Names the fields that escaping changed. A record of 0.1.0 has none, and is read as it is."""

_TOP_LEVELS = ("hierarchy_lvl0", "hierarchy_radio_lvl0")
_SHOWN = (
    "content",
    *(f"hierarchy_{kind}lvl{level}" for kind in ("", "radio_") for level in range(7)),
)
_AMPERSAND = re.compile(r"&#?\w{1,32};?")
_MARKS = f"[{MATCH_START}{MATCH_END}]*"
# A query may match the name of an entity, or the start of it.
_ENTITY = re.compile(f"&([{MATCH_START}{MATCH_END}a-z]{{2,8}});")
_SIGNS = {"lt": "<", "gt": ">", "amp": "&"}


def escaped(document: Document) -> Document:
    """Other documents, and records that a spider built itself, are returned as they are."""
    if "hierarchy_lvl0" not in document or "parent_document_id" not in document:
        return document
    changed = {
        name: safe
        for name in _SHOWN
        if isinstance(text := document.get(name), str)
        # meilisearch-docsearch shows the top level as text, where an entity would be seen.
        and (name not in _TOP_LEVELS or "<" in text)
        and (safe := _escape(text)) != text
    }
    return document | changed | {ESCAPED_FIELDS: list(changed)} if changed else document


def unescaped(document: Document) -> Document:
    """The document as it was given to `escaped`. A hit's `_formatted` copy is restored too."""
    if not isinstance(names := document.get(ESCAPED_FIELDS), list):
        return document
    plain = _unescape_fields(document, names)
    if isinstance(formatted := document.get("_formatted"), dict):
        plain["_formatted"] = _unescape_fields(formatted, names)
    return plain


def _escape(text: str) -> str:
    """An `&` that starts no entity is left, since Meilisearch would index `amp` as a word."""

    def ampersand(found: re.Match[str]) -> str:
        return found[0] if html.unescape(found[0]) == found[0] else f"&amp;{found[0][1:]}"

    return _AMPERSAND.sub(ampersand, text).replace("<", "&lt;").replace(">", "&gt;")


def _unescape_fields(document: Document, names: list[str]) -> Document:
    return {
        name: _ENTITY.sub(_sign, value) if name in names and isinstance(value, str) else value
        for name, value in document.items()
        if name != ESCAPED_FIELDS
    }


def _sign(entity: re.Match[str]) -> str:
    return _SIGNS.get(re.sub(_MARKS, "", entity[1]), entity[0])
