"""The one place that records what became of a page."""

import logging
from dataclasses import replace

from scrapy.signalmanager import SignalManager

from scrapix_scrapy import signals
from scrapix_scrapy.errors import printable
from scrapix_scrapy.jobs.job import CUT, PARTIAL
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.pacing import back_off
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.entries import FinishedPage, finish
from scrapix_scrapy.worker.page.results import Failed, Requeue, Result, TransientFailure

logger = logging.getLogger(__name__)


class Outcomes:
    """Sends each page's result on: back to the frontier for another try, or to the committer."""

    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        admission: LinkAdmission,
        committer: Committer,
        signal_manager: SignalManager,
    ) -> None:
        self._context, self._client, self._admission = context, client, admission
        self._committer, self._signals = committer, signal_manager

    def record(self, page: PageContext, result: Result) -> FinishedPage | None:
        """Only a page's first result counts. Returns None unless this one finished the page."""
        if not page.is_open:
            return None
        if isinstance(result, TransientFailure):
            result = self._retry_or_fail(page, result)
        if isinstance(result, Requeue):
            if result.failure:
                self._report_retry(page, result.failure)
            self._client.requeue(page, result.task, result.wait)
            return None
        if isinstance(result, Failed):
            result = self._continue_without(page, result)
        task = page.task
        finished = finish(page, result, self._context.job.id, self._context.extraction_hash)
        if finished.reason.startswith(PARTIAL):
            page.counters["partial"] = 1
        # A page that is read again with another template was counted the first time.
        was_cut = page.previous.job == self._context.job.id and page.previous.reason.startswith(CUT)
        if cut := finished.reason.startswith(CUT) - (task.new_template and was_cut):
            page.counters["cut"] = cut
        if task.start and not page.counters.get("starts") and not task.recheck:
            self._client.pending.metadata["start_error"] = f"{task.url}: {finished.reason}"
        self._committer.add(finished)
        return finished

    def _retry_or_fail(self, page: PageContext, failure: TransientFailure) -> Requeue | Failed:
        task, asked = page.task, failure.retry_after
        # A site that says when to come back expects to recover, so it gets twice the tries.
        if task.tries >= self._context.limits.retries * (1 if asked is None else 2):
            return Failed(failure.reason)
        wait = back_off(task.tries) if asked is None else asked
        return Requeue(replace(task, tries=task.tries + 1), wait, failure.reason)

    def _report_retry(self, page: PageContext, reason: str) -> None:
        url = page.task.url
        logger.debug("Will try %s again: %s", url, reason)
        self._signals.send_catch_log(
            signals.page_retried, url=url, reason=printable(reason)[:500], page=page
        )

    def _continue_without(self, page: PageContext, failure: Failed) -> Failed:
        """Follow the links that the page had last time, so that the pages behind it are reached."""
        task, links = page.task, page.previous.links
        reason = failure.reason + (f" after {task.tries + 1} tries" if task.tries else "")
        logger.info("Failed %s: %s", task.url, printable(reason))
        was_known = page.lease.ledger_entry is not None
        if (task.kind != "page" or (was_known and links is None)) and not task.probe:
            self._client.pending.metadata["incomplete"] = task.url
        if task.kind == "page" and page.download.http_status:
            self._admission.set_scope_from(page, links)
            self._admission.follow_from(page, links or [])
        elif links:
            self._admission.follow_from(page, links)
        return replace(failure, reason=reason)
