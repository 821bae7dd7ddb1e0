"""The leader's part in an adaptive re-crawl, and the history that every crawl keeps for one."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from scrapix_scrapy.content.changes import TextChange
from scrapix_scrapy.frontier.messages import LeaderUpdate, Outcome
from scrapix_scrapy.stores.checks import PageHistory
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.listing import listed_dates
from scrapix_scrapy.worker.leader.aliases import dates_from_aliases, originals_of_aliases
from scrapix_scrapy.worker.leader.due import (
    CheckPlan,
    KnownPage,
    Run,
    Seen,
    next_history,
    plan_checks,
)
from scrapix_scrapy.worker.leader.leadership import batches, confirm_leadership, update_as_leader
from scrapix_scrapy.worker.leader.unlinked import mark_unlinked
from scrapix_scrapy.worker.page.skipping import respelt_address
from scrapix_scrapy.worker.repeats import task_to_fetch

_ESTIMATED_FROM = 5000
"""Pages. Keys are hashes, so the first of a scan are a fair sample."""
_WORTH_ADVICE = 200
_WIDENED = {
    "outage": "those checked first suggested an outage",
    "missing": "the site's dates missed changes",
    "changed": "most of those checked first had changed",
}
_DATES = {
    "missing": "they miss changes",
    "noisy": "they move on pages that have not changed",
}


class _Reached(NamedTuple):
    page: KnownPage
    links: int


def fetch_due_pages(context: JobContext) -> bool:
    """Queue the pages that were passed over and are due. Returns whether there were any."""
    run = _run(context)
    if not (context.checks_site and context.config.recrawl.is_adaptive) or _is_recorded(run):
        return False
    pages = {it.page.key: it.page for batch in _reached(context, run) for it in batch}
    due = plan_checks(list(pages.values()), run).due
    wanted = [key for key, page in pages.items() if key in due and page.seen == "unchecked"]
    for keys in batches(wanted):
        tasks = list(map(task_to_fetch, context.job.frontier.visited(keys).values()))
        update_as_leader(context, LeaderUpdate(readmit=tasks))
    if not wanted and context.config.index_strategy == "replace":
        mark_unlinked(context)
    return bool(wanted)


def record_checks(context: JobContext) -> list[str]:
    """At the end of the job. Returns lines for its summary."""
    if not context.checks_site:
        return []
    run, is_adaptive = _run(context), context.config.recrawl.is_adaptive
    pages: dict[str, KnownPage] = {}
    for batch in _reached(context, run):
        histories = {
            page.key: history._replace(links=links)
            for page, links in batch
            if (history := next_history(page, run.now))
        }
        confirm_leadership(context)
        context.checks.put_many(histories)
        if is_adaptive or len(pages) < _ESTIMATED_FROM:
            pages |= {it.page.key: it.page for it in batch}
    if _is_recorded(run):
        return []
    plan = plan_checks(list(pages.values()), run)
    site = plan.site._replace(crawled_at=run.now, extraction_hash=context.extraction_hash)
    context.checks.set_site(site)
    if run.site.extraction_hash != context.extraction_hash or context.job.record.fresh:
        return []
    return list((_adaptive_lines if is_adaptive else _advice)(list(pages.values()), plan))


def _run(context: JobContext) -> Run:
    config, now = context.config, context.job.record.created_at
    return Run(now, config.recrawl.max_age_days, context.checks.site(), config.max_removed_fraction)


def _is_recorded(run: Run) -> bool:
    """The job has ended once before, or a newer one has."""
    return run.site.crawled_at >= run.now


def _reached(context: JobContext, run: Run) -> Iterator[list[_Reached]]:
    """The pages that the job has come to and that a later one could pass over, in batches."""
    # Under another config, documents differ although the site has not changed.
    is_comparable = run.site.extraction_hash == context.extraction_hash
    originals = originals_of_aliases(context)
    alias_dates = dates_from_aliases(context, originals)
    for entries in context.ledger.scan():
        redirects = {key for key, entry in entries.items() if respelt_address(entry)}
        keys = [k for k, it in entries.items() if it.documents or it.packed_links or k in redirects]
        outcomes = context.job.frontier.visited(keys)
        histories, dates = context.checks.get_many(keys), listed_dates(context.job.dates, keys)
        for key in alias_dates.keys() & keys:
            dates[key] = max(alias_dates[key], dates.get(key, 0))
        batch = []
        for key, outcome in outcomes.items():
            entry, history = entries[key], histories.get(key)
            if entry.request is None and (seen := _seen(context.job.id, entry, outcome, history)):
                seen = "same" if seen == "changed" and not is_comparable else seen
                date = None if key in redirects else dates.get(key)
                page = KnownPage(key, entry.url, history, date, seen, originals.get(key))
                batch.append(_Reached(page, _links_checksum(entry)))
        yield batch


def _seen(job: str, entry: Entry, outcome: Outcome, history: PageHistory | None) -> Seen | None:
    """None for a page that the job may not fetch."""
    is_rewritten = entry.job == job
    if outcome.status == "failed" or (is_rewritten and entry.gone and entry.documents):
        return "suspect"
    if outcome.unchecked:
        return "unchecked"
    if not (outcome.http_status or is_rewritten):
        return None
    if is_rewritten and entry.held and entry.documents:
        return "suspect" if TextChange.from_stored(entry.held).is_unrelated else "changed"
    has_other_links = history and history.links != _links_checksum(entry)
    return "changed" if outcome.status == "changed" or has_other_links else "same"


def _links_checksum(entry: Entry) -> int:
    """Links are all that a page with no documents gives. Elsewhere they change with any sidebar."""
    return 0 if entry.documents else zlib.crc32(entry.packed_links)


def _adaptive_lines(pages: list[KnownPage], plan: CheckPlan) -> Iterator[str]:
    if plan.widened:
        yield f"Every page was checked, as {_WIDENED[plan.widened]}"
    if skipped := sum(page.seen == "unchecked" for page in pages):
        yield f"Not due, and so not fetched: {skipped:,} of {len(pages):,} pages"
    if plan.dates != "trusted":
        yield f"The dates in the site's sitemaps and feeds are not trusted: {_DATES[plan.dates]}"


def _advice(pages: list[KnownPage], plan: CheckPlan) -> Iterator[str]:
    if len(pages) >= _WORTH_ADVICE and 2 * len(plan.due) < len(pages):
        share = max(len(plan.due) / len(pages), 0.01)
        option = '"recrawl": {"strategy": "adaptive"}'
        yield f"With {option}, this crawl would have fetched about {share:.0%} of its pages"
