"""The ways in which a visit can end, and what each leaves in the ledger."""

import logging
from dataclasses import replace
from decimal import Decimal
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from scrapix_scrapy.errors import PageRefusedError, printable
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import PARTIAL
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.pacing import back_off
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext

logger = logging.getLogger(__name__)

_STAMPS = ("crawled_at", "_crawl_job_id")


class Outcomes:
    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        admission: LinkAdmission,
        committer: Committer,
    ) -> None:
        self._context, self._client, self._admission, self._committer = (
            context,
            client,
            admission,
            committer,
        )
        self.retries = context.settings.getint("RETRY_TIMES") * context.settings.getbool(
            "RETRY_ENABLED"
        )

    def new_entry(self, page: PageContext) -> Entry:
        """The ledger's entry, less all that this visit will find out afresh."""
        previous = page.previous
        page.entry = Entry(
            url=page.task.url,
            request=page.task.request,
            documents=dict(previous.documents),
            leftovers=previous.leftovers,
            title=previous.title,
            text_hash=previous.text_hash,
            simhash=previous.simhash,
            capture=page.task.capture or previous.capture,
            payload_hash=page.payload_hash or previous.payload_hash,
            foreign_uids=previous.foreign_uids,
            holder=previous.holder,
            job=self._context.job.id,
        )
        return page.entry

    def follow(self, page: PageContext, links: list[str], *, suspect: bool = False) -> None:
        task = page.task
        if task.probe or task.recheck or self._context.from_archive:
            return
        if task.start:
            self._admission.find_sitemaps(task.url)
        if count := self._admission.follow(links, task.depth + 1, task.url, suspect=suspect):
            job = self._context.job.id
            page.events.append(event("urls_discovered", job, source_url=task.url, count=count))

    def end(self, page: PageContext, status: str, reason: str = "") -> None:
        if page.settled:
            return
        if page.lacks and status in ("new", "changed", "unchanged"):
            reason = PARTIAL + "; ".join(page.lacks)
        elif page.lacks and status == "skipped":
            reason += ": " + "; ".join(page.lacks)
        if reason.startswith(PARTIAL):
            page.counters["partial"] = 1
        reason = printable(reason)[:500]
        page.status, page.reason = status, reason
        if page.entry:
            page.entry.status, page.entry.reason = status, reason
            if page.is_incomplete:
                page.entry.extraction_hash = ""
        if page.task.start and not page.counters.get("starts") and not page.task.recheck:
            self._client.pending.metadata["start_error"] = f"{page.task.url}: {reason}"
        self._committer.add(page)

    def try_again(self, page: PageContext, reason: str, asked_wait: float | None = None) -> bool:
        """After a passing failure. Returns False, and does nothing, if the tries are used up."""
        task = page.task
        # A site that says when to come back has promised an answer, so it gets more patience.
        if task.tries >= self.retries * (1 if asked_wait is None else 2):
            return False
        logger.debug("Will try %s again: %s", task.url, reason)
        for observer in self._context.observers:
            observer.retried(page, reason)
        wait = back_off(task.tries) if asked_wait is None else asked_wait
        self._client.retry(page, replace(task, tries=task.tries + 1), wait)
        return True

    def fail(self, page: PageContext, reason: str) -> None:
        """The page stays as it was, and the crawl goes on from the links it had."""
        if page.settled or page.lease_lost:
            return
        task, links = page.task, page.previous.links
        if task.tries:
            reason += f" after {task.tries + 1} tries"
        logger.info("Failed %s: %s", task.url, printable(reason))
        page.writes, page.entry, page.capture = [], None, None
        was_known = page.lease.ledger_entry is not None
        if (task.kind != "page" or (was_known and links is None)) and not task.probe:
            self._client.pending.metadata["incomplete"] = task.url
        if task.recheck:
            page.entry = replace(page.previous, held=None, gone=False, extraction_hash="")
        elif task.kind == "page" and page.http_status:
            self.place_start(page, links)
            self.follow(page, links or [])
        elif links:
            self.follow(page, links)
        self.end(page, "failed", reason)

    def place_start(self, page: PageContext, links: list[str] | None) -> None:
        task = page.task
        if task.start and not task.recheck:
            self._admission.place_start(task.start, task.url, links)

    def give_nothing(self, page: PageContext, status: str, reason: str) -> None:
        """The page has no documents now. Any that it had wait for the end of the job."""
        entry = page.entry or self.new_entry(page)
        page.writes = []
        if entry.documents:
            entry.gone, entry.extraction_hash = True, ""
        self.end(page, status, reason)

    def mark_gone(self, page: PageContext, status: str, reason: str, same_as: str = "") -> None:
        """There is no page at this URL any more, so its capture is spent too."""
        page.capture, page.payload_hash = None, ""
        if page.lease.ledger_entry or same_as:
            entry = self.new_entry(page)
            entry.same_as, entry.gone = same_as, bool(entry.documents or entry.capture)
        self.end(page, status, reason)

    def repeat_from_ledger(self, page: PageContext) -> bool:
        """A shorter path to a page that this job has read: only its links need following again."""
        task, previous = page.task, page.previous
        is_repeat = previous.job == self._context.job.id and previous.status != "failed"
        if not is_repeat or task.recheck or task.start or page.lease.deaths:
            return False
        if not self._context.rules.exact_depth or (links := previous.links) is None:
            return False
        self.follow(page, links, suspect=bool(previous.held))
        self.end(page, previous.status, previous.reason)
        return True

    def forbid(self, page: PageContext, reason: str) -> None:
        """The page may not be fetched. It stays as it was, unless the job removes the unreached."""
        page.unreached = True
        self.end(page, "skipped" if page.task.kind == "page" else "sitemap", reason)

    def no_sitemap(self, page: PageContext, reason: str) -> None:
        """A place where one might have been has none, which is no fault."""
        if page.task.url.endswith("/robots.txt"):
            self._admission.read_listed_sitemaps([], page.task.url)
        self.end(page, "sitemap", reason)

    def hold(self, page: PageContext, seen: dict[str, str | bool]) -> None:
        assert page.entry
        page.entry.held, page.entry.extraction_hash = seen, ""
        self.end(page, "waiting", "left as it was until the end of the job")

    def accept(self, page: PageContext, document: Document) -> bool:
        """Take a document for the index. Returns whether it differs from what the index has."""
        stamps = {name: document[name] for name in _STAMPS if name in document}
        content = {name: value for name, value in document.items() if name not in _STAMPS}
        packed = as_json(content)
        uid = document["uid"]
        if uid in page.digests:
            raise PageRefusedError(f"two records have the URL {document['url']}: give each a `key`")
        page.digests[uid] = xxh3_64_hexdigest(packed)
        if page.previous.documents.get(uid, [""])[0] == page.digests[uid]:
            return False
        page.writes.append(orjson.loads(packed) | stamps)
        page.size += len(packed)
        return True

    def conclude(self, page: PageContext) -> None:
        """Every item of the page has left the pipelines."""
        if page.settled or page.lease_lost:
            return
        previous, entry, job = page.previous, page.entry, self._context.job.id
        if entry is None:
            is_old = previous.documents and previous.job != job
            self.end(page, "unchanged" if is_old else previous.status, previous.reason)
            return
        if page.kept_instead and (kept := page.kept_instead.result()):
            entry.duplicate_of = [kept.key, kept.text_hash]
            self.give_nothing(page, "duplicate", f"duplicate of {kept.url}")
            return
        if not page.digests:
            entry.extraction_hash = ""
            self.give_nothing(page, "skipped", page.reason or "no document reached the index")
            return
        written = {document["uid"] for document in page.writes}
        entry.documents = {
            uid: [digest, job] if uid in written else previous.documents[uid]
            for uid, digest in page.digests.items()
        }
        dropped = previous.documents.keys() - entry.documents.keys()
        entry.leftovers = sorted((dropped | set(previous.leftovers)) - entry.documents.keys())
        if previous.job == job and previous.status in ("new", "changed"):
            # This job has been here before: its acknowledgement was lost.
            self.end(page, previous.status)
        elif not previous.documents:
            self.end(page, "new")
        else:
            self.end(page, "changed" if written or dropped else "unchanged")


def as_json(document: Document) -> bytes:
    try:
        return orjson.dumps(document, default=_plain, option=orjson.OPT_SORT_KEYS)
    except TypeError as error:
        raise PageRefusedError(f"a document is not JSON: {error}") from None


def _plain(value: object) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError
