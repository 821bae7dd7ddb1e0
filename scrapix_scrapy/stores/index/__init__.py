"""Search indexes: the interface, the registry of back ends, and the two built-in ones."""

from scrapix_scrapy.stores.index.base import Document, Hit, Index, IndexRequestError, IndexSpec
from scrapix_scrapy.stores.index.registry import open_index, open_index_by_uid

__all__ = [
    "Document",
    "Hit",
    "Index",
    "IndexRequestError",
    "IndexSpec",
    "open_index",
    "open_index_by_uid",
]
