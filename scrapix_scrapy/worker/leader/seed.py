"""The first step of a job. Start URLs come not from here but from every worker's `start()`."""

from collections.abc import Iterator

from scrapix_scrapy.frontier.messages import LeaderUpdate, Task
from scrapix_scrapy.worker.context import TEMPLATE, JobContext
from scrapix_scrapy.worker.leader.leadership import batches, update_as_leader
from scrapix_scrapy.worker.leader.reconcile import reconcile
from scrapix_scrapy.worker.leader.refresh import seed_refresh


def seed(context: JobContext) -> None:
    if context.writes_index:
        context.index.prepare()
    if context.only:
        seed_refresh(context)
    elif context.is_indexed:
        update_as_leader(context, LeaderUpdate(metadata=reconcile(context)))
    if rules := context.templates.learnt().rules:
        update_as_leader(context, LeaderUpdate(metadata={TEMPLATE: rules}))
    if context.from_archive:
        for tasks in batches(_archived_tasks(context)):
            update_as_leader(context, LeaderUpdate(admit=tasks))
    if context.metadata.get("retry_failed"):
        failed = (outcome for outcome in context.job.frontier.outcomes() if outcome.retry)
        for outcomes in batches(failed):
            tasks = [Task.from_json(each.key, each.depth, each.retry) for each in outcomes]
            update_as_leader(context, LeaderUpdate(readmit=tasks))
    update_as_leader(context, LeaderUpdate(step_done=True))


def _archived_tasks(context: JobContext) -> Iterator[Task]:
    assert context.archive
    for position, capture in context.archive.latest():
        yield Task(
            capture.key, capture.url, request=capture.task.get("request"), capture=list(position)
        )
