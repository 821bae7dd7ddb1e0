"""An adaptive re-crawl's first visit to a page, which makes no request."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.worker.fetch.responses import REDIRECTS_TO
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.entries import unchanged
from scrapix_scrapy.worker.page.results import Gone, Requeue, Result, Untouched

if TYPE_CHECKING:
    from scrapix_scrapy.worker.worker import Worker

_PATH_ENDING = re.compile(r"(/index\.html|\.html|/)$")


def skip_if_known(worker: "Worker", page: PageContext) -> Result:
    """As if it had answered 304. The leader has it fetched later if it is due."""
    context, task, previous = worker.context, page.task, page.previous
    worker.pacer.set_delay(task)
    target = None if context.job.record.fresh else respelt_address(previous)
    if target and previous.same_as not in task.hops:
        result = worker.responses.redirect(page, target)
        if isinstance(result, Gone) and result.target_key:
            return Untouched(result.status, result.reason)
    is_settled = previous.job != context.job.id and not previous.is_notice
    links = previous.links if is_settled and worker.reader.may_use_validators(page) else None
    if links is None or context.spec.needs_every_page:
        return Requeue(replace(task, if_due=False))
    worker.admission.follow_from(page, links)
    as_before = unchanged(page, context.job.id)
    return replace(as_before, reason=as_before.reason or "not due")


def respelt_address(entry: Entry) -> str | None:
    """Where a redirect such as `/a` to `/a/` led. Some sites have one for each page.

    Any other redirect may be to a sign-in or maintenance page, and is asked for in every crawl.
    """
    if entry.documents or entry.status != "redirected":
        return None
    target = entry.reason.removeprefix(REDIRECTS_TO)
    is_whole = request_key(target) == entry.same_as
    return target if is_whole and _page_name(target) == _page_name(entry.url) else None


def _page_name(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return _PATH_ENDING.sub("", parts.path.lower()), parts.query
