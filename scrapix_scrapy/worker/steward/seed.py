"""The first step of a job. Start URLs come not from here but from every worker's `start()`."""

from collections.abc import Iterator

from scrapix_scrapy.frontier.messages import Decree, Task
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.steward.office import batches, decree
from scrapix_scrapy.worker.steward.reconcile import reconcile


def seed(crawl: Crawl) -> None:
    if not crawl.options.dry_run:
        crawl.index.prepare()
    if reconcile(crawl):
        decree(crawl, Decree(facts={"recovered": "1"}))
    if crawl.from_archive:
        for tasks in batches(_archived_tasks(crawl)):
            decree(crawl, Decree(admit=tasks))
    if crawl.facts.get("retry_failed"):
        failed = (outcome for outcome in crawl.job.frontier.outcomes() if outcome.retry)
        for outcomes in batches(failed):
            tasks = [Task.from_json(each.key, each.depth, each.retry) for each in outcomes]
            decree(crawl, Decree(readmit=tasks))
    decree(crawl, Decree(step_done=True))


def _archived_tasks(crawl: Crawl) -> Iterator[Task]:
    assert crawl.archive
    for position, capture in crawl.archive.latest():
        yield Task(
            capture.key, capture.url, request=capture.task.get("request"), capture=list(position)
        )
