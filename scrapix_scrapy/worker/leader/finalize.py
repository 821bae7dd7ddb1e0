"""The step that is taken whenever a job runs dry: find what needs another look, or end the job."""

import time
from dataclasses import replace

from scrapix_scrapy.frontier.messages import JobState, JobStatus, LeaderUpdate, Task
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import is_capped
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader import removals
from scrapix_scrapy.worker.leader.leadership import batches, update_as_leader
from scrapix_scrapy.worker.leader.plan import PageStatus, Survey, Surveyor

MAX_REJUDGINGS = 10


def review(context: JobContext) -> None:
    state = context.job.state()
    if not state.counters.get("starts"):
        _finish(context, state, _why_nothing_was_fetched(context, state))
        return
    is_complete = not (is_capped(state) or state.metadata.get("incomplete") or context.from_archive)
    removes_unreached = is_complete and context.config.index_strategy == "replace"
    survey = Surveyor(context, removes_unreached=removes_unreached).survey()
    moved = _take_out_moved(context, survey)
    if not removes_unreached and _probe(context, state, survey):
        return
    if _rejudge(context, state, survey):
        return

    going = (
        [] if is_capped(state) else survey.going + (survey.unreached if removes_unreached else [])
    )
    walled = survey.walled()
    objection = (
        None
        if is_capped(state)
        else removals.guard_objection(context, going + walled, survey.known)
    )
    # A capped job has seen too little to tell a wall from a change.
    left = survey.held if objection else walled if is_capped(state) else []
    left_keys = {page.key for page in left}
    if _look_again(context, [page for page in survey.held if page.key not in left_keys]):
        return
    for batch in batches(page.outcome for page in left if page.outcome):
        reason = "left as it was: it may be a login or error page"
        update_as_leader(
            context,
            LeaderUpdate(amend=[replace(each, status="skipped", reason=reason) for each in batch]),
        )
    removals.remove_leftovers(context, survey.with_leftovers)
    if not objection and not is_capped(state):
        spent = [page for page in survey.spent if page.outcome or is_complete]
        removals.remove_pages(
            context, going + moved + [page for page in spent if not page.entry.foreign_uids]
        )
    _finish(context, state, objection)


def _why_nothing_was_fetched(context: JobContext, state: JobState) -> str:
    if context.from_archive and context.archive:
        return f"there is no page to read in {context.archive.location}: crawl the site first"
    return f"no start URL could be fetched: {state.metadata.get('start_error', 'there was none')}"


def _take_out_moved(context: JobContext, survey: Survey) -> list[PageStatus]:
    """Entries whose every document another page gives now. Nothing is lost when they go."""
    leaving = survey.going + survey.unreached
    uids = (uid for page in leaving for uid in page.entry.documents)
    unclaimed = removals.unclaimed_documents(context, leaving, uids)
    survey.going = [page for page in survey.going if unclaimed & page.entry.documents.keys()]
    survey.unreached = [
        page for page in survey.unreached if unclaimed & page.entry.documents.keys()
    ]
    moved = [page for page in leaving if not unclaimed & page.entry.documents.keys()]
    survey.known -= len(moved)
    return [page._replace(entry=replace(page.entry, documents={})) for page in moved]


def _probe(context: JobContext, state: JobState, survey: Survey) -> bool:
    """Check on the known pages that no link led to."""
    scope = context.scope
    tasks = [
        Task(page.key, url, request=page.entry.request, probe=True)
        for page in survey.unreached
        if (scope.was_configured(url := page.entry.url) or scope.is_on_site(url))
        and not scope.pattern_refusal(url, needs_include=False)
    ]
    if context.from_archive or is_capped(state) or not tasks:
        return False
    for batch in batches(tasks):
        update_as_leader(context, LeaderUpdate(admit=batch))
    update_as_leader(context, LeaderUpdate(step_done=True))
    return True


def _rejudge(context: JobContext, state: JobState, survey: Survey) -> bool:
    rounds = int(state.metadata.get("reviews", 0))
    if not survey.misjudged or rounds >= MAX_REJUDGINGS:
        return False
    update_as_leader(context, LeaderUpdate(metadata={"reviews": str(rounds + 1)}))
    for keys in batches(survey.fallen):
        # Should such a page come back unchanged, it has to be filed again.
        entries = context.ledger.get_many(keys)
        context.ledger.put_many(
            {key: replace(entry, extraction_hash="") for key, entry in entries.items()}
        )
        context.duplicates.forget(keys)
    return _look_again(context, survey.misjudged)


def _look_again(context: JobContext, pages: list[PageStatus]) -> bool:
    """From the archive where it has the page, so that the site is not asked twice."""
    tasks = (
        Task(
            key,
            entry.url,
            outcome.depth,
            referrer=outcome.referrer,
            request=entry.request,
            probe=outcome.probed,
            recheck=True,
            capture=entry.capture if context.archive else None,
        )
        for key, entry, outcome in pages
        if outcome
    )
    for batch in batches(tasks):
        update_as_leader(context, LeaderUpdate(readmit=batch))
    if pages:
        update_as_leader(context, LeaderUpdate(step_done=True))
    return bool(pages)


def _finish(context: JobContext, state: JobState, error: str | None) -> None:
    job, now = context.job, time.time()
    if error:
        last_event = event("job_failed", job.id, error=error)
    else:
        counters = job.state().counters
        last_event = event(
            "job_completed",
            job.id,
            pages_crawled=counters.get("crawled", 0),
            documents_indexed=counters.get("documents", 0),
            errors=counters.get("failed", 0),
            bytes_downloaded=counters.get("bytes", 0),
            duration_secs=round(now - job.record.created_at),
        )
    metadata = {"completed_at": str(now), "error": error or ""}
    status: JobStatus = "failed" if error else "completed"
    update_as_leader(
        context, LeaderUpdate(finish=status, closing_metadata=metadata, closing_events=[last_event])
    )
    # What max_pages left in the queue is kept for --resume.
    if error or not state.queued:
        job.frontier.drop_queue()
        context.state.robots_table(job).clear()
