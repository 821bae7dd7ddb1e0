"""The leader's step when the queue is empty: queue what needs fetching again, or end the job."""

import time
from dataclasses import replace

from scrapix_scrapy.frontier.messages import JobState, JobStatus, LeaderUpdate, Task
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import Job, is_capped
from scrapix_scrapy.jobs.summary import shell_advice
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.requests import is_plain_get
from scrapix_scrapy.worker.leader.leadership import batches, update_as_leader
from scrapix_scrapy.worker.leader.plan import (
    PageGroups,
    PageStatus,
    RemovalRules,
    group_pages,
    plan_removals,
)
from scrapix_scrapy.worker.leader.removals import remove_leftovers, remove_pages
from scrapix_scrapy.worker.leader.statuses import page_statuses, uids_kept_elsewhere

MAX_DUPLICATE_ROUNDS = 10


def finalize(context: JobContext) -> None:
    state = context.job.state()
    if failure := _failure(context, state):
        _finish(context, state, failure)
        return
    rules = _rules(context, state)
    groups = group_pages(page_statuses(context), rules)
    leaving = groups.emptied + groups.unreached
    uids = (uid for page in leaving for uid in page.entry.documents)
    plan = plan_removals(groups, uids_kept_elsewhere(context, leaving, uids), rules)
    if (
        _probe(context, plan.probe)
        or _recheck_duplicates(context, state, groups)
        or _recheck(context, plan.recheck)
    ):
        update_as_leader(context, LeaderUpdate(step_done=True))
        return
    _report_held_back(context, plan.hold_back)
    remove_leftovers(context, groups.with_leftovers)
    remove_pages(context, plan.remove)
    _finish(context, state, plan.objection and _with_advice(context, plan.objection))


def _rules(context: JobContext, state: JobState) -> RemovalRules:
    has_gaps = is_capped(state) or state.metadata.get("incomplete") or context.from_archive
    has_gaps = has_gaps or not state.counters.get("crawled")
    return RemovalRules(
        context.job.id,
        replaces=context.config.index_strategy == "replace",
        is_complete=not has_gaps,
        is_capped=is_capped(state),
        # With no index, there is nothing for the removal guard to protect.
        is_forced=context.forced or not context.is_indexed,
        max_removed_fraction=context.config.max_removed_fraction,
    )


def _failure(context: JobContext, state: JobState) -> str | None:
    """Why the job has not done its work, whatever the plan would say."""
    counters, metadata = state.counters, state.metadata
    if raised := metadata.get("start_raised"):
        return f"the spider's start() raised {raised}"
    has_results = any(map(counters.get, ("new", "changed", "unchanged", "duplicate")))
    if (errors := counters.get("callback_errors")) and not has_results:
        example = metadata.get("callback_error", "an error")
        return f"no page gave an item, and {errors:,} raised an exception, such as {example}"
    if counters.get("starts"):
        return None
    if context.from_archive and context.archive:
        return f"there is no page to read in {context.archive.location}: crawl the site first"
    # A spider may have no start request: its work may come from Redis, or from a signal handler.
    if context.spec.has_parse and (counters.get("crawled") or "start_error" not in metadata):
        return None
    return f"no start URL could be fetched: {metadata.get('start_error', 'there was none')}"


def _with_advice(context: JobContext, objection: str) -> str:
    force = "If the site really changed that much, run again with --force"
    return ". ".join(filter(None, (objection, shell_advice(context.job.status()), force)))


def _probe(context: JobContext, pages: list[PageStatus]) -> bool:
    """Queue those that are still in scope. Like the next two, returns whether it queued any."""
    scope, spec = context.scope, context.spec

    def is_in_scope(url: str) -> bool:
        is_on_site = scope.was_configured(url) or scope.is_on_site(url) or not spec.has_start_urls
        return spec.is_plain or (is_on_site and not scope.pattern_refusal(url, needs_include=False))

    tasks = [
        Task(page.key, page.entry.url, request=page.entry.request, probe=True)
        for page in (pages if context.is_indexed and not context.from_archive else [])
        if is_plain_get(page.entry.request) and is_in_scope(page.entry.url)
    ]
    for batch in batches(tasks):
        update_as_leader(context, LeaderUpdate(admit=batch))
    return bool(tasks)


def _recheck_duplicates(context: JobContext, state: JobState, groups: PageGroups) -> bool:
    rounds = int(state.metadata.get("reviews", 0))
    if not groups.wrong_duplicates or rounds >= MAX_DUPLICATE_ROUNDS:
        return False
    update_as_leader(context, LeaderUpdate(metadata={"reviews": str(rounds + 1)}))
    for keys in batches(groups.unindexed_originals):
        # Should such a page come back unchanged, its fingerprint has to be stored again.
        entries = context.ledger.get_many(keys)
        for entry in entries.values():
            entry.require_rereading()
        context.ledger.put_many(entries)
        context.duplicates.forget(keys)
    return _recheck(context, groups.wrong_duplicates)


def _recheck(context: JobContext, pages: list[PageStatus]) -> bool:
    """From the archive where it has the page, so that the site is not asked twice."""
    tasks = (
        Task(
            page.key,
            page.entry.url,
            page.outcome.depth,
            referrer=page.outcome.referrer,
            request=page.entry.request,
            probe=page.outcome.probed,
            recheck=True,
            capture=page.entry.capture if context.archive else None,
        )
        for page in pages
        if page.outcome
    )
    for batch in batches(tasks):
        update_as_leader(context, LeaderUpdate(readmit=batch))
    return bool(pages)


def _report_held_back(context: JobContext, pages: list[PageStatus]) -> None:
    reason = "left as it was: it may be a login or error page"
    outcomes = (replace(it.outcome, status="skipped", reason=reason) for it in pages if it.outcome)
    for batch in batches(outcomes):
        update_as_leader(context, LeaderUpdate(amend=batch))


def completed_event(job: Job) -> str:
    counters = job.state().counters
    return event(
        "job_completed",
        job.id,
        pages_crawled=counters.get("crawled", 0),
        documents_indexed=counters.get("documents", 0),
        errors=counters.get("failed", 0),
        bytes_downloaded=counters.get("bytes", 0),
        duration_secs=round(time.time() - job.record.created_at),
    )


def _finish(context: JobContext, state: JobState, error: str | None) -> None:
    job, now = context.job, time.time()
    last_event = event("job_failed", job.id, error=error) if error else completed_event(job)
    metadata = {"completed_at": str(now), "error": error or ""}
    status: JobStatus = "failed" if error else "completed"
    update = LeaderUpdate(finish=status, closing_metadata=metadata, closing_events=[last_event])
    update_as_leader(context, update)
    # What max_pages left in the queue is kept for --resume.
    if error or not state.queued:
        job.frontier.drop_queue()
        job.clear_temporary_data()
