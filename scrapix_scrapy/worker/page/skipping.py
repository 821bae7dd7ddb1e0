"""An adaptive re-crawl's first visit to a page, which makes no request."""

from dataclasses import replace
from typing import TYPE_CHECKING

from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.entries import unchanged
from scrapix_scrapy.worker.page.results import Requeue, Result

if TYPE_CHECKING:
    from scrapix_scrapy.worker.worker import Worker


def skip_if_known(worker: "Worker", page: PageContext) -> Result:
    """As if it had answered 304. The leader has it fetched later if it is due."""
    context, task, previous = worker.context, page.task, page.previous
    worker.pacer.set_delay(task)
    is_settled = previous.job != context.job.id and not previous.is_notice
    links = previous.links if is_settled and worker.reader.may_use_validators(page) else None
    if links is None or context.spec.needs_every_page:
        return Requeue(replace(task, if_due=False))
    worker.admission.follow_from(page, links)
    result = unchanged(page, context.job.id)
    return replace(result, reason=result.reason or "not due")
