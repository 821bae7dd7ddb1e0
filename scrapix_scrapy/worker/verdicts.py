"""The ways in which a visit can end, and what each leaves in the ledger."""

import logging
from dataclasses import replace
from decimal import Decimal
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from scrapix_scrapy.control.events import event
from scrapix_scrapy.control.job import PARTIAL
from scrapix_scrapy.errors import PageRefusedError, printable
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.intake import Intake
from scrapix_scrapy.worker.pacing import back_off
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.visit import Visit

logger = logging.getLogger(__name__)

_STAMPS = ("crawled_at", "_crawl_job_id")


class Verdicts:
    def __init__(self, crawl: Crawl, pump: Pump, intake: Intake, committer: Committer) -> None:
        self._crawl, self._pump, self._intake, self._committer = crawl, pump, intake, committer
        self.retries = crawl.settings.getint("RETRY_TIMES") * crawl.settings.getbool(
            "RETRY_ENABLED"
        )

    def new_entry(self, visit: Visit) -> Entry:
        """The ledger's entry, less all that this visit will find out afresh."""
        previous = visit.previous
        visit.entry = Entry(
            url=visit.task.url,
            request=visit.task.request,
            documents=dict(previous.documents),
            leftovers=previous.leftovers,
            title=previous.title,
            text_hash=previous.text_hash,
            simhash=previous.simhash,
            capture=visit.task.capture or previous.capture,
            payload_hash=visit.payload_hash or previous.payload_hash,
            strangers=previous.strangers,
            holder=previous.holder,
            job=self._crawl.job.id,
        )
        return visit.entry

    def follow(self, visit: Visit, links: list[str], *, doubted: bool = False) -> None:
        task = visit.task
        if task.probe or task.second_look or self._crawl.from_archive:
            return
        if task.start:
            self._intake.find_sitemaps(task.url)
        if count := self._intake.follow(links, task.depth + 1, task.url, doubted=doubted):
            job = self._crawl.job.id
            visit.events.append(event("urls_discovered", job, source_url=task.url, count=count))

    def end(self, visit: Visit, status: str, reason: str = "") -> None:
        if visit.settled:
            return
        if visit.lacks and status in ("new", "changed", "unchanged"):
            reason = PARTIAL + "; ".join(visit.lacks)
        elif visit.lacks and status == "skipped":
            reason += ": " + "; ".join(visit.lacks)
        if reason.startswith(PARTIAL):
            visit.tally["partial"] = 1
        reason = printable(reason)[:500]
        visit.status, visit.reason = status, reason
        if visit.entry:
            visit.entry.status, visit.entry.reason = status, reason
            if visit.is_incomplete:
                visit.entry.recipe = ""
        if visit.task.start and not visit.tally.get("starts") and not visit.task.second_look:
            self._pump.report.facts["start_error"] = f"{visit.task.url}: {reason}"
        self._committer.add(visit)

    def try_again(self, visit: Visit, reason: str, asked_wait: float | None = None) -> bool:
        """After a passing failure. Returns False, and does nothing, if the tries are used up."""
        task = visit.task
        # A site that says when to come back has promised an answer, so it gets more patience.
        if task.tries >= self.retries * (1 if asked_wait is None else 2):
            return False
        logger.debug("Will try %s again: %s", task.url, reason)
        for observer in self._crawl.observers:
            observer.retried(visit, reason)
        wait = back_off(task.tries) if asked_wait is None else asked_wait
        self._pump.retry(visit, replace(task, tries=task.tries + 1), wait)
        return True

    def fail(self, visit: Visit, reason: str) -> None:
        """The page stays as it was, and the crawl goes on from the links it had."""
        if visit.settled or visit.void:
            return
        task, links = visit.task, visit.previous.links
        if task.tries:
            reason += f" after {task.tries + 1} tries"
        logger.info("Failed %s: %s", task.url, printable(reason))
        visit.writes, visit.entry, visit.capture = [], None, None
        was_known = visit.lease.remembered is not None
        if (task.kind != "page" or (was_known and links is None)) and not task.probe:
            self._pump.report.facts["incomplete"] = task.url
        if task.second_look:
            visit.entry = replace(visit.previous, held=None, gone=False, recipe="")
        elif task.kind == "page" and visit.http_status:
            self.place_start(visit, links)
            self.follow(visit, links or [])
        elif links:
            self.follow(visit, links)
        self.end(visit, "failed", reason)

    def place_start(self, visit: Visit, links: list[str] | None) -> None:
        task = visit.task
        if task.start and not task.second_look:
            self._intake.place_start(task.start, task.url, links)

    def give_nothing(self, visit: Visit, status: str, reason: str) -> None:
        """The page has no documents now. Any that it had wait for the end of the job."""
        entry = visit.entry or self.new_entry(visit)
        visit.writes = []
        if entry.documents:
            entry.gone, entry.recipe = True, ""
        self.end(visit, status, reason)

    def vanish(self, visit: Visit, status: str, reason: str, same_as: str = "") -> None:
        """There is no page at this URL any more, so its capture is spent too."""
        visit.capture, visit.payload_hash = None, ""
        if visit.lease.remembered or same_as:
            entry = self.new_entry(visit)
            entry.same_as, entry.gone = same_as, bool(entry.documents or entry.capture)
        self.end(visit, status, reason)

    def repeat_from_ledger(self, visit: Visit) -> bool:
        """A shorter path to a page that this job has read: only its links need following again."""
        task, previous = visit.task, visit.previous
        is_repeat = previous.job == self._crawl.job.id and previous.status != "failed"
        if not is_repeat or task.second_look or task.start or visit.lease.deaths:
            return False
        if not self._crawl.rules.exact_depth or (links := previous.links) is None:
            return False
        self.follow(visit, links, doubted=bool(previous.held))
        self.end(visit, previous.status, previous.reason)
        return True

    def forbid(self, visit: Visit, reason: str) -> None:
        """The page may not be fetched. It stays as it was, unless the job removes the unreached."""
        visit.unreached = True
        self.end(visit, "skipped" if visit.task.kind == "page" else "sitemap", reason)

    def no_sitemap(self, visit: Visit, reason: str) -> None:
        """A place where one might have been has none, which is no fault."""
        if visit.task.url.endswith("/robots.txt"):
            self._intake.read_listed_sitemaps([], visit.task.url)
        self.end(visit, "sitemap", reason)

    def hold(self, visit: Visit, seen: dict[str, str | bool]) -> None:
        assert visit.entry
        visit.entry.held, visit.entry.recipe = seen, ""
        self.end(visit, "waiting", "left as it was until the end of the job")

    def accept(self, visit: Visit, document: Document) -> bool:
        """Take a document for the index. Returns whether it differs from what the index has."""
        stamps = {name: document[name] for name in _STAMPS if name in document}
        content = {name: value for name, value in document.items() if name not in _STAMPS}
        packed = as_json(content)
        uid = document["uid"]
        if uid in visit.digests:
            raise PageRefusedError(f"two records have the URL {document['url']}: give each a `key`")
        visit.digests[uid] = xxh3_64_hexdigest(packed)
        if visit.previous.documents.get(uid, [""])[0] == visit.digests[uid]:
            return False
        visit.writes.append(orjson.loads(packed) | stamps)
        visit.size += len(packed)
        return True

    def conclude(self, visit: Visit) -> None:
        """Every item of the page has left the pipelines."""
        if visit.settled or visit.void:
            return
        previous, entry, job = visit.previous, visit.entry, self._crawl.job.id
        if entry is None:
            is_old = previous.documents and previous.job != job
            self.end(visit, "unchanged" if is_old else previous.status, previous.reason)
            return
        if visit.kept_instead and (kept := visit.kept_instead.result()):
            entry.duplicate_of = [kept.key, kept.text_hash]
            self.give_nothing(visit, "duplicate", f"duplicate of {kept.url}")
            return
        if not visit.digests:
            entry.recipe = ""
            self.give_nothing(visit, "skipped", visit.reason or "no document reached the index")
            return
        written = {document["uid"] for document in visit.writes}
        entry.documents = {
            uid: [digest, job] if uid in written else previous.documents[uid]
            for uid, digest in visit.digests.items()
        }
        dropped = previous.documents.keys() - entry.documents.keys()
        entry.leftovers = sorted((dropped | set(previous.leftovers)) - entry.documents.keys())
        if previous.job == job and previous.status in ("new", "changed"):
            # This job has been here before: its acknowledgement was lost.
            self.end(visit, previous.status)
        elif not previous.documents:
            self.end(visit, "new")
        else:
            self.end(visit, "changed" if written or dropped else "unchanged")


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
