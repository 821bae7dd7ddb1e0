"""Health and diagnostics."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Query

from scrapix_scrapy import __version__
from scrapix_scrapy.api.models import Answer
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.job import rfc3339
from scrapix_scrapy.spiders.ordered import OrderedSpider

router = new_router("system")

_SOURCE = "events"


class Health(Answer):
    status: Literal["ok", "degraded"]
    version: str
    kafka_connected: bool
    """Whether the queue answers. It is SQLite or Redis; the name is the original's."""


class ServiceHealth(Answer):
    name: str
    status: Literal["up", "idle", "down"]


class Services(Answer):
    services: list[ServiceHealth]


class IndexHealth(Answer):
    available: bool
    url: str


class Stats(Answer):
    meilisearch: IndexHealth
    jobs: dict[str, int]
    """`total`, and the number with each status."""
    diagnostics: dict[str, int]
    collected_at: str


class PageError(Answer):
    url: str
    domain: str
    error: str
    status_code: int | None
    job_id: str
    timestamp: str
    retry_count: int


class Errors(Answer):
    errors: list[PageError]
    total_count: int
    by_status: dict[str, int]
    by_domain: list[tuple[str, int]]
    source: str


class Domain(Answer):
    domain: str
    total_requests: int
    successful_requests: int
    failed_requests: int
    avg_response_time_ms: float


class Domains(Answer):
    domains: list[Domain]
    total_domains: int
    source: str


def _answers(call: Callable[[], object]) -> bool:
    try:
        call()
    except ScrapixError:
        return False
    return True


def _queue_answers(service: Service) -> bool:
    return _answers(partial(service.state.find_job, ""))


@router.get("/health", response_model=Health, openapi_extra={"security": []})
def health(service: Served) -> dict[str, Any]:
    is_up = _queue_answers(service)
    return {
        "status": "ok" if is_up else "degraded",
        "version": __version__,
        "kafka_connected": is_up,
    }


@router.get("/health/services", response_model=Services)
def health_services(service: Served) -> dict[str, Any]:
    answers = {"api": True, "frontier": _queue_answers(service)}
    if service.has_index_service:
        answers[service.index_backend.name] = _answers(service.check_index)
    for node in service.nodes:
        answers[f"scrapyd {node.name}"] = _answers(partial(node.check, OrderedSpider.name))
    statuses = {name: "up" if is_up else "down" for name, is_up in answers.items()}
    is_busy = answers["frontier"] and service.supervisor.count_unfinished()
    statuses["crawler"] = "up" if is_busy else "idle"
    return {"services": [{"name": name, "status": status} for name, status in statuses.items()]}


@router.get("/stats", response_model=Stats)
def stats(service: Served) -> dict[str, Any]:
    jobs = service.state.jobs()
    counts = Counter(service.status(job)["status"] for job in jobs)
    errors, domains = service.diagnostics.of(jobs)
    totals = sum(domains.values(), Counter[str]())
    names = ("running", "completed", "failed", "pending", "paused", "cancelled")
    return {
        "meilisearch": {
            "available": bool(service.settings.meilisearch_url) and _answers(service.check_index),
            "url": service.settings.meilisearch_url or "",
        },
        "jobs": {"total": len(jobs)} | {name: counts[name] for name in names},
        "diagnostics": {
            "recent_errors_count": len(errors),
            "tracked_domains": len(domains),
            "total_requests": totals["successes"] + totals["failures"],
            "total_successes": totals["successes"],
            "total_failures": totals["failures"],
        },
        "collected_at": rfc3339(time.time()),
    }


@router.get("/errors", response_model=Errors)
def recent_errors(
    service: Served, last: Annotated[int, Query(ge=0, le=1000)] = 20, job_id: str | None = None
) -> dict[str, Any]:
    """Pages that failed in the latest jobs, newest first."""
    errors, _ = service.diagnostics.of([service.job(job_id)] if job_id else service.state.jobs())
    return {
        "errors": errors[:last],
        "total_count": len(errors),
        "by_status": Counter(str(each["status_code"]) for each in errors if each["status_code"]),
        "by_domain": Counter(each["domain"] for each in errors).most_common(),
        "source": _SOURCE,
    }


@router.get("/domains", response_model=Domains)
def domains(
    service: Served,
    top: Annotated[int, Query(ge=0, le=1000)] = 20,
    part: Annotated[str, Query(alias="filter", description="A part of the domain")] = "",
) -> dict[str, Any]:
    """The domains of the latest jobs, the busiest first."""
    _, by_domain = service.diagnostics.of(service.state.jobs())
    rows: list[dict[str, Any]] = [
        {
            "domain": domain,
            "total_requests": counts["successes"] + counts["failures"],
            "successful_requests": counts["successes"],
            "failed_requests": counts["failures"],
            "avg_response_time_ms": round(counts["ms"] / max(counts["successes"], 1), 1),
        }
        for domain, counts in by_domain.items()
        if part.lower() in domain
    ]
    rows.sort(key=lambda row: -row["total_requests"])
    return {"domains": rows[:top], "total_domains": len(rows), "source": _SOURCE}
