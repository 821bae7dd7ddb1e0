"""Addresses that are indexed under another: redirects, and duplicates by text or canonical URL."""

from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.listing import listed_dates
from scrapix_scrapy.worker.leader.leadership import batches

_MAX_HOPS = 5


def originals_of_aliases(context: JobContext) -> dict[str, str]:
    """The key of the page that each one leads to, by its own."""
    targets = {
        key: target
        for entries in context.ledger.scan()
        for key, entry in entries.items()
        if not entry.documents
        and (target := entry.duplicate_of[0] if entry.duplicate_of else entry.same_as)
    }
    originals = targets
    for _ in range(_MAX_HOPS):
        originals = {key: targets.get(target, target) for key, target in originals.items()}
    return originals


def dates_from_aliases(context: JobContext, originals: dict[str, str]) -> dict[str, float]:
    """A sitemap may list `/a` for the page that is indexed as `/a/`. The latest date counts."""
    dates: dict[str, float] = {}
    for keys in batches(originals):
        for key, date in listed_dates(context.job.dates, keys).items():
            dates[originals[key]] = max(date, dates.get(originals[key], 0))
    return dates
