"""Dropping what the server keeps for jobs that nobody can ask about any more."""

import time

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.control.job import Job
from scrapix_scrapy.control.orders import Order, Orders
from scrapix_scrapy.control.state import State
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.pages import result_log
from scrapix_scrapy.stores.index import open_index
from scrapix_scrapy.stores.ledger import LEDGER_TABLE

_SITE_TABLES = (LEDGER_TABLE, "history", "latest", "deletions", "answers", "tokens")


def sweep(state: State, environment: Environment, kept_seconds: float) -> None:
    """A batch or an extraction has an index and a site of its own, which go with it."""
    orders = Orders(state)
    for job_id in orders.ids():
        job, order = state.find_job(job_id), orders.get(job_id)
        if job and order and order.kind != "crawl" and _has_expired(job, kept_seconds):
            _drop(state, environment, job, order)
        elif job:
            continue
        result_log(state, job_id).clear()
        orders.remove(job_id)


def _has_expired(job: Job, kept_seconds: float) -> bool:
    state = job.state()
    ended = float(state.facts.get("completed_at") or job.record.created_at)
    return (
        state.status not in UNFINISHED and not state.workers and time.time() > ended + kept_seconds
    )


def _drop(state: State, environment: Environment, job: Job, order: Order) -> None:
    open_index(order.config(environment), state.directory).drop()
    for name in _SITE_TABLES:
        state.store.table(job.record.site, name).clear()
    state.remove_job(job)
