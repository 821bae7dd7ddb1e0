"""Statistics over the fetches, jobs and AI calls that ClickHouse has recorded."""

from typing import Any, Literal, NamedTuple

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.monitoring.clickhouse import ClickHouse, time_column

Pipe = Literal[
    "kpis",
    "top_domains",
    "domain_stats",
    "hourly_stats",
    "daily_stats",
    "error_distribution",
    "job_stats",
    "job_timeline",
    "job_event_summary",
    "ai_usage",
]
MAX_HOURS, MAX_ROWS = 87_600, 10_000

_MEASURES = (
    "count() AS total_requests, countIf(error = '') AS successful_requests, "
    "countIf(error != '') AS failed_requests, sum(content_length) AS total_bytes, "
    "round(sum(response_time_ms) / greatest(count(), 1), 1) AS avg_response_time_ms, "
    "countIf(content_changed = 1) AS pages_changed, "
    "round(100 * successful_requests / greatest(total_requests, 1), 2) AS success_rate"
)
_BUSIEST = "ORDER BY total_requests DESC"
# Each of a job's workers reports its start and its end, with the same time.
_JOB_EVENTS = "(SELECT * FROM {rows} LIMIT 1 BY job_id, event_type, timestamp)"
_OUTCOMES = {
    "requests": "total_requests",
    "successes": "successful_requests",
    "failures": "failed_requests",
}


class _Report(NamedTuple):
    table: str
    query: str
    """`{rows}` stands for the table and the conditions."""
    synonyms: dict[str, str]
    """The original's names for columns that have another here."""


def _of_fetches(columns: str, rest: str = "", **synonyms: str) -> _Report:
    query = f"SELECT {columns}, {_MEASURES} FROM {{rows}} {rest}"
    return _Report("crawl_events", query, synonyms | {"avg_duration_ms": "avg_response_time_ms"})


_REPORTS = {
    "kpis": _of_fetches(
        "uniqExact(domain) AS domains, uniqExact(job_id) AS jobs",
        total_crawls="total_requests",
        unique_domains="domains",
        errors_count="failed_requests",
    ),
    "top_domains": _of_fetches("domain", f"GROUP BY domain {_BUSIEST}, domain"),
    "domain_stats": _of_fetches(
        "domain, uniq(url) AS unique_urls, "
        "round(quantile(0.95)(response_time_ms)) AS p95_response_time_ms",
        f"GROUP BY domain {_BUSIEST}, domain",
    ),
    "hourly_stats": _of_fetches(
        "toStartOfHour(crawled_at) AS hour", "GROUP BY hour ORDER BY hour DESC", **_OUTCOMES
    ),
    "daily_stats": _of_fetches(
        "toDate(crawled_at) AS day", "GROUP BY day ORDER BY day DESC", date="day", **_OUTCOMES
    ),
    "error_distribution": _of_fetches(
        "status_code, "
        "round(100 * count() / (SELECT count() FROM {rows} AND error != ''), 2) AS percentage",
        f"AND error != '' GROUP BY status_code {_BUSIEST}, status_code",
        count="total_requests",
    ),
    "job_stats": _of_fetches(
        "job_id, min(crawled_at) AS first_at, max(crawled_at) AS last_at, "
        "last_at - first_at AS duration_seconds, uniqExact(domain) AS unique_domains",
        "GROUP BY job_id ORDER BY last_at DESC",
        started_at="first_at",
        last_activity_at="last_at",
    ),
    "job_timeline": _Report(
        "job_events",
        "SELECT timestamp, event_type, job_id, operation, index_uid, pages_crawled, "
        f"documents_indexed, errors, bytes_downloaded, duration_secs, error FROM {_JOB_EVENTS} "
        "ORDER BY timestamp, event_type != 'JobStarted', job_id",
        {},
    ),
    "job_event_summary": _Report(
        "job_events",
        "SELECT event_type, count() AS event_count, min(timestamp) AS first_seen, "
        f"max(timestamp) AS last_seen FROM {_JOB_EVENTS} "
        "GROUP BY event_type ORDER BY event_count DESC, event_type",
        {},
    ),
    "ai_usage": _Report(
        "ai_usage_events",
        "SELECT model, count() AS total_calls, sum(prompt_tokens) AS total_prompt_tokens, "
        "sum(completion_tokens) AS total_completion_tokens, "
        "total_prompt_tokens + total_completion_tokens AS total_tokens, "
        "round(avg(duration_ms), 1) AS avg_duration_ms FROM {rows} "
        "GROUP BY model ORDER BY total_prompt_tokens + total_completion_tokens DESC, model",
        {},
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
    if pipe not in _REPORTS:
        raise ConfigError(f"{pipe!r} is not one of {', '.join(_REPORTS)}")
    if not (1 <= hours <= MAX_HOURS and 1 <= limit <= MAX_ROWS):
        raise ConfigError(f"hours must be from 1 to {MAX_HOURS}, and limit from 1 to {MAX_ROWS}")
    server, (table, query, synonyms) = ClickHouse(environment or Environment.read()), _REPORTS[pipe]
    server.prepare(table)
    conditions = [
        # In hex, no text can end the literal.
        f"{column} = unhex('{value[:1000].encode(errors='replace').hex()}')"
        for column, value in (("domain", domain and domain.lower()), ("job_id", job_id))
        if value
    ]
    # One job's timeline has its start, however long ago that was.
    if not (table == "job_events" and job_id):
        conditions.append(f"{time_column(table)} >= now() - {3600 * int(hours)}")
    rows = f"`{server.database}`.{table} WHERE {' AND '.join(conditions)}"
    answer = server.select(f"{query.format(rows=rows)} LIMIT {int(limit)}")
    types = {column["name"]: column["type"] for column in answer["meta"]}
    return {
        "meta": answer["meta"] + [{"name": it, "type": types[own]} for it, own in synonyms.items()],
        "data": [row | {it: row[own] for it, own in synonyms.items()} for row in answer["data"]],
        "rows": answer["rows"],
        "statistics": answer["statistics"],
    }


def repeated_columns(pipe: str) -> set[str]:
    """Those that only repeat another under the original's name."""
    return set(_REPORTS[pipe].synonyms)
