"""Settling the site's template when the queue is empty, before any removal is planned."""

from collections.abc import Iterator
from functools import lru_cache

from scrapix_scrapy.content.template import Template
from scrapix_scrapy.frontier.messages import ANSWERED, LeaderUpdate, Task
from scrapix_scrapy.stores.templates import KEPT_PAGES, SAMPLE_SIZE, Learnt, ledger_key
from scrapix_scrapy.urls.identity import short_hash
from scrapix_scrapy.worker.context import TEMPLATE, JobContext
from scrapix_scrapy.worker.leader.leadership import batches, confirm_leadership, update_as_leader
from scrapix_scrapy.worker.page.templates import HAS_MISMATCH, TemplateLearner
from scrapix_scrapy.worker.repeats import task_to_fetch, task_to_recheck


async def settle_template(context: JobContext, learner: TemplateLearner) -> bool:
    """Learn it if the sample has changed. Returns whether pages were queued to be read with it."""
    store = context.templates
    # A refresh of single pages may run beside a crawl, so it only uses what is stored.
    if context.only or not (digests := await context.on_stores(store.digests)):
        return False
    kept = await context.on_stores(lambda: _pages_to_keep(context, sorted(digests)))
    if await context.on_stores(lambda: _check_sample(context, kept)):
        return True
    sample = kept[:SAMPLE_SIZE]
    source = short_hash(repr([context.extraction_hash, *(digests[key] for key in sample)]))
    learnt = await context.on_stores(store.learnt)
    if learnt.source != source:
        template = await learner.learn(await context.on_stores(lambda: store.pages(sample)))
        learnt = Learnt(template.to_json(), source)

    def apply() -> bool:
        update_as_leader(context, LeaderUpdate(metadata={TEMPLATE: learnt.rules}))
        store.set_learnt(learnt)
        has_queued = False
        for tasks in batches(_outdated(context, Template.from_json(learnt.rules))):
            update_as_leader(context, LeaderUpdate(readmit=tasks))
            has_queued = True
        if not has_queued:
            confirm_leadership(context)
            store.forget(digests.keys() - set(kept))
        return has_queued

    return await context.on_stores(apply)


def _pages_to_keep(context: JobContext, keys: list[str]) -> list[str]:
    """The first of these that still need a template."""
    entries = context.ledger.get_many(list(map(ledger_key, keys)))
    wanted = {key for key, entry in entries.items() if entry.template}
    return [key for key in keys if ledger_key(key) in wanted][:KEPT_PAGES]


def _check_sample(context: JobContext, keys: list[str]) -> bool:
    """Fetch the saved pages that an adaptive re-crawl passed over, if the design may be new."""
    if not (context.skips_pages and HAS_MISMATCH in context.metadata):
        return False
    outcomes = context.job.frontier.visited(list(map(ledger_key, keys))).values()
    if tasks := [task_to_fetch(outcome) for outcome in outcomes if outcome.unchecked]:
        update_as_leader(context, LeaderUpdate(readmit=tasks))
    return bool(tasks)


def _outdated(context: JobContext, template: Template) -> Iterator[Task]:
    """The pages of this job that were deferred, or that the template has other rules for."""

    @lru_cache(4096)
    def is_outdated(trace: str) -> bool:
        # With no index there is nothing to correct, and a feed would get the page twice.
        return context.is_indexed and not template.would_repeat(trace)

    for entries in context.ledger.scan():
        found = {
            key: entry
            for key, entry in entries.items()
            if entry.template
            and not entry.held
            and (entry.status == "waiting" or is_outdated(entry.template))
        }
        for key, outcome in context.job.frontier.visited(list(found)).items() if found else ():
            entry = found[key]
            is_suspect = entry.held_back or (entry.gone and outcome.status != "duplicate")
            if outcome.unchecked and context.skips_pages and entry.job != context.job.id:
                yield task_to_fetch(outcome)  # Its capture may have the former design.
            elif outcome.status == "waiting" or (outcome.status in ANSWERED and not is_suspect):
                yield task_to_recheck(context, entry, outcome, new_template=True)
