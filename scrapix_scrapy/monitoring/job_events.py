"""The rows of the `job_events` table."""

import time
from typing import Any
from urllib.parse import urlsplit

from scrapix_scrapy.jobs.job import Job

_LAST_EVENTS = {"completed": "JobCompleted", "failed": "JobFailed", "cancelled": "JobCancelled"}


def first_event(job: Job) -> dict[str, Any]:
    return _row(job, "JobStarted", job.record.created_at)


def last_event(job: Job) -> dict[str, Any] | None:
    """None while the job goes on, or waits to be carried on after Ctrl-C."""
    status = job.status()
    if status["status"] not in _LAST_EVENTS:
        return None
    # A job that a fault has stopped has no time of completion.
    ended_at = float(job.state().metadata.get("completed_at") or time.time())
    return _row(job, _LAST_EVENTS[status["status"]], ended_at) | {
        "pages_crawled": status["pages_crawled"],
        "documents_indexed": status["documents_sent"],
        "errors": status["errors"],
        "bytes_downloaded": status["bytes_downloaded"],
        "duration_secs": round(status["duration_seconds"]),
        "error": status.get("error_message", ""),
    }


def _row(job: Job, event_type: str, at: float) -> dict[str, Any]:
    record = job.record
    first_url = next(iter(record.config["start_urls"]), "")
    return {
        "event_type": event_type,
        "job_id": job.id,
        "domain": urlsplit(first_url).hostname or "",
        "index_uid": record.index_uid,
        "operation": "crawl" if record.crawls_site else "refresh" if record.only else "reextract",
        "timestamp": int(at),
    }
