"""Indexed documents as files for other programs. Memory use is constant, and writes are atomic."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.exports.changes import Feed, History, document_rows
from scrapix_scrapy.exports.llms_txt import write_llms_txt
from scrapix_scrapy.exports.markdown_tree import write_markdown_tree
from scrapix_scrapy.exports.output import write_lines
from scrapix_scrapy.exports.pagefind import write_pagefind
from scrapix_scrapy.exports.parquet import write_parquet
from scrapix_scrapy.exports.rag import MAX_CHARS, By, rag_rows
from scrapix_scrapy.search.filters import Filter, parse_filter
from scrapix_scrapy.stores.index import Document

__all__ = ["FORMATS", "Format", "export", "export_changes"]

Format = Literal["jsonl", "rag", "parquet", "markdown", "llms-txt", "pagefind"]
FORMATS: tuple[Format, ...] = get_args(Format)


def export(
    documents: Iterable[Document],
    format: Format,
    output: Path,
    *,
    by: By = None,
    max_chars: int = MAX_CHARS,
    min_chars: int | None = None,
    filter: Filter | None = None,
) -> int:
    """Write documents, given in any order, and return how many rows or pages that made.

    `by` makes a `rag` row of each page or chunk; unset, each document is a row. `max_chars` and
    `min_chars` bound the chunks that are cut here, from pages that the index holds whole. `filter`
    is an expression as in a search. `-` is standard output.
    """
    _check(format, FORMATS, by, max_chars)
    is_wanted = parse_filter(filter)
    documents = (document for document in documents if is_wanted(document))
    match format:
        case "jsonl":
            return write_lines(documents, output)
        case "rag":
            return write_lines(rag_rows(documents, by, max_chars, min_chars), output)
        case "parquet":
            return write_parquet(documents, output)
        case "markdown":
            return write_markdown_tree(documents, output)
        case "llms-txt":
            return write_llms_txt(documents, output)
        case "pagefind":
            return write_pagefind(documents, output)


def export_changes(
    deletions: Iterable[Document],
    upserts: Iterable[Document],
    format: Literal["jsonl", "rag"],
    output: Path,
    *,
    by: By = None,
    max_chars: int = MAX_CHARS,
    min_chars: int | None = None,
    filter: Filter | None = None,
    history: History | None = None,
) -> int:
    """Write what brings an earlier `export` with the same options up to date. Returns the lines.

    A deletion has the `uid` and `url` of a document that left the index. `upserts` has every
    document of each new or changed page. With a `history`, only the rows that differ are written.
    """
    _check(format, ("jsonl", "rag"), by, max_chars)
    rows = partial(rag_rows, by=by, max_chars=max_chars, min_chars=min_chars)
    feed = Feed(
        rows if format == "rag" else document_rows,
        by,
        cuts_chunks=format == "rag" and by != "page",
        is_wanted=parse_filter(filter),
        history=history or History(),
    )
    return write_lines(feed.lines(deletions, upserts), output)


def _check(format: str, formats: tuple[str, ...], by: By, max_chars: int) -> None:
    if format not in formats:
        raise ConfigError(f"The format must be one of {', '.join(formats)}, not {format!r}")
    if by not in (None, "page", "chunk"):
        raise ConfigError(f"An export can be by page or by chunk, not by {by!r}")
    if by is not None and format != "rag":
        raise ConfigError(f"Only the rag format can be by {by}")
    if max_chars < 100:
        raise ConfigError("A chunk must be allowed at least 100 characters")
