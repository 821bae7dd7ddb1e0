"""The part of an indexed page that an anchor leads to."""

import re
from collections.abc import Iterator
from itertools import dropwhile, groupby, takewhile
from typing import Any
from urllib.parse import unquote

from scrapix_scrapy.content.split.chunks import anchored, joined
from scrapix_scrapy.content.split.outline import Block, outline
from scrapix_scrapy.content.split.sections import Heading, Section
from scrapix_scrapy.exports.pages import (
    IndexedPage,
    anchor_of,
    content_of,
    heading_path_of,
    is_chunk,
    is_part,
    text_field,
)
from scrapix_scrapy.stores.index import Document


def section_at(page: IndexedPage, anchor: str) -> str | None:
    """With its subsections, as markdown if the page has that. None if the anchor is unknown."""
    anchor = unquote(anchor)
    blocks = list(anchored(outline(page.markdown), sections_in(page)))
    headings = {at: block.heading for at, block in enumerate(blocks) if block.heading}
    for at, heading in headings.items():
        if heading.anchor == anchor:
            return _markdown_from(blocks[at:], heading.level)
    if text := _parts_at(page, anchor) if is_part(page.first) else _text_at(page.first, anchor):
        return text
    # The index does not know every anchor, and most are made from their heading's words.
    for at, heading in headings.items():
        if _letters(heading.text) == _letters(anchor) != "":
            return _markdown_from(blocks[at:], heading.level)
    return None


def sections_in(page: IndexedPage) -> list[Section]:
    """The page's headings in order, with the anchors that its documents know."""
    headings = (heading for document in page.documents for heading in _headings(document))
    return [Section((heading,), "") for heading, _ in groupby(headings)]


def _headings(document: Document) -> Iterator[Heading]:
    if places := _places(document):
        for place in places:
            if "heading" in place and not place.get("entry"):
                yield Heading(place["level"], place["heading"], place.get("anchor"))
    elif (path := heading_path_of(document)) and "page_number" not in document:
        yield Heading(*path[-1], anchor_of(document) or None)


def _places(document: Document) -> list[dict[str, Any]]:
    places: list[dict[str, Any]] = document.get("_outline") or document.get("_headings") or []
    return places


def _markdown_from(blocks: list[Block], level: int) -> str:
    rest = takewhile(lambda block: not block.heading or block.heading.level > level, blocks[1:])
    return joined([blocks[0], *rest])


def _text_at(document: Document, anchor: str) -> str:
    """From a whole page, such as an entry of an API reference, which is no heading in markdown."""
    places = list(dropwhile(lambda place: place.get("anchor") != anchor, _places(document)))
    if not places:
        return ""
    end = next((it["start"] for it in places[1:] if it["level"] <= places[0]["level"]), None)
    return text_field(document, "content")[places[0]["start"] : end].strip()


def _parts_at(page: IndexedPage, anchor: str) -> str:
    documents = list(dropwhile(lambda each: anchor_of(each) != anchor, page.documents))
    if not documents:
        return ""
    path = heading_path_of(documents[0])

    def is_within(document: Document) -> bool:
        own = heading_path_of(document)
        is_below = 0 < len(path) < len(own) and own[: len(path)] == path
        return anchor_of(document) == anchor or (is_below and "page_number" not in document)

    texts, last = [], None
    for document in takewhile(is_within, documents):
        own = heading_path_of(document)
        if own and own != last and not is_chunk(document) and own[-1][1] != content_of(document):
            texts.append(own[-1][1])
        texts.append(
            text_field(document, "markdown") if is_chunk(document) else content_of(document)
        )
        last = own
    return "\n\n".join(texts)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
