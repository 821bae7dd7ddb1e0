"""Page titles without the name of their site, which is what many of them share."""

import re
import sqlite3
from collections.abc import Iterator

_SEPARATOR = re.compile(r" (?:[-|/\u2013\u2014\u00b7\u2022\u00ab\u00bb]|::) |: | ?\uff5c ?")
_MAX_SEPARATORS = 4
# An index may hold several versions of a site, each with its number in its name.
_SHARE_OF_LAST_PART = 0.3
_SHARE_OF_OTHERS = 0.7


class SiteNames:
    """Is shown every title first, and can then shorten each."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute("CREATE TABLE affixes (host, affix, pages, PRIMARY KEY (host, affix))")

    def add(self, host: str, title: str) -> None:
        self._db.executemany(
            "INSERT INTO affixes VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET pages = pages + 1",
            ((host, affix) for affix in {"", *(affix for affix, _, _ in _splits(title))}),
        )

    def split(self, host: str, title: str, declared: str) -> tuple[str, str]:
        """The page's own title, and the site's name or nothing. `declared` is `og:site_name`."""
        total = self._pages(host, "")
        for affix, own, name in _splits(title):
            is_last_part = affix.startswith("$") and not _SEPARATOR.search(name)
            share = _SHARE_OF_LAST_PART if is_last_part else _SHARE_OF_OTHERS
            if name == declared or self._pages(host, affix) >= max(2, share * total):
                return own, name
        return title, ""

    def _pages(self, host: str, affix: str) -> int:
        query = "SELECT pages FROM affixes WHERE host = ? AND affix = ?"
        return int(self._db.execute(query, (host, affix)).fetchone()[0])


def _splits(title: str) -> Iterator[tuple[str, str, str]]:
    """A key, the page's part and the site's: the longest ending first, and then the beginning."""
    marks = list(_SEPARATOR.finditer(title))
    for mark in marks[-_MAX_SEPARATORS:]:
        own, name = title[: mark.start()], title[mark.end() :]
        if own and name and mark[0] != ": ":
            yield f"${name}", own, name
    for mark in marks[:1]:
        if (name := title[: mark.start()]) and (own := title[mark.end() :]):
            yield f"^{name}", own, name
