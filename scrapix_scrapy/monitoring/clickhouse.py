"""ClickHouse, over its HTTP interface."""

from collections.abc import Sequence
from typing import Any

import orjson
import requests
from requests.auth import HTTPBasicAuth

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.urls.identity import origin

TIMEOUT_SECONDS = 10
RETENTION_DAYS = 90
_FIRST_WITH_TTL = 20

_TABLES = {
    "crawl_events": (
        "crawled_at",
        "url String, domain String, status_code UInt16, response_time_ms UInt32, "
        "content_length UInt64, content_type String, js_rendered UInt8, depth UInt32, "
        "worker_id String, job_id String, crawled_at DateTime('UTC'), error String, "
        "links_extracted UInt32, content_changed UInt8",
    ),
    "content_events": (
        "extracted_at",
        "url String, domain String, content_hash String, title String, word_count UInt32, "
        "language String, ai_extracted UInt8, ai_model String, ai_tokens UInt32, "
        "processing_time_ms UInt32, extracted_at DateTime('UTC'), job_id String",
    ),
    "job_events": (
        "timestamp",
        "event_type String, job_id String, domain String, index_uid String, operation String, "
        "pages_crawled UInt64, documents_indexed UInt64, errors UInt64, bytes_downloaded UInt64, "
        "duration_secs UInt64, error String, timestamp DateTime('UTC')",
    ),
    "ai_usage_events": (
        "timestamp",
        "provider String, model String, operation String, prompt_tokens UInt32, "
        "completion_tokens UInt32, total_tokens UInt32, duration_ms UInt32, job_id String, "
        "url String, domain String, timestamp DateTime('UTC')",
    ),
}
TABLES = tuple(_TABLES)


def time_column(table: str) -> str:
    return _TABLES[table][0]


class ClickHouse:
    def __init__(self, environment: Environment) -> None:
        if not environment.clickhouse_url:
            raise ConfigError("analytics are off: set CLICKHOUSE_URL")
        self._url, self.database = environment.clickhouse_url, environment.clickhouse_database
        self.location = f"ClickHouse at {origin(self._url)}"
        self._login = HTTPBasicAuth(
            environment.clickhouse_user.encode(),
            environment.clickhouse_password.encode(),
        )

    def version(self) -> str:
        return self._run("SELECT version()").decode().strip()

    def prepare(self, table: str) -> None:
        """Make it if it is missing. A user who may only insert needs it made beforehand."""
        listing = f"SELECT name FROM system.tables WHERE database = '{self.database}'"
        if table in self._run(listing).decode().split():
            return
        has_ttl = int(self.version().partition(".")[0]) >= _FIRST_WITH_TTL
        stamp, columns = _TABLES[table]
        self._run(f"CREATE DATABASE IF NOT EXISTS `{self.database}`")
        self._run(
            f"CREATE TABLE IF NOT EXISTS `{self.database}`.{table} ({columns}) "
            f"ENGINE = MergeTree PARTITION BY toYYYYMM({stamp}) ORDER BY (domain, {stamp})"
            + f" TTL {stamp} + INTERVAL {RETENTION_DAYS} DAY"
            * has_ttl
        )

    def insert(self, table: str, rows: Sequence[bytes]) -> None:
        head = f"INSERT INTO `{self.database}`.{table} FORMAT JSONEachRow"
        self._run(head, b"\n".join(rows))

    def select(self, sql: str) -> dict[str, Any]:
        answer: dict[str, Any] = orjson.loads(self._run(f"{sql} FORMAT JSON"))
        return answer

    def _run(self, sql: str, data: bytes = b"") -> bytes:
        try:
            reply = requests.post(
                self._url,
                params={"output_format_json_quote_64bit_integers": 0},
                data=sql.encode() + b"\n" + data,
                auth=self._login,
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            cause = type(error).__name__
            raise UnavailableError(f"cannot reach {self.location}: {cause}") from None
        if reply.status_code in (401, 403):
            raise NotAuthorisedError(f"{self.location} refused CLICKHOUSE_USER or its password")
        if reply.status_code != 200:
            kind = UnavailableError if reply.status_code >= 500 else ScrapixError
            raise kind(f"{self.location} answered HTTP {reply.status_code}: {reply.text[:300]}")
        return reply.content
