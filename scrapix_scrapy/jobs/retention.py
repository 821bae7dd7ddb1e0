"""Deletes the server's data for jobs that have expired or been removed."""

import time

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.ownership import OWNERSHIP_TABLE
from scrapix_scrapy.jobs.pages import result_log
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import SubmittedJob, SubmittedJobs
from scrapix_scrapy.stores.checks import CHECKS_TABLE
from scrapix_scrapy.stores.claims import Claims
from scrapix_scrapy.stores.index import open_index
from scrapix_scrapy.stores.ledger import LEDGER_TABLE
from scrapix_scrapy.stores.templates import TEMPLATE_TABLES

_SITE_TABLES = (
    LEDGER_TABLE,
    "history",
    "latest",
    "deletions",
    "answers",
    "tokens",
    OWNERSHIP_TABLE,
)


def remove_expired(state: State, environment: Environment, kept_seconds: float) -> None:
    """A batch or an extraction has an index and a site of its own, which are deleted with it."""
    submitted_jobs = SubmittedJobs(state)
    for job_id in submitted_jobs.ids():
        job, submitted = state.find_job(job_id), submitted_jobs.get(job_id)
        if job and submitted and submitted.kind != "crawl" and _has_expired(job, kept_seconds):
            _drop(state, environment, job, submitted)
        elif job:
            continue
        result_log(state, job_id).clear()
        submitted_jobs.remove(job_id)


def _has_expired(job: Job, kept_seconds: float) -> bool:
    state = job.state()
    ended = float(state.metadata.get("completed_at") or job.record.created_at)
    return (
        state.status not in UNFINISHED and not state.workers and time.time() > ended + kept_seconds
    )


def _drop(state: State, environment: Environment, job: Job, submitted: SubmittedJob) -> None:
    open_index(submitted.config(environment), state.directory).drop()
    for name in (*_SITE_TABLES, CHECKS_TABLE, *TEMPLATE_TABLES):
        state.store.table(job.record.site, name).clear()
    Claims(state.store, job.record.index_uid).clear()
    state.remove_job(job)
