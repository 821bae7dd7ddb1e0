"""The result of parsing a page or a file. Documents and `scrape` formats are built from it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from scrapix_scrapy.content.head import Head
from scrapix_scrapy.content.language import language_of
from scrapix_scrapy.content.schema import StructuredData
from scrapix_scrapy.content.split.sections import Section
from scrapix_scrapy.content.template import Match

if TYPE_CHECKING:
    from scrapix_scrapy.content.split.outline import Block

Syntax = Literal["html", "markdown", "plain"]


@dataclass
class ParseResult:
    """What was parsed from one page or file. A part that was not asked for is left empty."""

    syntax: Syntax
    head: Head = field(default_factory=Head)
    title: str = ""
    heading: str = ""
    top_level: str = ""
    content: str = ""
    links: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    """The feeds and sitemaps that the page names."""
    custom: dict[str, str] = field(default_factory=dict)
    html: str = ""
    images: list[str] = field(default_factory=list)
    markdown: str = ""
    schema: StructuredData = field(default_factory=lambda: StructuredData([], []))
    outline: list[dict[str, Any]] = field(default_factory=list)
    prose: float = 1
    sections: list[Section] = field(default_factory=list)
    blocks: "list[Block]" = field(default_factory=list)
    """A file's markdown, already divided, and with page numbers."""
    match: Match | None = None
    kept_share: float = 1
    """See `MainContent` for these two."""

    @property
    def language(self) -> str | None:
        return language_of(self.head.language, self.content)
