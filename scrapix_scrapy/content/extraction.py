"""A page's main content, without a crawl."""

from dataclasses import dataclass
from functools import cache

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.parse import read
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.urls.identity import resolve


@dataclass(frozen=True)
class Extraction:
    title: str
    content: str
    """The main text, with whitespace collapsed."""
    markdown: str


@cache
def _default_config() -> CrawlConfig:
    return CrawlConfig(start_urls=["https://example.com/"])


def extract(html: str, url: str) -> Extraction:
    """What a crawl with default settings makes of a page when it has no template for its site.

    `url` makes its links absolute. With an empty one, relative links are kept as text.
    """
    address = resolve(url, url) if url else "about:blank"
    if address is None:
        raise ConfigError(f"{url!r} is not a whole URL that starts with http:// or https://")
    parsed = read(html, address, _default_config(), "text/html", {"markdown"})
    return Extraction(parsed.title, parsed.content, parsed.markdown)
