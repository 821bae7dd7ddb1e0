"""Removing pages from the index, the archive and the ledger."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from scrapix_scrapy.frontier.messages import LeaderUpdate, Outcome
from scrapix_scrapy.stores.archive import Removal
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader.groups import PageStatus
from scrapix_scrapy.worker.leader.leadership import batches, confirm_leadership, update_as_leader
from scrapix_scrapy.worker.leader.statuses import uids_kept_elsewhere


def remove_leftovers(context: JobContext, pages: list[PageStatus]) -> None:
    """Delete the documents that these pages no longer give."""
    kept = uids_kept_elsewhere(context, [], (uid for page in pages for uid in page.entry.leftovers))
    for batch in _not_refreshed_since(context, pages):
        confirm_leadership(context)
        _delete(context, [(page, page.entry.leftovers) for page in batch], kept)
        entries = context.ledger.get_many([page.key for page in batch])
        context.ledger.put_many(
            {key: replace(entry, leftovers=[]) for key, entry in entries.items()}
        )


def remove_pages(context: JobContext, pages: list[PageStatus]) -> None:
    """The ledger entry is deleted last, so a leader that takes over finds what is left to do."""
    uids = (uid for page in pages for uid in page.entry.documents)
    kept = uids_kept_elsewhere(context, pages, uids)
    for batch in _not_refreshed_since(context, pages):
        confirm_leadership(context)
        _delete(context, [(page, list(page.entry.documents)) for page in batch], kept)
        now, keys = datetime.now(UTC), [page.key for page in batch]
        context.write_archive(
            [Removal(page.key, page.entry.url, now) for page in batch if page.entry.capture]
        )
        removed = [_removed(page) for page in batch if page.entry.documents]
        update_as_leader(context, LeaderUpdate(amend=removed))
        context.duplicates.forget(keys)
        context.checks.delete_many(keys)
        if context.only:
            job = context.job.id
            context.ledger.put_many({it.key: Entry.tombstone(it.entry.url, job) for it in batch})
        else:
            context.ledger.delete_many(keys)


def _not_refreshed_since(
    context: JobContext, pages: list[PageStatus]
) -> Iterator[list[PageStatus]]:
    """In batches, each checked just before its turn."""
    for batch in batches(pages):
        entries = context.ledger.get_many([page.key for page in batch])
        yield [
            page
            for page in batch
            if entries.get(page.key, page.entry).refreshed_at <= page.entry.refreshed_at
        ]


def _delete(context: JobContext, pages: list[tuple[PageStatus, list[str]]], kept: set[str]) -> None:
    public = context.config.rewriter.public
    context.delete_documents(
        {uid: public(page.entry.url) for page, uids in pages for uid in uids if uid not in kept}
    )


def _removed(page: PageStatus) -> Outcome:
    outcome = page.outcome or Outcome(page.key, page.entry.url, "")
    return replace(outcome, status="removed", reason=page.reason, retry="")
