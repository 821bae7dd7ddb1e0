"""The leader's step when the queue is empty: queue what needs fetching again, or end the job."""

import time
from collections.abc import Sequence
from dataclasses import replace

from scrapix_scrapy.errors import printable
from scrapix_scrapy.frontier.messages import ANSWERED, JobState, JobStatus, LeaderUpdate, Task
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import NOTICES, Job, is_capped
from scrapix_scrapy.jobs.owners import former_address_notices
from scrapix_scrapy.jobs.summary import shell_advice
from scrapix_scrapy.stores.ledger import Entry, link_target
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.requests import is_plain_get
from scrapix_scrapy.worker.leader.groups import PageGroups, PageStatus, RemovalRules, group_pages
from scrapix_scrapy.worker.leader.leadership import batches, update_as_leader
from scrapix_scrapy.worker.leader.plan import RemovalPlan, plan_removals
from scrapix_scrapy.worker.leader.recrawl import fetch_due_pages, record_checks
from scrapix_scrapy.worker.leader.refresh import (
    REFUSED,
    fetch_undecided_again,
    with_whole_site_counted,
)
from scrapix_scrapy.worker.leader.removals import remove_leftovers, remove_pages
from scrapix_scrapy.worker.leader.reporting import (
    failed_ai_calls,
    plan_notices,
    record_held_back,
    record_unconfirmed,
    too_many_failures,
    unrefreshed,
)
from scrapix_scrapy.worker.leader.shortest_urls import ShortestUrls
from scrapix_scrapy.worker.leader.statuses import page_statuses, uids_kept_elsewhere
from scrapix_scrapy.worker.repeats import task_to_recheck

MAX_DUPLICATE_ROUNDS = 10


def finalize(context: JobContext) -> None:
    state = context.job.state()
    failure = _failure(context, state)
    # A job that fails still decides on the pages that it has read and left waiting.
    if failure and not state.counters.get("waiting"):
        _finish(context, state, failure)
        return
    if fetch_undecided_again(context, state) if context.only else fetch_due_pages(context):
        update_as_leader(context, LeaderUpdate(step_done=True))
        return
    rules = _rules(context, state)
    groups, plan, shortest = _plan(context, rules)
    if plan.has_outage and rules.is_complete:
        rules = replace(rules, is_complete=False)
        groups, plan, shortest = _plan(context, rules)
    if (
        (not (rules.is_capped or context.only) and _follow_old_links(context, plan.held_pages))
        or _probe(context, plan.probe)
        or _recheck_duplicates(context, state, groups, plan)
        or _recheck(context, plan.recheck)
        or _keep_shortest_urls(context, state, shortest)
    ):
        update_as_leader(context, LeaderUpdate(step_done=True))
        return
    record_held_back(context, plan, rules)
    record_unconfirmed(context, plan)
    recrawl_notices = record_checks(context)
    remove_leftovers(context, groups.with_leftovers)
    guard_error = plan.guard_error and _with_advice(context, plan.guard_error)
    failure = failure or too_many_failures(context)
    if not failure:
        remove_pages(context, plan.remove + shortest.superseded)
    notices = plan_notices(groups, plan, rules, _gap(context, state), has_failed=bool(failure))
    if groups.unreached and context.writes_archive and not context.spec.has_config:
        notices.append(
            f"Archived pages that this run did not ask for: {len(groups.unreached):,}. "
            "A re-extraction gives their items too"
        )
    notices += recrawl_notices
    if state.counters.get("new") and "shared" in state.metadata:
        notices += map(printable, former_address_notices(context.config, context.index))
    unanswered = failure or unrefreshed(context) or failed_ai_calls(context, state)
    errors = unanswered, guard_error, state.metadata.get(REFUSED)
    _finish(context, state, ". ".join(filter(None, errors)), notices)


def _plan(context: JobContext, rules: RemovalRules) -> tuple[PageGroups, RemovalPlan, ShortestUrls]:
    shortest = ShortestUrls(context, rules)
    groups = group_pages(shortest.without_superseded(page_statuses(context)), rules)
    if context.only:
        groups = with_whole_site_counted(context, groups)
    leaving = groups.emptied + groups.unreached
    uids = (uid for page in leaving for uid in page.entry.documents)
    plan = plan_removals(groups, uids_kept_elsewhere(context, leaving, uids), rules)
    return groups, plan, shortest


def _rules(context: JobContext, state: JobState) -> RemovalRules:
    return RemovalRules(
        context.job.id,
        replaces=context.config.index_strategy == "replace" and not context.only,
        is_complete=not _gap(context, state),
        is_capped=bool(state.queued),
        # With no index, there is nothing for the removal guard to protect.
        is_forced=context.forced or not context.is_indexed,
        max_removed_fraction=context.config.max_removed_fraction,
        now=time.time(),
        reads_site=not (context.from_archive or context.only),
        has_state="recovered" not in context.metadata,
    )


def _gap(context: JobContext, state: JobState) -> str:
    """Why the job may not have followed every link, or nothing."""
    if context.only:
        return "the job follows no link"
    if _failure(context, state):
        return "the job failed"
    if is_capped(state):
        return "a limit left pages out"
    if url := state.metadata.get("incomplete"):
        return f"the crawl is incomplete at {url}"
    if context.from_archive:
        return "the job read the archive"
    return "" if state.counters.get("crawled") else "no page was fetched"


def _failure(context: JobContext, state: JobState) -> str | None:
    """Why the job has not done its work, whatever the plan would say."""
    counters, metadata = state.counters, state.metadata
    if raised := metadata.get("start_raised"):
        return f"the spider's start() raised {raised}"
    has_results = any(map(counters.get, ANSWERED))
    if (errors := counters.get("callback_errors")) and not has_results:
        example = metadata.get("callback_error", "an error")
        return f"no page gave an item, and {errors:,} raised an exception, such as {example}"
    if counters.get("starts") or context.only:
        return None
    if context.from_archive and context.archive:
        return f"there is no page to read in {context.archive.location}: crawl the site first"
    # A spider may have no start request: its work may come from Redis, or from a signal handler.
    if context.spec.has_parse and (counters.get("crawled") or "start_error" not in metadata):
        return None
    return f"no start URL could be fetched: {metadata.get('start_error', 'there was none')}"


def _with_advice(context: JobContext, guard_error: str) -> str:
    force = "If the site really changed that much, run again with --force"
    return ". ".join(filter(None, (guard_error, shell_advice(context.job.status()), force)))


def _is_in_scope(context: JobContext, entry: Entry) -> bool:
    """Whether the leader may ask for a known page."""
    scope, spec, url = context.scope, context.spec, entry.url
    if context.from_archive or not (context.is_indexed and is_plain_get(entry.request)):
        return False
    is_on_site = scope.was_configured(url) or scope.is_on_site(url) or not spec.has_start_urls
    return spec.is_plain or (is_on_site and not scope.pattern_refusal(url, needs_include=False))


def _admit(context: JobContext, tasks: list[Task]) -> bool:
    """Like the functions below, returns whether it queued any: the frontier may refuse some."""
    for batch in batches(tasks):
        update_as_leader(context, LeaderUpdate(admit=batch))
    return bool(tasks and context.job.state().queued)


def _follow_old_links(context: JobContext, pages: list[PageStatus]) -> bool:
    """Queue the known pages behind these, all at once, since they may have lost their links too."""
    depths = {page.key: page.outcome.depth for page in pages if page.outcome}
    sources, tasks = list(depths), []
    while sources:
        found: dict[str, Task] = {}
        for keys in batches(sources):
            for key, entry in context.ledger.get_many(keys).items():
                for link in entry.links or ():
                    url = link_target(link, context.config.rewriter)
                    task = Task(request_key(url), url, depths[key] + 1, referrer=entry.url)
                    if task.key not in depths and task.depth <= context.limits.max_depth:
                        found.setdefault(task.key, task)
        depths |= {key: task.depth for key, task in found.items()}
        sources = []
        for keys in batches(found):
            visited = context.job.frontier.visited(keys)
            entries = context.ledger.get_many([key for key in keys if key not in visited])
            sources += [key for key, entry in entries.items() if _is_link(context, entry)]
        tasks += [found[key] for key in sources]
    return _admit(context, tasks)


def _is_link(context: JobContext, entry: Entry) -> bool:
    return entry.request is None and _is_in_scope(context, entry)


def _probe(context: JobContext, pages: list[PageStatus]) -> bool:
    tasks = [
        Task(
            page.key,
            page.entry.url,
            request=page.entry.request,
            probe=True,
            if_due=context.skips_pages and page.entry.request is None,
        )
        for page in pages
        if _is_in_scope(context, page.entry)
    ]
    return _admit(context, tasks)


def _recheck_duplicates(
    context: JobContext, state: JobState, groups: PageGroups, plan: RemovalPlan
) -> bool:
    # A page that is held back stays in the index, so its duplicates stay out.
    kept = {page.key for page in plan.held_pages}
    pages = [it for it in groups.wrong_duplicates if not (it.original and it.original.key in kept)]
    rounds = int(state.metadata.get("reviews", 0))
    if not pages or rounds >= MAX_DUPLICATE_ROUNDS:
        return False
    update_as_leader(context, LeaderUpdate(metadata={"reviews": str(rounds + 1)}))
    for keys in batches(groups.unindexed_originals - kept):
        # Should such a page come back unchanged, its fingerprint has to be stored again.
        entries = context.ledger.get_many(keys)
        for entry in entries.values():
            entry.require_rereading()
        context.ledger.put_many(entries)
        context.duplicates.forget(keys)
    return _recheck(context, pages)


def _keep_shortest_urls(context: JobContext, state: JobState, shortest: ShortestUrls) -> bool:
    rounds = int(state.metadata.get("shortest_url_rounds", 0))
    if rounds >= MAX_DUPLICATE_ROUNDS or not (pages := shortest.pages_to_read_again()):
        return False
    update_as_leader(context, LeaderUpdate(metadata={"shortest_url_rounds": str(rounds + 1)}))
    return _recheck(context, pages)


def _recheck(context: JobContext, pages: list[PageStatus]) -> bool:
    tasks = (task_to_recheck(context, it.entry, it.outcome) for it in pages if it.outcome)
    for batch in batches(tasks):
        update_as_leader(context, LeaderUpdate(readmit=batch))
    return bool(pages)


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


def _finish(context: JobContext, state: JobState, error: str, notices: Sequence[str] = ()) -> None:
    job, now = context.job, time.time()
    last_event = event("job_failed", job.id, error=error) if error else completed_event(job)
    metadata = {"completed_at": str(now), "error": error, NOTICES: "\n".join(notices)}
    status: JobStatus = "failed" if error else "completed"
    update = LeaderUpdate(finish=status, closing_metadata=metadata, closing_events=[last_event])
    update_as_leader(context, update)
    # What max_pages left in the queue is kept for --resume.
    if error or not state.queued:
        job.frontier.drop_queue()
        job.clear_temporary_data()
