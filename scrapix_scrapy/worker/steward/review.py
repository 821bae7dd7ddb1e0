"""The step that is taken whenever a job runs dry: find what needs another look, or end the job."""

import time
from dataclasses import replace

from scrapix_scrapy.control.events import event
from scrapix_scrapy.control.job import is_capped
from scrapix_scrapy.frontier.messages import Decree, JobState, JobStatus, Task
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.steward import removals
from scrapix_scrapy.worker.steward.office import batches, decree
from scrapix_scrapy.worker.steward.survey import Standing, Survey, Surveyor

MAX_REJUDGINGS = 10


def review(crawl: Crawl) -> None:
    state = crawl.job.state()
    if not state.counters.get("starts"):
        _finish(crawl, state, _why_nothing_was_fetched(crawl, state))
        return
    is_complete = not (is_capped(state) or state.facts.get("incomplete") or crawl.from_archive)
    removes_unreached = is_complete and crawl.config.index_strategy == "replace"
    survey = Surveyor(crawl, removes_unreached=removes_unreached).survey()
    moved = _take_out_moved(crawl, survey)
    if not removes_unreached and _probe(crawl, state, survey):
        return
    if _rejudge(crawl, state, survey):
        return

    going = (
        [] if is_capped(state) else survey.going + (survey.unreached if removes_unreached else [])
    )
    walled = survey.walled()
    objection = (
        None if is_capped(state) else removals.guard_objection(crawl, going + walled, survey.known)
    )
    # A capped job has seen too little to tell a wall from a change.
    left = survey.held if objection else walled if is_capped(state) else []
    left_keys = {page.key for page in left}
    if _look_again(crawl, [page for page in survey.held if page.key not in left_keys]):
        return
    for batch in batches(page.outcome for page in left if page.outcome):
        reason = "left as it was: it may be a login or error page"
        decree(
            crawl, Decree(amend=[replace(each, status="skipped", reason=reason) for each in batch])
        )
    removals.remove_leftovers(crawl, survey.with_leftovers)
    if not objection and not is_capped(state):
        spent = [page for page in survey.spent if page.outcome or is_complete]
        removals.remove_pages(
            crawl, going + moved + [page for page in spent if not page.entry.strangers]
        )
    _finish(crawl, state, objection)


def _why_nothing_was_fetched(crawl: Crawl, state: JobState) -> str:
    if crawl.from_archive and crawl.archive:
        return f"there is no page to read in {crawl.archive.location}: crawl the site first"
    return f"no start URL could be fetched: {state.facts.get('start_error', 'there was none')}"


def _take_out_moved(crawl: Crawl, survey: Survey) -> list[Standing]:
    """Entries whose every document another page gives now. Nothing is lost when they go."""
    leaving = survey.going + survey.unreached
    uids = (uid for page in leaving for uid in page.entry.documents)
    unclaimed = removals.unclaimed_documents(crawl, leaving, uids)
    survey.going = [page for page in survey.going if unclaimed & page.entry.documents.keys()]
    survey.unreached = [
        page for page in survey.unreached if unclaimed & page.entry.documents.keys()
    ]
    moved = [page for page in leaving if not unclaimed & page.entry.documents.keys()]
    survey.known -= len(moved)
    return [page._replace(entry=replace(page.entry, documents={})) for page in moved]


def _probe(crawl: Crawl, state: JobState, survey: Survey) -> bool:
    """Check on the known pages that no link led to."""
    scope = crawl.scope
    tasks = [
        Task(page.key, url, request=page.entry.request, probe=True)
        for page in survey.unreached
        if (scope.was_configured(url := page.entry.url) or scope.is_on_site(url))
        and not scope.pattern_refusal(url, needs_include=False)
    ]
    if crawl.from_archive or is_capped(state) or not tasks:
        return False
    for batch in batches(tasks):
        decree(crawl, Decree(admit=batch))
    decree(crawl, Decree(step_done=True))
    return True


def _rejudge(crawl: Crawl, state: JobState, survey: Survey) -> bool:
    rounds = int(state.facts.get("reviews", 0))
    if not survey.misjudged or rounds >= MAX_REJUDGINGS:
        return False
    decree(crawl, Decree(facts={"reviews": str(rounds + 1)}))
    for keys in batches(survey.fallen):
        # Should such a page come back unchanged, it has to be filed again.
        entries = crawl.ledger.get_many(keys)
        crawl.ledger.put_many({key: replace(entry, recipe="") for key, entry in entries.items()})
        crawl.duplicates.forget(keys)
    return _look_again(crawl, survey.misjudged)


def _look_again(crawl: Crawl, pages: list[Standing]) -> bool:
    """From the archive where it has the page, so that the site is not asked twice."""
    tasks = (
        Task(
            key,
            entry.url,
            outcome.depth,
            referrer=outcome.referrer,
            request=entry.request,
            probe=outcome.probed,
            second_look=True,
            capture=entry.capture if crawl.archive else None,
        )
        for key, entry, outcome in pages
        if outcome
    )
    for batch in batches(tasks):
        decree(crawl, Decree(readmit=batch))
    if pages:
        decree(crawl, Decree(step_done=True))
    return bool(pages)


def _finish(crawl: Crawl, state: JobState, error: str | None) -> None:
    job, now = crawl.job, time.time()
    if error:
        last_word = event("job_failed", job.id, error=error)
    else:
        counters = job.state().counters
        last_word = event(
            "job_completed",
            job.id,
            pages_crawled=counters.get("crawled", 0),
            documents_indexed=counters.get("documents", 0),
            errors=counters.get("failed", 0),
            bytes_downloaded=counters.get("bytes", 0),
            duration_secs=round(now - job.record.created_at),
        )
    facts = {"completed_at": str(now), "error": error or ""}
    status: JobStatus = "failed" if error else "completed"
    decree(crawl, Decree(finish=status, closing_facts=facts, closing_events=[last_word]))
    # What max_pages left in the queue is kept for --resume.
    if error or not state.queued:
        job.frontier.drop_queue()
        crawl.state.robots_table(job).clear()
