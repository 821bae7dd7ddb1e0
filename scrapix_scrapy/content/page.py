"""Parsing one page into the documents, links and directives that a crawl needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.documents import (
    Document,
    applies,
    base_document,
    owned_uid,
    without_unset,
)
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.parse import Part, read
from scrapix_scrapy.content.result import ParseResult
from scrapix_scrapy.content.shells import LITTLE_TEXT, is_shell, own_text_length
from scrapix_scrapy.content.split.blocks import block_documents
from scrapix_scrapy.content.split.docsearch import docsearch_records, with_chunks
from scrapix_scrapy.content.split.lengths import content_fields
from scrapix_scrapy.content.template import Match, Template

__all__ = ["Document", "ParsedPage", "read_page"]

MAX_REPEATED_LENGTH = 2000
"""A longer `custom` value is only on the first document of a split page."""

_PARTS_NEEDED: dict[str, set[Part]] = {
    "metadata": set(),
    "markdown": {"markdown"},
    "schema_": {"schema"},
    "custom_selectors": {"custom"},
    "block_split": {"sections"},
    "docsearch": {"sections", "top_level"},
    "chunks": {"sections", "markdown"},
}


@dataclass(frozen=True)
class ParsedPage:
    title: str
    heading: str
    """The first heading of the main content."""
    content: str
    """The main text, with whitespace collapsed."""
    documents: list[Document]
    """What goes in the index, before the job adds its own fields. Empty for a page with no text."""
    links: list[str]
    """The pages that it names, resolved and distinct, less those marked `rel=nofollow`."""
    lists: list[str]
    """The feeds and sitemaps that it names."""
    canonical: str | None
    refresh: str | None
    """Where an immediate meta refresh leads."""
    robots: frozenset[str]
    """Lower-case directives of the `robots` and `scrapix` meta tags."""
    asks_password: bool
    is_shell: bool = False
    """It has almost no text, and has scripts that may add some."""
    match: Match | None = None
    kept_share: float = 1
    """See `MainContent` for these two."""


def read_page(
    text: str | FileText,
    url: str,
    config: CrawlConfig,
    media_type: str = "text/html",
    converter: type | None = None,
    template: Template | None = None,
) -> ParsedPage:
    """Parse once and take all that the config asks for. Raises PageRefusedError past a limit."""
    features = {
        name for name in _PARTS_NEEDED if applies(getattr(config.features, name), url, config)
    }
    parts = {part for name in features for part in _PARTS_NEEDED[name]}
    parsed = read(text, url, config, media_type, {"links", "outline", *parts}, converter, template)
    html = text if isinstance(text, str) and parsed.syntax == "html" else ""
    shell = bool(html) and len(parsed.content) < LITTLE_TEXT and is_shell(html)
    if shell and "javascript" in parsed.content.lower() and not own_text_length(html):
        # Its only text is a notice that JavaScript is required.
        parsed.content = ""
    return ParsedPage(
        title=parsed.title,
        heading=parsed.heading,
        content=parsed.content,
        documents=_documents(parsed, url, config, features) if parsed.content else [],
        links=parsed.links,
        lists=parsed.lists,
        canonical=parsed.head.canonical,
        refresh=parsed.head.refresh,
        robots=parsed.head.robots,
        asks_password=parsed.head.asks_password,
        is_shell=shell,
        match=parsed.match,
        kept_share=parsed.kept_share,
    )


def _documents(
    parsed: ParseResult, url: str, config: CrawlConfig, features: set[str]
) -> list[Document]:
    shared = base_document(url, config) | without_unset(
        {
            "title": parsed.title,
            "language": parsed.language,
            "_prose": parsed.prose if parsed.prose < 1 else None,
            "metadata": parsed.head.metadata if "metadata" in features else None,
        }
    )
    schema = config.features.schema_
    once = without_unset(
        {
            "markdown": parsed.markdown if features & {"markdown", "chunks"} else None,
            **(parsed.schema.document_fields(schema) if schema else {}),
            "custom": parsed.custom,
        }
    )
    custom = {name: it for name, it in parsed.custom.items() if len(it) <= MAX_REPEATED_LENGTH}
    documents = [
        shared
        | without_unset({"custom": custom})
        | piece
        | {
            "uid": owned_uid(piece["uid"], config),
            "parent_document_id": shared["uid"],
            "page_block": number,
        }
        for number, piece in enumerate(_pieces(parsed, shared, config, features))
    ]
    if not documents:
        if any("anchor" in place for place in parsed.outline):
            once["_outline"] = parsed.outline
        return [shared | content_fields(parsed.content) | once]
    if "markdown" in documents[0]:
        once["page_markdown"] = once.pop("markdown")
    documents[0] |= once
    return documents


def _pieces(
    parsed: ParseResult, page: Document, config: CrawlConfig, features: set[str]
) -> Iterable[Document]:
    """The fields that differ between the documents of a split page."""
    chunks = _chunks(parsed, page, config) if "chunks" in features else None
    if "docsearch" in features and (docsearch := config.features.docsearch):
        top_level = parsed.top_level or docsearch.lvl0_default
        records = docsearch_records(page, parsed.sections, top_level)
        if chunks is None:
            return records
        return with_chunks(records, (it | {"uid": owned_uid(it["uid"], config)} for it in chunks))
    if chunks is not None:
        return chunks
    if "block_split" in features:
        return block_documents(page, parsed.sections)
    return ()


def _chunks(parsed: ParseResult, page: Document, config: CrawlConfig) -> Iterable[Document]:
    from scrapix_scrapy.content.split.chunks import chunk_documents

    options = config.features.chunks
    assert options
    return chunk_documents(
        page,
        parsed.blocks or parsed.markdown,
        parsed.sections,
        options.max_chars,
        is_markdown=parsed.syntax != "plain",
        least=options.min_chars,
    )
