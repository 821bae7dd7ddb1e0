"""Scrapix for Scrapy: keep a search index in step with a website."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scrapix_scrapy.addon import Addon
    from scrapix_scrapy.content.extraction import Extraction, extract
    from scrapix_scrapy.content.markdown.converter import MarkdownConverter
    from scrapix_scrapy.errors import ConfigError, ScrapixError
    from scrapix_scrapy.library import CrawlResult, crawl, crawl_documents, search_index
    from scrapix_scrapy.spiders.base import ScrapixSpider, page

__version__ = "0.2.0"
__all__ = [
    "Addon",
    "ConfigError",
    "CrawlResult",
    "Extraction",
    "MarkdownConverter",
    "ScrapixError",
    "ScrapixSpider",
    "__version__",
    "crawl",
    "crawl_documents",
    "extract",
    "page",
    "search_index",
]

# Loaded on first use, so that a command pays only for what it needs.
_MODULE_OF = {
    "Addon": "scrapix_scrapy.addon",
    "ConfigError": "scrapix_scrapy.errors",
    "ScrapixError": "scrapix_scrapy.errors",
    "CrawlResult": "scrapix_scrapy.library",
    "crawl": "scrapix_scrapy.library",
    "crawl_documents": "scrapix_scrapy.library",
    "search_index": "scrapix_scrapy.library",
    "ScrapixSpider": "scrapix_scrapy.spiders.base",
    "page": "scrapix_scrapy.spiders.base",
    "Extraction": "scrapix_scrapy.content.extraction",
    "MarkdownConverter": "scrapix_scrapy.content.markdown.converter",
    "extract": "scrapix_scrapy.content.extraction",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
