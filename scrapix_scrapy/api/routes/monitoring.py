"""Metrics and analytics."""

from typing import Annotated, Any

from fastapi import Query, Response

from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.models import Answer
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served
from scrapix_scrapy.monitoring.analytics import MAX_HOURS, MAX_ROWS, Pipe, statistics
from scrapix_scrapy.monitoring.metrics import CONTENT_TYPE, exposition

router = new_router("monitoring")


class Analytics(Answer):
    meta: list[dict[str, str]]
    """The name and type of each column."""
    data: list[dict[str, Any]]
    rows: int
    statistics: dict[str, float]


@router.get("/metrics", include_in_schema=False)
def metrics(service: Served) -> Response:
    return Response(exposition(service.state), media_type=CONTENT_TYPE)


@router.get("/analytics/v0/pipes/{pipe}.json", response_model=Analytics)
def analytics(
    service: Served,
    pipe: Pipe,
    hours: Annotated[int, Query(ge=1, le=MAX_HOURS)] = 24,
    limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100,
    domain: str | None = None,
    job_id: str | None = None,
) -> dict[str, Any]:
    if not service.settings.clickhouse_url:
        raise ApiError(404, "analytics are off: the server has no CLICKHOUSE_URL")
    return statistics(
        pipe, hours=hours, limit=limit, domain=domain, job_id=job_id, environment=service.settings
    )
