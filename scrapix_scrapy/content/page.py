"""Reading one page."""

from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.content.head import read_head
from scrapix_scrapy.content.links import base_url, followed_links
from scrapix_scrapy.content.main_content import main_content
from scrapix_scrapy.content.text import text_of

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
    from html_to_markdown import ConversionOptions, convert

    tree = LexborHTMLParser(text)
    base = base_url(tree, url)
    head = read_head(tree, base)
    links = followed_links(tree, base)
    asks_password = tree.css_first("input[type=password i]") is not None
    root = main_content(tree, config.content)
    first = root.css_first("h1, h2, h3, h4, h5, h6")
    heading = text_of(first) if first else ""
    title, content = head.title or heading, text_of(root)
    document = base_document(url, config) | {"title": title, "content": content}
    if is_on(config.features.markdown):
        options = ConversionOptions(extract_metadata=False, base_url=base)
        document["markdown"] = convert(root.html or "", options).content
    documents = [document] if content else []
    return Page(
        title,
        heading,
        content,
        documents,
        links,
        head.canonical,
        head.refresh,
        head.robots,
        asks_password,
    )
