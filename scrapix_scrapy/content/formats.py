"""The output formats of `scrape` and `parse`."""

from collections.abc import Callable, Iterable
from typing import Any

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Schema
from scrapix_scrapy.content.documents import without_unset
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.parse import Part, read
from scrapix_scrapy.content.result import ParseResult
from scrapix_scrapy.content.split.blocks import blocks_of
from scrapix_scrapy.errors import ConfigError

_PART_NEEDED: dict[str, Part | None] = {
    "markdown": "markdown",
    "content": None,
    "html": "html",
    "raw_html": None,
    "links": "all_links",
    "images": "images",
    "metadata": None,
    "schema": "schema",
    "blocks": "sections",
}
FORMATS = tuple(_PART_NEEDED)


def view_page(
    text: str | FileText,
    url: str,
    config: CrawlConfig,
    formats: Iterable[str],
    media_type: str = "text/html",
) -> dict[str, Any]:
    """A key for each format, and `language` where it is known."""
    names = ["raw_html" if name == "rawhtml" else name for name in formats]
    for name in names:
        if name not in FORMATS:
            raise ConfigError(f"{name!r} is not a format: choose from {', '.join(FORMATS)}")
    parts = {part for name in names if (part := _PART_NEEDED[name])}
    parsed = read(text, url, config, media_type, parts)
    views: dict[str, Callable[[], Any]] = {
        "markdown": lambda: parsed.markdown,
        "content": lambda: parsed.content,
        "html": lambda: parsed.html,
        "raw_html": lambda: text.encode(errors="replace").decode() if isinstance(text, str) else "",
        "links": lambda: [config.rewriter.public(link) for link in parsed.links],
        "images": lambda: parsed.images,
        "metadata": lambda: _metadata(parsed, config),
        "schema": lambda: parsed.schema.view(config.features.schema_ or Schema()),
        "blocks": lambda: _blocks(parsed),
    }
    return {name: views[name]() for name in names} | without_unset({"language": parsed.language})


def _metadata(parsed: ParseResult, config: CrawlConfig) -> dict[str, Any]:
    meta, canonical = parsed.head.meta, parsed.head.canonical

    def under(prefix: str) -> dict[str, str]:
        return {name[len(prefix) :]: meta[name] for name in meta if name.startswith(prefix)}

    return {
        "title": parsed.title or None,
        "description": meta.get("description") or meta.get("og:description"),
        "author": meta.get("author") or meta.get("article:author"),
        "keywords": [word.strip() for word in meta.get("keywords", "").split(",") if word.strip()],
    } | without_unset(
        {
            "canonical_url": canonical and config.rewriter.public(canonical),
            "published_date": meta.get("article:published_time") or meta.get("date"),
            "open_graph": under("og:"),
            "twitter": under("twitter:"),
        }
    )


def _blocks(parsed: ParseResult) -> list[dict[str, Any]]:
    return [
        {"index": index, "content": text}
        | section.heading_fields
        | without_unset(
            {
                "anchor": section.anchor,
                "page_number": section.page,
                "heading": section.path[-1].text if section.path else None,
                "heading_level": section.path[-1].level if section.path else None,
            }
        )
        for index, (section, text) in enumerate(blocks_of(parsed.sections))
    ]
