"""Reading one page."""

from dataclasses import dataclass
from typing import Any

from scrapix_scrapy.config.crawl import CrawlConfig

Document = dict[str, Any]


@dataclass(frozen=True)
class Page:
    title: str
    heading: str
    """The first heading of the main content."""
    content: str
    """The main text, with whitespace collapsed."""
    documents: list[Document]
    """What goes in the index, before the job stamps it. Empty for a page with no text."""
    links: list[str]
    """Where `a[href]` leads, resolved and distinct, less those marked `rel=nofollow`."""
    canonical: str | None
    refresh: str | None
    """Where an immediate meta refresh leads."""
    robots: frozenset[str]
    """Lower-case directives of the `robots` and `scrapix` meta tags."""
    asks_password: bool


def read_page(
    text: str,
    url: str,
    config: CrawlConfig,
    media_type: str = "text/html",
    converter: type | None = None,
) -> Page:
    """Parse once and take all that the config asks for. Raises PageRefusedError past a limit."""
    raise NotImplementedError
