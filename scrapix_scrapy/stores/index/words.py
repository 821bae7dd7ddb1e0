"""For back ends: the words of a query, and the snippet that shows where they matched."""

from scrapix_scrapy.search.query import query_words
from scrapix_scrapy.search.snippets import MATCH_END, MATCH_START, snippet

__all__ = ["MATCH_END", "MATCH_START", "query_words", "snippet"]
