"""Pages that an adaptive re-crawl reached only by links which it then found to be gone.

It follows a page's links from the ledger before it knows that the page is due. `replace` has to
remove such pages as a full crawl would.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from scrapix_scrapy.frontier.messages import LeaderUpdate, Outcome
from scrapix_scrapy.stores.ledger import Entry, link_target
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.listing import listed_dates
from scrapix_scrapy.worker.leader.leadership import batches, update_as_leader


def mark_unlinked(context: JobContext) -> None:
    """They count as not reached from here on."""

    @lru_cache(100_000)
    def key_of(link: str) -> str:
        return request_key(link_target(link, context.config.rewriter))

    def targets(entry: Entry) -> set[str]:
        return {entry.same_as, *map(key_of, entry.links or ())}

    def entries(keys: Iterable[str]) -> Iterator[tuple[str, Entry]]:
        for batch in batches(keys):
            yield from context.ledger.get_many(batch).items()

    found_on: defaultdict[str, set[str]] = defaultdict(set)
    for outcome in context.job.frontier.outcomes():
        if not outcome.probed:
            found_on[outcome.referrer and key_of(outcome.referrer)].add(outcome.key)
    lost = {
        key
        for source, entry in entries(list(found_on))
        if entry.job == context.job.id
        for key in found_on[source] - targets(entry)
    }
    if not lost:
        return
    suspect = _closure(lost, lambda keys: {it for key in keys for it in found_on.get(key, ())})

    def suspect_links(keys: Iterable[str]) -> set[str]:
        return {it for _, entry in entries(keys) for it in targets(entry) & suspect}

    others = (key for keys in found_on.values() for key in keys - suspect)
    listed = {key for keys in batches(suspect) for key in listed_dates(context.job.dates, keys)}
    for keys in batches(suspect - _closure(listed | suspect_links(others), suspect_links)):
        outcomes = context.job.frontier.visited(keys).values()
        update_as_leader(context, LeaderUpdate(amend=[_unreached(it) for it in outcomes]))


def _unreached(outcome: Outcome) -> Outcome:
    return replace(outcome, probed=True, reason="" if outcome.unchecked else outcome.reason)


def _closure(start: set[str], step: Callable[[set[str]], set[str]]) -> set[str]:
    found, latest = set(start), start
    while latest := step(latest) - found:
        found |= latest
    return found
