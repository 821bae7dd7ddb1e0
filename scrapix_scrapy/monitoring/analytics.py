"""Statistics over the fetches that ClickHouse has recorded."""

from typing import Any, Literal

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.monitoring.clickhouse import ClickHouse

Pipe = Literal[
    "kpis",
    "top_domains",
    "domain_stats",
    "hourly_stats",
    "daily_stats",
    "error_distribution",
    "job_stats",
]
MAX_HOURS, MAX_ROWS = 87_600, 10_000

_MEASURES = (
    "count() AS total_requests, countIf(error = '') AS successful_requests, "
    "countIf(error != '') AS failed_requests, sum(content_length) AS total_bytes, "
    "round(sum(response_time_ms) / greatest(count(), 1), 1) AS avg_response_time_ms, "
    "countIf(content_changed = 1) AS pages_changed"
)
_BUSIEST = "ORDER BY total_requests DESC"
# The columns that come before the measures, and what follows the conditions.
_PIPES = {
    "kpis": ("uniqExact(domain) AS domains, uniqExact(job_id) AS jobs", ""),
    "top_domains": ("domain", f"GROUP BY domain {_BUSIEST}, domain"),
    "domain_stats": (
        "domain, uniq(url) AS unique_urls, "
        "round(quantile(0.95)(response_time_ms)) AS p95_response_time_ms",
        f"GROUP BY domain {_BUSIEST}, domain",
    ),
    "hourly_stats": ("toStartOfHour(crawled_at) AS hour", "GROUP BY hour ORDER BY hour DESC"),
    "daily_stats": ("toDate(crawled_at) AS day", "GROUP BY day ORDER BY day DESC"),
    "error_distribution": (
        "status_code",
        f"AND error != '' GROUP BY status_code {_BUSIEST}, status_code",
    ),
    "job_stats": (
        "job_id, min(crawled_at) AS first_at, max(crawled_at) AS last_at",
        "GROUP BY job_id ORDER BY last_at DESC",
    ),
}


def statistics(
    pipe: str,
    *,
    hours: int = 24,
    limit: int = 100,
    domain: str | None = None,
    job_id: str | None = None,
    environment: Environment | None = None,
) -> dict[str, Any]:
    """`meta`, `data`, `rows` and `statistics`, as the original's analytics routes give them."""
    if pipe not in _PIPES:
        raise ConfigError(f"{pipe!r} is not one of {', '.join(_PIPES)}")
    if not (1 <= hours <= MAX_HOURS and 1 <= limit <= MAX_ROWS):
        raise ConfigError(f"hours must be from 1 to {MAX_HOURS}, and limit from 1 to {MAX_ROWS}")
    server = ClickHouse(environment or Environment.read())
    server.prepare()
    conditions = [f"crawled_at >= now() - {3600 * int(hours)}"] + [
        # In hex, no text can end the literal.
        f"{column} = unhex('{value[:1000].encode(errors='replace').hex()}')"
        for column, value in (("domain", domain and domain.lower()), ("job_id", job_id))
        if value
    ]
    columns, rest = _PIPES[pipe]
    answer = server.select(
        f"SELECT {columns}, {_MEASURES} FROM `{server.database}`.crawl_events "
        f"WHERE {' AND '.join(conditions)} {rest} LIMIT {int(limit)}"
    )
    return {key: answer[key] for key in ("meta", "data", "rows", "statistics")}
