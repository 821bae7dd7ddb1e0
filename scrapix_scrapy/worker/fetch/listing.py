"""Noting which pages a job's sitemaps and feeds list, and with what dates."""

from collections.abc import Sequence

from scrapix_scrapy.content.dates import listed_date
from scrapix_scrapy.stores.state.base import Table
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.worker.context import JobContext


class Listing:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._unsaved: dict[str, float] = {}

    def note(self, url: str, lastmod: str) -> None:
        if self._context.checks_site:
            key = request_key(url)
            self._unsaved[key] = max(listed_date(lastmod), self._unsaved.get(key, 0))

    async def save(self) -> None:
        """Before the sitemap is acknowledged. Of a page's several dates, the latest counts."""
        dates, self._unsaved, table = self._unsaved, {}, self._context.job.dates

        def merge() -> None:
            known = listed_dates(table, list(dates))
            table.put_many({key: b"%r" % max(it, known.get(key, 0)) for key, it in dates.items()})

        if dates:
            await self._context.on_state(merge)


def listed_dates(table: Table, keys: Sequence[str]) -> dict[str, float]:
    """0 for a page that is listed with no date."""
    return {key: float(data) for key, data in zip(keys, table.get_many(keys), strict=True) if data}
