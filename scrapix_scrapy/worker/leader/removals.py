"""Taking pages out of the index, and the guard that stops a bad night from emptying it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from scrapix_scrapy.frontier.messages import LeaderUpdate, Outcome
from scrapix_scrapy.jobs.summary import shell_advice
from scrapix_scrapy.stores.archive import Removal
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader.leadership import batches, confirm_leadership, update_as_leader
from scrapix_scrapy.worker.leader.plan import PageStatus

ALWAYS_ALLOWED = 10


def guard_objection(context: JobContext, going: list[PageStatus], known: int) -> str | None:
    too_many = len(going) > max(ALWAYS_ALLOWED, context.config.max_removed_fraction * known)
    if context.forced or not going or not (too_many or len(going) >= known):
        return None
    causes = Counter(_cause(page) for page in going).most_common(3)
    advice = shell_advice(context.job.status())
    return (
        f"{len(going)} of the {known} indexed pages would be removed "
        f"({', '.join(f'{count} {cause}' for cause, count in causes)}), so none was. "
        f"{advice + '. ' if advice else ''}"
        "If the site really changed that much, run again with --force"
    )


def _cause(page: PageStatus) -> str:
    if page.entry.held and page.outcome and page.outcome.status == "waiting":
        return "replaced by a login or error page"
    if page.outcome and page.outcome.status in ("duplicate", "redirected"):
        return page.outcome.status
    return _reason(page)


def _reason(page: PageStatus) -> str:
    return (page.outcome.reason if page.outcome else "") or "no longer linked"


def unclaimed_documents(
    context: JobContext, leaving: list[PageStatus], uids: Iterable[str]
) -> set[str]:
    """Those of the uids that no page that stays has: a record may move from page to page."""
    unclaimed, keys = set(uids), {page.key for page in leaving}
    for entries in context.ledger.scan() if unclaimed else ():
        for key, entry in entries.items():
            if key not in keys:
                unclaimed.difference_update(entry.documents)
    return unclaimed


def remove_leftovers(context: JobContext, pages: list[PageStatus]) -> None:
    unclaimed = unclaimed_documents(
        context, [], (uid for page in pages for uid in page.entry.leftovers)
    )
    for batch in batches(pages):
        confirm_leadership(context)
        _delete(context, [(page, page.entry.leftovers) for page in batch], unclaimed)
        entries = context.ledger.get_many([page.key for page in batch])
        context.ledger.put_many(
            {key: replace(entry, leftovers=[]) for key, entry in entries.items()}
        )


def remove_pages(context: JobContext, pages: list[PageStatus]) -> None:
    """The ledger forgets a page last, so a steward that takes over finds what is left to do."""
    unclaimed = unclaimed_documents(
        context, pages, (uid for page in pages for uid in page.entry.documents)
    )
    for batch in batches(pages):
        confirm_leadership(context)
        _delete(context, [(page, list(page.entry.documents)) for page in batch], unclaimed)
        now, keys = datetime.now(UTC), [page.key for page in batch]
        context.write_archive(
            [Removal(page.key, page.entry.url, now) for page in batch if page.entry.capture]
        )
        update_as_leader(
            context, LeaderUpdate(amend=[_removed(page) for page in batch if page.entry.documents])
        )
        context.duplicates.forget(keys)
        context.ledger.delete_many(keys)


def _delete(
    context: JobContext, pages: list[tuple[PageStatus, list[str]]], unclaimed: set[str]
) -> None:
    public = context.config.rewriter.public
    context.delete_documents(
        {uid: public(page.entry.url) for page, uids in pages for uid in uids if uid in unclaimed}
    )


def _removed(page: PageStatus) -> Outcome:
    outcome = page.outcome or Outcome(page.key, page.entry.url, "")
    return replace(outcome, status="removed", reason=_reason(page), retry="")
