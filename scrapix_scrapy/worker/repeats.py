"""Tasks for pages that the job has an outcome for already."""

from dataclasses import replace

from scrapix_scrapy.frontier.messages import Outcome, Task
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.context import JobContext


def task_to_fetch(outcome: Outcome) -> Task:
    """From the site, for a page that an adaptive re-crawl has passed over."""
    key, url, depth = outcome.key, outcome.url, outcome.depth
    return Task(key, url, depth, referrer=outcome.referrer, probe=outcome.probed)


def task_to_recheck(
    context: JobContext, entry: Entry, outcome: Outcome, *, new_template: bool = False
) -> Task:
    """From the archive where it has the page, so that the site is not asked twice."""
    return replace(
        task_to_fetch(outcome),
        url=entry.url,
        request=entry.request,
        recheck=True,
        new_template=new_template,
        capture=entry.capture if context.archive else None,
    )
