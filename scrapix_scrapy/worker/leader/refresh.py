"""The leader's steps for a *refresh*: a job of the pages that `--only` names, and no others.

It has a lock of its own, so it may run beside a crawl of the site. Neither undoes the other:
the committer writes a page only over the ledger entry that it was read against, and a crawl leaves
alone what a refresh has written since it began.
"""

from collections import Counter
from dataclasses import replace

from scrapix_scrapy.frontier.messages import JobState, LeaderUpdate, Outcome, Task
from scrapix_scrapy.jobs.roots import as_metadata, moved_roots
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.urls.patterns import without_session_id
from scrapix_scrapy.urls.scope import Scope
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader.groups import PageGroups, PageStatus
from scrapix_scrapy.worker.leader.leadership import update_as_leader
from scrapix_scrapy.worker.leader.reconcile import reconcile
from scrapix_scrapy.worker.leader.statuses import page_statuses

REFUSED = "refused"
"""In the job's metadata: the error for URLs that the config does not cover."""
_REPEATS, _MAX_REPEATS = "repeats", 3


def seed_refresh(context: JobContext) -> None:
    """The whole index is read only if the ledger knows nothing of it."""
    has_ledger = next(context.ledger.scan(), None)
    metadata = {"recrawl": "1"} if has_ledger else reconcile(context)
    roots = _last_roots(context)
    scope = Scope(context.spec.scope_rules(), roots)
    urls = (without_session_id(context.config.rewriter.crawled(it)) for it in context.only)
    tasks = {key: Task(key, url, free=True) for url in urls for key in [request_key(url)]}
    entries = context.ledger.get_many(list(tasks))
    _invalidate_missing_documents(context, entries)

    refused = []
    for key, task in list(tasks.items()):
        if reason := _refusal(scope, task, entries.get(key)):
            refused.append(Outcome(key, tasks.pop(key).url, "skipped", reason))
    if refused:
        more = f", and {len(refused) - 1:,} more" if refused[1:] else ""
        metadata[REFUSED] = (
            f"not a page of this config: {refused[0].url} ({refused[0].reason}){more}"
        )
    metadata |= as_metadata(roots)
    update = LeaderUpdate(metadata, list(tasks.values()), amend=refused)
    update_as_leader(context, update)


def _last_roots(context: JobContext) -> dict[str, str]:
    """Where the start URLs led in the last crawl, which sets the scope."""
    for job_id in reversed(context.state.history(context.site)):
        job = context.state.find_job(job_id)
        if job and job.record.crawls_site and job.state().counters.get("starts"):
            return moved_roots(context.state, job)
    return {}


def _refusal(scope: Scope, task: Task, entry: Entry | None) -> str | None:
    if scope.is_start(task.key):
        return None
    if entry and entry.documents:
        return scope.pattern_refusal(task.url, needs_include=False)
    return scope.link_refusal(task.url)


def _invalidate_missing_documents(context: JobContext, entries: dict[str, Entry]) -> None:
    """If the index was emptied or restored since, these pages have to be written again."""
    found = context.index.get([uid for entry in entries.values() for uid in entry.documents])
    writers = {document["uid"]: document.get("_crawl_job_id") for document in found}
    for key, entry in entries.items():
        if uids := [uid for uid, (_, job) in entry.documents.items() if writers.get(uid) != job]:
            context.ledger.invalidate(key, entry.url, uids)


def fetch_undecided_again(context: JobContext, state: JobState) -> bool:
    """A crawl that has since held one of the pages, or seen it gone, would act only at its end."""
    repeats = int(state.metadata.get(_REPEATS, 0))
    tasks = [
        Task(page.key, page.entry.url, free=True)
        for page in page_statuses(context)
        if page.entry.job != context.job.id and _awaits_decision(page)
    ]
    if not tasks or repeats >= _MAX_REPEATS:
        return False
    update_as_leader(context, LeaderUpdate({_REPEATS: str(repeats + 1)}, readmit=tasks))
    return True


def _awaits_decision(page: PageStatus) -> bool:
    was_answered = page.outcome and 0 < page.outcome.http_status < 500
    return bool(was_answered and (page.entry.held or page.entry.gone))


def with_whole_site_counted(context: JobContext, groups: PageGroups) -> PageGroups:
    """The removal guard and the outage rule judge by the size of the site."""
    if not (groups.emptied or any(page.entry.documents for page in groups.held)):
        return groups
    pages = (PageStatus(*item, None) for batch in context.ledger.scan() for item in batch.items())
    return replace(groups, known=Counter(page.host for page in pages if page.entry.documents))
