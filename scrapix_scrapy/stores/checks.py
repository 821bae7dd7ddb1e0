"""What past crawls found when they checked each page, for adaptive re-crawls."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson

from scrapix_scrapy.stores.state.base import StateStore

CHECKS_TABLE = "checks"
_SITE_KEY = "site"


class PageHistory(NamedTuple):
    """The order of the fields is stored."""

    checked_at: float
    """When the last job that got an answer for the page began."""
    date: float | None = None
    """What sitemaps and feeds gave then: None if they did not list it, 0 if with no date."""
    changes: float = 0
    days: float = 0
    """Changes seen, in so many days. Both fade, so that recent checks count for more."""
    links: int = 0
    """For a page with no documents, a checksum of its links."""
    is_failing: bool = False

    def to_bytes(self) -> bytes:
        """Without the last fields, as far as they have their defaults."""
        values = list(self)
        while len(values) > 1 and values[-1] == self._field_defaults[self._fields[len(values) - 1]]:
            values.pop()
        return orjson.dumps(values)


class SiteHistory(NamedTuple):
    """The order of the fields is stored."""

    crawled_at: float = 0
    gaps: Sequence[Sequence[float]] = ()
    """The end and the length of the longest recent waits between two crawls."""
    announced: float = 0
    missed: float = 0
    """Changes that the site's dates told of, and that they did not. Both fade."""
    extraction_hash: str = ""


class Checks:
    """The histories of one index and owner. Pages have the keys of their ledger entries."""

    def __init__(self, store: StateStore, site: str) -> None:
        self._table = store.table(site, CHECKS_TABLE)

    def site(self) -> SiteHistory:
        return SiteHistory(*orjson.loads(self._table.get(_SITE_KEY) or b"[]"))

    def set_site(self, history: SiteHistory) -> None:
        self._table.put_many({_SITE_KEY: orjson.dumps(list(history))})

    def get_many(self, keys: Sequence[str]) -> dict[str, PageHistory]:
        found = zip(keys, self._table.get_many(keys), strict=True)
        return {key: PageHistory(*orjson.loads(data)) for key, data in found if data}

    def put_many(self, histories: Mapping[str, PageHistory]) -> None:
        self._table.put_many({key: it.to_bytes() for key, it in histories.items()})

    def delete_many(self, keys: Sequence[str]) -> None:
        self._table.delete_many(keys)
