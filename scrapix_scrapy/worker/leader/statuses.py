"""Reading the ledger together with a job's outcomes, as the input of the removal plan."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader.groups import PageStatus
from scrapix_scrapy.worker.leader.leadership import batches

_MAX_ALIAS_CHAIN = 10


def page_statuses(context: JobContext) -> Iterator[PageStatus]:
    """Every page of the ledger, read in batches. For a refresh, only its own pages."""
    for entries in _own_entries(context) if context.only else context.ledger.scan():
        pages = _with_outcomes(context, entries).values()
        targets = _targets(context, pages)
        for page in pages:
            if page.entry.same_as or page.entry.duplicate_of:
                original = targets.get((page.entry.duplicate_of or [""])[0])
                end = _chain_end(page, targets)
                # A chain that ends in a loop or a gap has no target.
                target = None if end is None or end.entry.same_as else end
                page = replace(page, alias_target=target, original=original, chain_end=end)
            yield page


def uids_kept_elsewhere(
    context: JobContext, leaving: Iterable[PageStatus], uids: Iterable[str]
) -> set[str]:
    """Those of the uids that a page which stays has: a record may move from page to page."""
    wanted, kept, keys = set(uids), set[str](), {page.key for page in leaving}
    for entries in context.ledger.scan() if wanted else ():
        for key, entry in entries.items():
            if key not in keys:
                kept |= wanted.intersection(entry.documents)
    return kept


def _own_entries(context: JobContext) -> Iterator[dict[str, Entry]]:
    for outcomes in batches(context.job.frontier.outcomes()):
        yield context.ledger.get_many([outcome.key for outcome in outcomes])


def _with_outcomes(context: JobContext, entries: dict[str, Entry]) -> dict[str, PageStatus]:
    outcomes = context.job.frontier.visited(list(entries))
    # What a refresh saw is newer than what this job saw, or failed to reach.
    for key, entry in entries.items():
        if context.was_refreshed(entry):
            outcomes[key] = Outcome(key, entry.url, "unchanged")
    return {
        key: PageStatus(key, replace(entry, packed_links=b""), outcomes.get(key))
        for key, entry in entries.items()
    }


def _targets(context: JobContext, pages: Iterable[PageStatus]) -> dict[str, PageStatus]:
    """The pages that these redirect to, name as canonical or duplicate, and theirs in turn."""
    targets: dict[str, PageStatus] = {}
    for _ in range(_MAX_ALIAS_CHAIN):
        keys = {
            key
            for page in pages
            for key in (page.entry.same_as, *(page.entry.duplicate_of or ())[:1])
        }
        if not (wanted := keys - targets.keys() - {""}):
            break
        found = _with_outcomes(context, context.ledger.get_many(list(wanted)))
        targets |= found
        pages = found.values()
    return targets


def _chain_end(page: PageStatus, targets: dict[str, PageStatus]) -> PageStatus | None:
    end = None
    for _ in range(_MAX_ALIAS_CHAIN):
        if (target := targets.get((end or page).entry.same_as)) is None:
            break
        end = target
    return end
