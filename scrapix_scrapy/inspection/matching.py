"""The text filter of a job's report."""

import unicodedata
from urllib.parse import unquote

from scrapix_scrapy.urls.identity import page_url
from scrapix_scrapy.urls.pasted import pasted_urls


class TextFilter:
    """A part of a URL or a reason, in any case, encoded or not. It may be a whole pasted URL."""

    def __init__(self, text: str) -> None:
        urls = [page_url(url) for url in pasted_urls(text, routes=True)]
        if text.strip().startswith("/"):
            urls = [page_url(text.strip())]
        self._parts = {_folded(part) for part in (text.strip(), *urls)}

    def matches(self, url: str, reason: str = "") -> bool:
        if "" in self._parts:
            return True
        text = _folded(f"{url}\n{page_url(url) if '?' in url else ''}\n{reason}")
        return any(part in text for part in self._parts)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", unquote(text)).casefold()
