"""Keeping a batch's new pages from overwriting those that another owner wrote since the seed."""

from dataclasses import replace

from scrapix_scrapy.config.views import site_id_of
from scrapix_scrapy.content.documents import public_url
from scrapix_scrapy.stores.claims import Claimant, Claims
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.urls.identity import page_url, site_host
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.page.entries import FinishedPage
from scrapix_scrapy.worker.page.refusals import held_by


class Claiming:
    """The claims of one batch. Its methods block, and are safe to repeat."""

    def __init__(self, context: JobContext, batch: list[FinishedPage]) -> None:
        self._context, config = context, context.config
        self._claims = Claims(context.state.store, config.index)
        self._claimant = Claimant(config.owner, context.job.id, context.presence.name)
        can_clash = context.writes_index and not config.is_namespaced
        self._urls = {
            each.page: public_url(each.page.task.url, config)
            for each in batch
            if can_clash and each.writes and not _was_written(each)
        }

    def claim(self, batch: list[FinishedPage]) -> list[FinishedPage]:
        """Leaves out the pages that another owner is writing, and skips those that it has."""
        if not self._urls:
            return batch
        urls, owner = set(self._urls.values()), self._claimant.owner
        hosts = set(map(site_host, urls))
        self._claims.add_owner(owner, hosts)
        busy = self._claims.acquire(urls, self._claimant, self._is_live)
        batch = [each for each in batch if self._urls.get(each.page) not in busy]
        # Read after the claims, so that it has every owner that wrote before them.
        other_owners = self._claims.owners_of(hosts) - {owner}
        if not other_owners or self._context.forced:
            return batch
        theirs = self._documents_of(
            other_owners, [each for each in batch if each.page in self._urls]
        )
        held = {it.page: theirs[url] for it in batch if (url := self._urls.get(it.page)) in theirs}
        if held:
            self._context.duplicates.forget([page.task.key for page in held])
        return [_skipped(each, held[each.page]) if each.page in held else each for each in batch]

    def release(self) -> None:
        if self._urls:
            self._claims.release(set(self._urls.values()), self._claimant)

    def _is_live(self, claimant: Claimant) -> bool:
        job = self._context.state.find_job(claimant.job)
        if job is None:
            return False
        job.remove_dead_workers()
        return claimant.worker in job.state().workers

    def _documents_of(
        self, other_owners: set[str], pages: list[FinishedPage]
    ) -> dict[str | None, list[Document]]:
        """By URL. An owner that splits pages otherwise has other uids, which its ledger knows."""
        context, keys = self._context, [each.page.task.key for each in pages]
        uids = {document["uid"] for each in pages for document in each.writes}
        for other_owner in other_owners if keys else ():
            ledger = Ledger(context.state.store, site_id_of(context.config.index, other_owner))
            uids |= {uid for entry in ledger.get_many(keys).values() for uid in entry.documents}
        found: dict[str | None, list[Document]] = {}
        for document in context.index.get(sorted(uids)):
            if document.get("_owner") in other_owners:
                found.setdefault(page_url(str(document.get("url"))), []).append(document)
        return found


def _was_written(finished: FinishedPage) -> bool:
    """A document that was adopted has no job."""
    return any(job for _, job in finished.page.previous.documents.values())


def _skipped(finished: FinishedPage, theirs: list[Document]) -> FinishedPage:
    assert finished.entry
    holder, uids = theirs[0]["_owner"], [document["uid"] for document in theirs]
    entry = replace(
        finished.entry,
        documents={},
        leftovers=sorted(set(finished.page.previous.leftovers).difference(uids)),
        foreign_uids=uids,
        holder=holder,
        status="skipped",
        reason=held_by(holder),
    )
    entry.require_rereading()
    return replace(finished, status=entry.status, reason=entry.reason, entry=entry, writes=[])
