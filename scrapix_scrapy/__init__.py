"""Scrapix for Scrapy: keep a search index in step with a website."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scrapix_scrapy.content.extraction import Extraction, extract
    from scrapix_scrapy.content.markdown.converter import MarkdownConverter

__version__ = "0.1.0"
__all__ = ["Extraction", "MarkdownConverter", "__version__", "extract"]

# Loaded on first use, so that a command pays only for what it needs.
_MODULE_OF = {
    "Extraction": "scrapix_scrapy.content.extraction",
    "MarkdownConverter": "scrapix_scrapy.content.markdown.converter",
    "extract": "scrapix_scrapy.content.extraction",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
