"""What it means for the job when Scrapy closes a worker's spider before the queue is empty."""

import time

from scrapix_scrapy.frontier.messages import UNFINISHED, JobStatus
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.wiring import is_set_by_user
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader.finalize import completed_event

_INTERRUPTIONS = ("shutdown", "memusage_exceeded", "failed")


def end_job_if_meant(context: JobContext, reason: str) -> None:
    """After the worker has left. A job that ends early removes no page."""
    job = context.job
    if not _ends_job(context, reason) or (reason in _INTERRUPTIONS and job.state().workers):
        return
    status: JobStatus = "completed"
    error, last_event = "", completed_event(job)
    if reason in _INTERRUPTIONS:
        status, last_event = "cancelled", event("job_cancelled", job.id)
    elif reason == "closespider_errorcount":
        status, error = "failed", "the spider raised CLOSESPIDER_ERRORCOUNT errors"
        last_event = event("job_failed", job.id, error=error)
    metadata = {"completed_at": str(time.time()), "error": error, "close_reason": reason}
    if job.frontier.set_status(status, UNFINISHED, metadata, [last_event]):
        job.frontier.drop_queue()
        job.clear_temporary_data()


def _ends_job(context: JobContext, reason: str) -> bool:
    if is_set_by_user(context.settings, "SCHEDULER_PERSIST"):
        return not context.settings.getbool("SCHEDULER_PERSIST")
    if reason.startswith("closespider_"):
        return context.spec.is_plain
    return reason not in _INTERRUPTIONS
