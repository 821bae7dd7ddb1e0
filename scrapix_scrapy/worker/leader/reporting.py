"""What the end of a job records and says of the pages that failed or were held back."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import orjson

from scrapix_scrapy.ai.failures import every_call_failed
from scrapix_scrapy.errors import printable
from scrapix_scrapy.frontier.messages import ANSWERED, GONE, JobState, LeaderUpdate, Outcome, Task
from scrapix_scrapy.jobs.job import UNCONFIRMED
from scrapix_scrapy.jobs.summary import shell_advice
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.requests import details
from scrapix_scrapy.worker.leader.collapses import ACCEPTED_AFTER_DAYS, Anomaly
from scrapix_scrapy.worker.leader.groups import PageGroups, PageStatus, RemovalRules
from scrapix_scrapy.worker.leader.leadership import batches, confirm_leadership, update_as_leader
from scrapix_scrapy.worker.leader.plan import HeldGroup, RemovalPlan

_GROUPS_NAMED, _URLS_NAMED = 10, 3

_HELD_BACK = "held back: "
_LEFT_OUT = "not indexed: it is like the pages that are held back, or was found through them"


def record_held_back(context: JobContext, plan: RemovalPlan, rules: RemovalRules) -> None:
    """They count as failed, as after a 503, and the ledger remembers since when."""
    for batch in batches((it, group) for group in plan.hold_back for it in group.anomalies):
        entries = context.ledger.get_many([anomaly.page.key for anomaly, _ in batch])
        for anomaly, group in batch:
            record = anomaly.record(rules.job, rules.now, is_collapse=group.is_collapse)
            entries[anomaly.page.key].held_back = record
        confirm_leadership(context)
        context.ledger.put_many(entries)
        failed = [_as_failed(anomaly.page, _shows(anomaly, group)) for anomaly, group in batch]
        update_as_leader(context, LeaderUpdate(amend=failed))
    for pages in batches(page.outcome for page in plan.leave_out if page.outcome):
        # A later crawl follows a failed page's stored links, and these are an error page's.
        entries = context.ledger.get_many([each.key for each in pages])
        for entry in entries.values():
            entry.packed_links = entry.pack_links([])
        confirm_leadership(context)
        context.ledger.put_many(entries)
        outcomes = [replace(each, status="skipped", reason=_LEFT_OUT) for each in pages]
        update_as_leader(context, LeaderUpdate(amend=outcomes))


def record_unconfirmed(context: JobContext, plan: RemovalPlan) -> None:
    """List the changes that `force` would let through, for a person to look at."""
    changes = {page.key: (page, "remove", page.reason) for page in plan.guarded} | {
        anomaly.page.key: (anomaly.page, "accept", f"it gives {_shows(anomaly, group)}")
        for group in plan.hold_back
        for anomaly in group.anomalies
    }
    if not (changes or UNCONFIRMED in context.metadata):
        return
    table = context.state.unconfirmed_table(context.job)
    update_as_leader(context, LeaderUpdate(metadata={UNCONFIRMED: str(len(changes))}))
    table.clear()
    for batch in batches(changes.values()):
        table.put_many(
            {
                page.key: orjson.dumps({"url": page.entry.url, "change": change, "reason": reason})
                for page, change, reason in batch
            }
        )


def too_many_failures(context: JobContext) -> str | None:
    """The job's error, if it is past `max_failed_fraction`."""
    counters, limit = context.job.state().counters, context.config.max_failed_fraction
    answered = sum(counters.get(status, 0) for status in ANSWERED)
    if context.only or (not context.is_indexed and context.spec.kind != "generic"):
        return None
    if (failed := counters.get("failed", 0)) <= limit * (failed + answered):
        return None
    causes = Counter[str]()
    answered = 0
    for outcome in context.job.frontier.outcomes():
        if outcome.status == "failed" and _is_unexpected(outcome):
            causes[outcome.reason.partition(" after ")[0]] += 1
        elif outcome.reason != _LEFT_OUT:
            # A page that only leads to others has answered too.
            is_read = outcome.status == "skipped" and outcome.http_status
            answered += outcome.status in ANSWERED or bool(is_read)
    if (failed := causes.total()) <= limit * (failed + answered):
        return None
    named = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common(3))
    error = f"{failed:,} of {failed + answered:,} pages failed ({named}), past max_failed_fraction"
    return ". ".join(filter(None, (error, shell_advice(context.job.status()))))


def failed_ai_calls(context: JobContext, state: JobState) -> str | None:
    if context.config.max_failed_fraction == 1:
        return None
    return every_call_failed(state.counters, state.metadata)


def unrefreshed(context: JobContext) -> str | None:
    """The error of a refresh, which was asked for every one of its pages."""
    outcomes = context.job.frontier.outcomes() if context.only else ()
    failed = [each for each in outcomes if each.status == "failed" and _is_unexpected(each)]
    if not failed:
        return None
    more = f", and {len(failed) - 1:,} more" if failed[1:] else ""
    return f"not refreshed: {failed[0].url} ({failed[0].reason}){more}"


def plan_notices(
    groups: PageGroups, plan: RemovalPlan, rules: RemovalRules, gap: str, *, has_failed: bool
) -> list[str]:
    """Lines for the summary. `gap` is why the job may not have followed every link."""
    lines = list(_held_back_lines(plan.hold_back))
    if lines and not rules.has_state:
        lines.append(
            "This crawl began with no saved state. If the next does too, only --force accepts them"
        )
    if pages := groups.wrong_canonicals:
        lines.append(f"Indexed despite a canonical URL, whose text is different: {_named(pages)}")
    if has_failed and (pages := [page for page in plan.remove if page.entry.documents]):
        lines.append(f"Not removed, as the job has failed: {_named(pages)}")
    if rules.replaces and not rules.is_complete and not rules.is_capped:
        cause = gap or "pages were held back"
        lines.append(f"`replace` acted as `update`, and kept unlinked pages: {cause}")
    return [printable(line) for line in lines]


def _held_back_lines(groups: list[HeldGroup]) -> Iterator[str]:
    collapses = sorted((it for it in groups if it.is_collapse), key=lambda it: -len(it.anomalies))
    for group in collapses[:_GROUPS_NAMED]:
        causes = " or ".join(sorted({anomaly.cause for anomaly in group.anomalies}))
        pages = _named([anomaly.page for anomaly in group.anomalies])
        yield f"Held back as an outage, since they now give {causes}: {pages}"
    if unnamed := len(collapses[_GROUPS_NAMED:]):
        yield f"Held back as an outage: {unnamed:,} more groups, which `scrapix report` lists"
    if collapses:
        yield (
            f"If that change is real, --force accepts it now, and a crawl in {ACCEPTED_AFTER_DAYS} "
            "days from its start does so by itself"
        )
    if others := [it.page for group in groups if not group.is_collapse for it in group.anomalies]:
        yield (
            "Held back until a later crawl, or --force, as they now have an unrelated text or "
            f"none: {_named(others)}"
        )


def _named(pages: list[PageStatus]) -> str:
    urls = sorted(page.entry.url for page in pages)
    more = f" and {len(urls) - _URLS_NAMED:,} more" if urls[_URLS_NAMED:] else ""
    return ", ".join(url[:200] for url in urls[:_URLS_NAMED]) + more


def _shows(anomaly: Anomaly, group: HeldGroup) -> str:
    if not group.is_collapse and anomaly.change:
        return "an unrelated text, which may be an error page"
    return anomaly.cause + (", as other pages do" if group.is_collapse else "")


def _as_failed(page: PageStatus, shown: str) -> Outcome:
    outcome, entry = page.outcome, page.entry
    assert outcome
    task = Task(page.key, entry.url, referrer=outcome.referrer, request=entry.request)
    reason = printable(f"{_HELD_BACK}it gives {shown}")[:500]
    return replace(outcome, status="failed", reason=reason, retry=task.to_json())


def _is_unexpected(outcome: Outcome) -> bool:
    """Not a broken link, a sitemap, or a failure that the spider's errback has dealt with."""
    if outcome.reason.startswith(_HELD_BACK):
        return True
    if outcome.http_status in GONE:
        return False
    task = Task.from_json(outcome.key, outcome.depth, outcome.retry)
    return "sitemap" not in task.kind and not details(task).get("errback")
