"""Rows for a vector store."""

from collections.abc import Iterable, Iterator
from math import hypot
from typing import Any, Literal

from scrapix_scrapy.content.documents import CHUNKS, without_unset
from scrapix_scrapy.exports.pages import (
    IndexedPage,
    anchor_of,
    body,
    content_of,
    fields_of,
    heading_path_of,
    is_part,
    page_address,
    page_id,
    pages,
    text_field,
)
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.vectors import vector_of
from scrapix_scrapy.urls.identity import document_uid

By = Literal["page", "chunk"] | None
Row = dict[str, Any]

MAX_CHARS = 2000
_EXCERPT_CHARACTERS = 200


def rag_rows(
    documents: Iterable[Document], by: By, max_chars: int, min_chars: int | None = None
) -> Iterator[Row]:
    if by == "page":
        yield from map(_page_row, pages(documents))
        return
    for document in documents:
        if CHUNKS in document:
            yield from _carried_rows(document)
        elif by == "chunk" and not is_part(document):
            yield from _chunk_rows(document, max_chars, min_chars)
        else:
            yield _document_row(document)


def _page_row(page: IndexedPage) -> Row:
    row = _row(page.first, page.markdown, page.text)
    vectors = list(filter(None, map(vector_of, page.documents)))
    if len(vectors) > 1:
        row["embedding"] = _mean(vectors)
    return row | {"id": page.id, "url": page.url, "title": page.title}


def _mean(vectors: list[list[float]]) -> list[float]:
    total = [sum(values) for values in zip(*vectors, strict=False)]
    length = hypot(*total) or 1
    return [round(value / length, 6) for value in total]


def _document_row(document: Document) -> Row:
    row = _row(document, body(document), content_of(document))
    if is_part(document):
        anchor = anchor_of(document)
        row["metadata"] |= {
            "page_id": page_id(document),
            "chunk": document.get("page_block", 0),
            "heading_path": document.get("heading_path")
            or [it for _, it in heading_path_of(document)],
        }
        if anchor:
            row["metadata"]["anchor"] = anchor
            row["url"] = text_field(document, "block_url") or row["url"]
    return row


def _carried_rows(record: Document) -> Iterator[Row]:
    from scrapix_scrapy.content.split.outline import plain_text

    page = {name: value for name, value in record.items() if not name.startswith("hierarchy_")}
    page |= {"url": page_address(record), "anchor": None, "_vectors": None}
    for chunk in record[CHUNKS]:
        yield _document_row(page | chunk | {"content": plain_text(chunk["markdown"])})


def _chunk_rows(document: Document, max_chars: int, min_chars: int | None) -> Iterator[Row]:
    from scrapix_scrapy.content.split.chunks import chunk_documents
    from scrapix_scrapy.exports.anchors import sections_in

    page = {"url": text_field(document, "url"), "title": text_field(document, "title")}
    chunks = chunk_documents(
        page,
        body(document),
        sections_in(IndexedPage([document])),
        max_chars,
        is_markdown=bool(text_field(document, "markdown")),
        least=min_chars,
    )
    for number, chunk in enumerate(chunks):
        # Records that a spider made from one URL can hold the same text.
        uid = document_uid(f"{document['uid']} {chunk['uid']}")
        place = {"uid": uid, "parent_document_id": document["uid"], "page_block": number}
        # The page's vector does not represent one of its chunks.
        yield _document_row(document | chunk | place | {"_vectors": None})


def _row(document: Document, content: str, text: str) -> Row:
    """A section's fields are in `metadata` too, as many stores keep nothing else."""
    fields = fields_of(document)
    known = without_unset({name: document.get(name) for name in ("source", "language", "custom")})
    metadata = {"domain": text_field(document, "domain"), "excerpt": excerpt(text)}
    return {
        "id": document["uid"],
        "url": text_field(document, "url"),
        "title": text_field(document, "title") or text_field(document, "hierarchy_lvl1"),
        "content": content,
        **fields,
        "metadata": metadata | known | fields,
        "timestamp": document.get("crawled_at"),
    } | ({"embedding": vector} if (vector := vector_of(document)) else {})


def excerpt(text: str) -> str:
    start = " ".join(text[: 10 * _EXCERPT_CHARACTERS].split())
    if len(start) <= _EXCERPT_CHARACTERS:
        return start
    space = start.rfind(" ", _EXCERPT_CHARACTERS // 2, _EXCERPT_CHARACTERS)
    return start[: space if space > 0 else _EXCERPT_CHARACTERS - 1] + "…"
