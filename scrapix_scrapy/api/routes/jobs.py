"""Starting, watching and controlling jobs."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from heapq import nsmallest
from itertools import islice
from typing import Annotated, Any

from fastapi import Body, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import PlainValidator

from scrapix_scrapy.api import models
from scrapix_scrapy.api.errors import ApiError, as_conflict
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.api.settings import MAX_CONFIGS_IN_BULK
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ConfigError, UnavailableError, printable
from scrapix_scrapy.inspection.matching import TextFilter
from scrapix_scrapy.jobs.diffs import page_diffs
from scrapix_scrapy.jobs.job import ACTIVE_STATUSES, Job
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.pages import ResultReader
from scrapix_scrapy.jobs.rollback import roll_back
from scrapix_scrapy.jobs.submitted import SubmittedJob

router = new_router("jobs")

SYNC_SECONDS = 3600

_POLL_SECONDS = 0.1

Config = Annotated[Any, PlainValidator(lambda given: given, json_schema_input_type=CrawlConfig)]
"""It arrives as it was sent: admission reads the older shapes too."""


async def _options(
    fresh: Annotated[bool, Query(description="Drop an unfinished job, and refetch all")] = False,
    resume: Annotated[bool, Query(description="Continue a job that reached max_pages")] = False,
    retry_failed: Annotated[bool, Query(description="Try the last job's failures again")] = False,
    force: Annotated[bool, Query(description="Override the removal guard")] = False,
    only: Annotated[
        list[str] | None, Query(description="Refresh or remove just these pages: URLs, or paths")
    ] = None,
) -> JobOptions:
    return JobOptions(fresh=fresh, resume=resume, retry_failed=retry_failed, force=force, only=only)


Options = Annotated[JobOptions, Depends(_options)]


def start(
    service: Service,
    submitted: SubmittedJob,
    warnings: list[str],
    options: JobOptions | None = None,
) -> dict[str, Any]:
    job, more_warnings = service.submit(submitted, options)
    warnings = warnings + more_warnings
    status = service.status(job)
    return {
        "job_id": job.id,
        "status": status["status"],
        "index_uid": status["index_uid"],
        "start_urls_count": len(status["start_urls"]),
        "message": f"The job is {status['status']}",
    } | ({"warnings": warnings} if warnings else {})


@router.post("/crawl", response_model=models.Created)
def crawl(service: Served, config: Annotated[Config, Body()], options: Options) -> dict[str, Any]:
    """Start a job. The same config, while its job is unfinished, gives that job again."""
    submitted, warnings = service.admission.submitted(config)
    return start(service, submitted, warnings, options)


@router.post("/crawl/sync", response_model=models.JobStatus)
async def crawl_sync(
    request: Request, service: Served, config: Annotated[Config, Body()], options: Options
) -> dict[str, Any]:
    """Start a job and wait for its end, an hour at most. A disconnect does not stop it."""
    job_id = (await run_in_threadpool(crawl, service, config, options))["job_id"]
    deadline = time.monotonic() + SYNC_SECONDS
    while (status := await run_in_threadpool(job_status, service, job_id))[
        "status"
    ] in ACTIVE_STATUSES:
        if service.is_stopping or await request.is_disconnected():
            raise UnavailableError(
                f"the server is stopping; job {job_id} continues when it is back"
            )
        if time.monotonic() > deadline:
            raise ApiError(500, f"job {job_id} is still running after an hour", "timeout")
        await asyncio.sleep(_POLL_SECONDS)
    return status


@router.post("/crawl/bulk", response_model=models.BulkCreated)
def crawl_bulk(
    service: Served,
    configs: Annotated[list[Config], Body(max_length=MAX_CONFIGS_IN_BULK)],
    options: Options,
) -> dict[str, Any]:
    """Start several jobs. A config that is refused does not hold up the others."""
    jobs, errors = [], []
    for index, config in enumerate(configs):
        try:
            jobs.append(crawl(service, config, options))
        except ConfigError as error:
            errors.append({"index": index, "error": printable(error)})
        except ApiError as error:
            errors.append({"index": index, "error": error.detail})
    return {"jobs": jobs, "errors": errors, "total": len(configs)}


@router.get("/jobs", response_model=list[models.JobStatus])
def list_jobs(
    service: Served,
    limit: Annotated[int, Query(ge=0, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    status: models.StatusName | None = None,
    site_id: str | None = None,
) -> list[dict[str, Any]]:
    """Newest first."""
    jobs = [job for job in service.state.jobs() if site_id in (None, job.record.site)]
    if status is None:
        return [service.status(job) for job in jobs[offset : offset + limit]]
    wanted = (each for each in map(service.status, jobs) if each["status"] == status)
    return list(islice(wanted, offset, offset + limit))


@router.get("/job/{job_id}/status", response_model=models.JobStatus)
def job_status(service: Served, job_id: str) -> dict[str, Any]:
    return service.status(service.job(job_id))


@router.delete("/job/{job_id}", response_model=models.JobStatus)
def cancel_job(service: Served, job_id: str) -> dict[str, Any]:
    """End a job, removing nothing from its index."""
    return _change_status(service, job_id, Job.cancel, ACTIVE_STATUSES)


@router.post("/job/{job_id}/pause", response_model=models.JobStatus)
def pause_job(service: Served, job_id: str) -> dict[str, Any]:
    """Pages in flight finish, and queue their links."""
    return _change_status(service, job_id, Job.pause, ("running",))


@router.post("/job/{job_id}/resume", response_model=models.JobStatus)
def resume_job(service: Served, job_id: str) -> dict[str, Any]:
    return _change_status(service, job_id, Job.resume, ("paused",))


@router.post("/job/{job_id}/rollback", response_model=models.RolledBack)
def roll_back_job(service: Served, job_id: str) -> dict[str, Any]:
    """Put the owner's documents back as they were before the job, with no request to the site."""
    job = service.job(job_id)
    with as_conflict():
        return asdict(roll_back(service.state, job, service.backend_of(job)))


def _change_status(
    service: Service, job_id: str, change: Callable[[Job], None], allowed_from: tuple[str, ...]
) -> dict[str, Any]:
    job = service.job(job_id)
    if (status := service.status(job)["status"]) not in allowed_from:
        raise ApiError(409, f"job {job.id} is {status}, not {' or '.join(allowed_from)}")
    with as_conflict():
        change(job)
    return service.status(job)


@router.get("/job/{job_id}/results", response_model=models.Results)
def job_results(
    service: Served,
    job_id: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{1,9}-[0-9]{1,9}$")] = "0-0",
) -> dict[str, Any]:
    """Indexed and failed pages. Following `next` gives each once, even while the job runs."""
    job, submitted = service.job(job_id), service.supervisor.submitted_jobs.get(job_id)
    run, _, offset = cursor.partition("-")
    with closing(service.index(job.record.index_uid, job)) as index:
        reader = ResultReader(
            service.state, job, index, is_batch=bool(submitted and submitted.kind == "batch")
        )
        results, after = reader.page((int(run), int(offset)), limit)
    return {"results": results, "next": after and f"{after[0]}-{after[1]}"}


@router.get("/job/{job_id}/diff", response_model=models.Diffs)
def job_diff(
    service: Served,
    job_id: str,
    url: Annotated[list[str] | None, Query(description="Only these pages")] = None,
    added_and_removed: Annotated[bool, Query(description="Those pages too, in full")] = False,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """What the job changed in each page's markdown, against the version before it."""
    job = service.job(job_id)
    diffs = page_diffs(
        service.state,
        job,
        service.backend_of(job),
        url or (),
        cursor,
        with_added_and_removed=added_and_removed,
    )
    with as_conflict(), closing(diffs):
        pages = [each._asdict() for each in islice(diffs, limit + 1)]
    return {"pages": pages[:limit], "next": pages[limit - 1]["url"] if pages[limit:] else None}


@router.get("/job/{job_id}/report", response_model=models.Report)
def job_report(
    service: Served,
    job_id: str,
    outcome: Annotated[list[models.OutcomeName] | None, Query()] = None,
    search: Annotated[str, Query(description="A part of the URL or the reason")] = "",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """What became of each URL, and why."""
    wanted, counts, total = TextFilter(search), Counter[str](), 0
    rows: list[tuple[str, dict[str, Any]]] = []
    for each in service.job(job_id).frontier.outcomes():
        if not wanted.matches(each.url, each.reason):
            continue
        counts[each.status] += 1
        if outcome and each.status not in outcome:
            continue
        total += 1
        if (position := f"{each.url[:2000]} {each.key}") > cursor:
            extra = {"http_status": each.http_status, "linked_from": each.referrer}
            row = {"url": each.url, "outcome": each.status, "reason": each.reason}
            rows.append((position, row | {name: it for name, it in extra.items() if it}))
        if len(rows) > 4 * limit:
            rows = nsmallest(limit + 1, rows, key=lambda row: row[0])
    rows.sort(key=lambda row: row[0])
    after = rows[limit - 1][0] if len(rows) > limit else None
    urls = [row for _, row in rows[:limit]]
    return {"urls": urls, "total": total, "counts": counts, "next": after}
